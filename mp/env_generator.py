"""The env generator draws levels ahead. `LevelSource` is how a worker gets them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from .. import seeds
from ..config import Config
from ..envs import Game, open_game
from ..envs.collection import Level
from .channels import wait_for
from .context import Context
from .messages import Layouts, LevelRequest

_BLOCK = 256  # levels in one message


def run(context: Context) -> None:
    game, channels = open_game(context.config), context.channels
    while request := wait_for(channels.level_requests, context.beat):
        layouts = game.layouts(request.arguments, request.seeds)
        channels.layouts[request.worker].put(Layouts(request, layouts))


def is_used(game: Game, config: Config) -> bool:
    return config.env_pipeline and game.has_layouts


class LevelSource:
    """Gives levels by seed. They are the same with the generator on or off."""

    def __init__(self, game: Game, context: Context | None = None) -> None:
        """Without a `context`, each environment draws its own levels."""
        self._context = context if context and is_used(game, context.config) else None

    def levels(self, arguments: dict[str, Any], level_seeds: Iterator[int]) -> Iterator[Level]:
        """Yields a level for each seed, asking for the next block before this one is used."""
        request = self._ask(arguments, level_seeds)
        while request.seeds:
            block = self._collect(request)
            request = self._ask(arguments, level_seeds)
            yield from block

    def training(self, stream: int) -> Iterator[Level]:
        return self.levels({}, (seeds.training_level(stream, i) for i in itertools.count()))

    def _ask(self, arguments: dict[str, Any], level_seeds: Iterator[int]) -> LevelRequest:
        context, block = self._context, list(itertools.islice(level_seeds, _BLOCK))
        request = LevelRequest(context.name if context else "", arguments, block)
        if context and block:
            context.channels.level_requests.put(request)
        return request

    def _collect(self, request: LevelRequest) -> Sequence[Level]:
        if not (context := self._context):
            return [{"seed": seed} for seed in request.seeds]
        answer = None
        while answer is None or answer.request != request:  # skips a dead predecessor's answers
            answer = wait_for(context.channels.layouts[context.name], context.beat)
        pairs = zip(request.seeds, answer.layouts, strict=True)
        return [{"seed": seed, "options": {"layout": layout}} for seed, layout in pairs]
