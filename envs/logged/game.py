"""What stands in for the game in a run that has only a dataset."""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from ...errors import UsageError
from ...settings.groups import NO_GAME
from ..game import Arguments, Env, Game
from . import spaces, steps
from .sources import Block, Source, Spaces, open_source

_SAMPLES = 400
Start = tuple[Any, dict[str, Any]]


class _Beginnings(gym.Env[Any, Any]):
    """Starts where a logged episode did, and cannot go on."""

    def __init__(self, both: Spaces, starts: Callable[[], list[Start]]) -> None:
        (self.observation_space, self.action_space), self._starts = both, starts

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Start:
        super().reset(seed=seed)
        return self._starts()[self.np_random.integers(len(self._starts()))]

    def step(self, action: Any) -> Any:
        raise UsageError("this run has a dataset and no game: play in load_model(run).as_env()")


class LoggedGame(Game):
    """Its spaces become its `env_kwargs`, so that a run loads without its dataset."""

    limits_itself = True
    is_playable = False

    def build(self, arguments: Arguments) -> Env:
        both = (spaces.build(self._described[name]) for name in ("observations", "actions"))
        return _Beginnings((next(both), next(both)), lambda: self._episodes[0])

    def settle(self) -> dict[str, Any]:
        return super().settle() | {"env_kwargs": self._described}

    def own_splits(self) -> dict[str, Arguments]:
        return {}

    def longest_episode(self) -> int:
        return self._episodes[1]

    @property
    def may_keep_state(self) -> bool:
        return False

    def offered_mask(self, only: str | None = None) -> str:
        return "none" if next(self._source.blocks()).action_masks is None else "info"

    @cached_property
    def samples(self) -> list[Any]:
        every = (obs for block in self._source.blocks() for obs in block.observations)
        return list(itertools.islice(every, _SAMPLES))

    @cached_property
    def _source(self) -> Source:
        if not self.config.dataset:
            raise UsageError(f"game: {NO_GAME} is for a run that has a --dataset")
        if not (source := open_source(self.config.dataset)).steps:
            raise UsageError(f"dataset: {self.config.dataset} has no steps")
        return source

    @cached_property
    def _described(self) -> dict[str, Any]:
        names, given = ("observations", "actions"), self.config.env_kwargs
        if others := given.keys() - {*names}:
            raise UsageError(f"env_kwargs: {min(others)} needs a --game")
        if len(given) == len(names):
            return given
        return dict(zip(names, map(spaces.describe, self._source.spaces), strict=True)) | given

    @cached_property
    def _episodes(self) -> tuple[list[Start], int]:
        """Returns each one's start, and the length of the longest."""
        steps.check(self, in_order=True)
        starts, longest, length = list[Start](), 0, 0
        for block, row, is_last in self._rows():
            if not length:
                masks = block.action_masks
                info = {} if masks is None else {"action_mask": np.array(masks[row])}
                starts.append((block.observations[row], info))
            longest, length = max(longest, length + 1), 0 if is_last else length + 1
        return starts, longest

    def _rows(self) -> Iterator[tuple[Block, int, bool]]:
        for block in self._source.blocks():
            over = np.logical_or(np.ravel(block.terminations), np.ravel(block.truncations))
            yield from ((block, row, is_last) for row, is_last in enumerate(over.tolist()))
