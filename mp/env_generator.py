"""The env generator draws levels ahead. `LevelSource` is how a worker gets them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from .. import seeds
from ..config import Config
from ..envs import Game, open_game
from ..envs.collection import Level
from ..specs import Array
from .channels import wait_for
from .context import Context
from .messages import Layouts, LevelRequest

_BLOCK = 256  # levels in one message
_MOST_AHEAD = 1024  # of each split


def run(context: Context) -> None:
    game, channels = open_game(context.config), context.channels
    upcoming, drawn = _final_blocks(game, context.config), dict[str, Array]()
    while True:
        # At first the other roles are still loading, and a core is free.
        while channels.level_requests.empty() and (block := next(upcoming, None)):
            context.beat()
            drawn[repr(block)] = game.layouts(*block)
        request = wait_for(channels.level_requests, context.beat)
        layouts = drawn.get(repr(block := (request.arguments, request.seeds)))
        answer = Layouts(request, game.layouts(*block) if layouts is None else layouts)
        channels.layouts[request.worker].put(answer)


def _final_blocks(game: Game, config: Config) -> Iterator[tuple[dict[str, Any], list[int]]]:
    """Yields the first requests of the final evaluation."""
    levels = list(seeds.evaluation_levels(config.eval_seed, config.final_episodes))
    for arguments in game.splits.values():
        for start in range(0, min(len(levels), _MOST_AHEAD), _BLOCK):
            yield arguments, levels[start : start + _BLOCK]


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

    def training(self, stream: int, arguments: dict[str, Any]) -> Iterator[Level]:
        return self.levels(arguments, (seeds.training_level(stream, i) for i in itertools.count()))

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
