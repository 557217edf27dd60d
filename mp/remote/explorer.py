"""A remote explorer's process: the same explorer, behind a `RemoteLink`."""

import os

from ... import runtime
from ...agents.policy import Policy
from ...envs import open_game
from ...specs import Transitions
from ..dyna_explorer import DynaExplorer
from ..env_generator import LevelSource
from ..explorer import Explorer
from ..messages import Chunk, Collect
from ..worker import serve
from .link import RemoteLink
from .team import Posting


def run(posting: Posting) -> None:
    if posting.core is not None:
        os.sched_setaffinity(0, {posting.core})
    runtime.set_up_tensorflow(posting.seed, threads=1, gpu=posting.gpu, deterministic=False)
    game = open_game(posting.config)
    link = RemoteLink(posting.address, posting.key, posting.launch, posting.beat)
    kind = DynaExplorer if posting.hello.role == "dyna" else Explorer
    explorer = kind(Policy(game), LevelSource(game), posting.seed, link.beat)

    def work(task: Collect) -> Chunk:
        """Replay would cast whatever a custom model returns, but the gateway takes exact types."""
        chunk = explorer.work(task)
        pairs = zip(chunk.rows, Transitions.empty(game.spec), strict=True)
        columns = (column.astype(blank.dtype, copy=False) for column, blank in pairs)
        return chunk._replace(rows=Transitions(*columns))

    serve(link, posting.hello, explorer.policy.load, work)
