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
from .group import Assignment
from .link import RemoteLink


def run(assignment: Assignment) -> None:
    if assignment.core is not None:
        os.sched_setaffinity(0, {assignment.core})
    runtime.set_up_tensorflow(assignment.seed, threads=1, gpu=assignment.gpu, deterministic=False)
    game = open_game(assignment.config)
    link = RemoteLink(assignment.address, assignment.key, assignment.launch, assignment.beat)
    kind = DynaExplorer if assignment.hello.role == "dyna" else Explorer
    explorer = kind(Policy(game), LevelSource(game), assignment.seed, link.beat)

    def work(task: Collect) -> Chunk:
        """Replay would cast whatever a custom model returns, but the gateway takes exact types."""
        chunk = explorer.work(task)
        pairs = zip(chunk.rows, Transitions.empty(game.spec), strict=True)
        columns = (column.astype(blank.dtype, copy=False) for column, blank in pairs)
        return chunk._replace(rows=Transitions(*columns))

    serve(link, assignment.hello, explorer.policy.load, work)
