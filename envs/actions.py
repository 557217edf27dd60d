"""Numbers a game's actions from 0, and finds which of them are legal."""

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from ..errors import UsageError
from ..specs import Array
from .observations import leaves

MAX_COMBINATIONS = 1024


class Actions:
    """A compound space is enumerated, with its last entry changing fastest."""

    def __init__(self, space: gym.Space[Any], game: str) -> None:
        self._space, self._leaves = space, leaves.of_space(space)
        for leaf in self._leaves.values():
            if not isinstance(leaf, leaves.CATEGORICAL):
                kind = "continuous" if isinstance(leaf, gym.spaces.Box) else "unsupported"
                raise UsageError(
                    f"{game} has {kind} actions ({space}); DQN needs Discrete, MultiDiscrete or "
                    "MultiBinary ones"
                )
        ends = [leaves.bounds(leaf) for leaf in self._leaves.values()]
        self.low = np.hstack([low.ravel() for low, _ in ends]).astype(int)
        self._sizes = [int(n) for low, high in ends for n in (high - low + 1).ravel()]
        self.count = math.prod(self._sizes)
        if len(self._sizes) > 1 and self.count > MAX_COMBINATIONS:
            raise UsageError(
                f"{game} has {self.count:,} combinations of actions ({space}), and the limit is "
                f"{MAX_COMBINATIONS:,}: offer fewer with an ActionWrapper in --wrappers"
            )
        self._simple = isinstance(space, gym.spaces.Discrete)
        self._entries = np.array(list(itertools.product(*map(range, self._sizes))))

    def own(self, number: int) -> Any:
        """Returns the game's own action."""
        if self._simple:
            return number + int(self.low[0])
        entries, values = iter(self._entries[number] + self.low), {}
        for path, leaf in self._leaves.items():
            flat = np.fromiter(entries, leaf.dtype, math.prod(leaf.shape))
            values[path] = flat.reshape(leaf.shape)[()]
        return leaves.assemble(self._space, values)

    def plain(self, number: int) -> Any:
        """Returns the game's own action as a number, or as the list of its entries."""
        return self.own(number) if self._simple else (self._entries[number] + self.low).tolist()

    def own_batch(self, numbers: Array) -> Any:
        actions = [self.own(number) for number in numbers.tolist()]
        return np.array(actions, self._space.dtype) if () in self._leaves else actions

    def numbers(self, actions: Sequence[Any] | Array) -> Array:
        """The inverse of `own_batch`."""
        columns = [leaves.gather(actions, path).reshape(len(actions), -1) for path in self._leaves]
        entries = np.hstack(columns)
        fits = entries.shape[1] == len(self._sizes) and (entries == np.round(entries)).all()
        if not (fits and ((entries >= self.low) & (entries < self.low + self._sizes)).all()):
            raise UsageError(f"the actions must be of the game's own space, {self._space}")
        return np.asarray(
            np.ravel_multi_index(tuple((entries - self.low).astype(int).T), self._sizes)
        )

    def legal(self, mask: Any, *, per_action: bool = False) -> Array:
        """Returns [count] booleans, from a flag for each action or for each value of each entry.

        `per_action` decides where the two counts are equal.
        """
        flags = np.hstack(self._rows(mask))
        sizes = sum(self._sizes), self.count
        if len(flags) not in sizes or not ((flags == 0) | (flags == 1)).all():
            counts = " or ".join(map(str, dict.fromkeys(sizes)))
            raise UsageError(
                f"an action mask must be {counts} flags, each 0 or 1, not {ascii(mask)[:80]}; "
                "--action_mask none does without it"
            )
        if len(flags) == self.count and (per_action or self._simple or len(flags) != sizes[0]):
            return flags.astype(bool)
        starts = np.cumsum([0, *self._sizes[:-1]])
        return np.asarray(flags[self._entries + starts].all(axis=1))

    def is_ambiguous(self, mask: Any) -> bool:
        """Says whether a mask's flags could be either, as the four of MultiBinary(2) could."""
        equal = len(self._sizes) > 1 and sum(self._sizes) == self.count
        return equal and len(self._rows(mask)) == 1

    def _rows(self, mask: Any) -> list[Array]:
        """Returns one row, unless the mask comes in a part for each entry."""
        if isinstance(mask, Mapping) and () not in self._leaves:
            with suppress(KeyError, TypeError):
                mask = [np.ravel(leaves.pick(mask, path)) for path in self._leaves]
        nested = isinstance(mask, tuple | list) and any(map(np.ndim, mask))
        return [np.ravel(each) for each in mask] if nested else [np.ravel(mask)]
