"""RandDistShift as a family of games: its splits, layouts, true dynamics and solver."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from ...specs import Array, Dynamics, Spec
from ..cells import Palette
from ..game import Arguments, Env, Game
from .dynamics import TrueDynamics
from .levels import SPLITS, Levels
from .rules import Rules
from .solver import solve


class RandDistShiftGame(Game):
    family = "RandDistShift"
    has_layouts = True
    limits_itself = True

    def build(self, arguments: Arguments) -> Env:
        return super().build({"size": self.config.size_world} | arguments)

    def preset(self) -> dict[str, Any]:
        """The defaults suit the plain game. Random colours take longer to see through."""
        return {"steps_stop": 50_000} if self._rules.colours else {}

    def own_splits(self) -> dict[str, Arguments]:
        # Spelt out, so that env_kwargs which alter training leave the other splits alone.
        shifted = {
            name: {"density": list(density), "transposed": transposed}
            for name, (density, transposed) in SPLITS.items()
        }
        return shifted | {"train": {}}

    def describe(self, space: gym.Space[Any], num_actions: int) -> Spec:
        width, height, _ = space.shape or ()
        classes = self._palette.classes
        return Spec("grid", (width, height, len(classes)), num_actions, classes, has_agent=True)

    def encode(self, observations: Sequence[Any] | Array) -> Array:
        images = np.asarray(observations)
        if images.shape[1:] != self.observation_space.shape:
            raise ValueError(
                f"expected a batch of shape {self.observation_space.shape} each, not {images.shape}"
            )
        return self._palette.encode(images)

    def success(self, reward: float, terminated: bool, info: dict[str, Any]) -> bool:
        return terminated and reward > 0

    def picture(self, obs: Array) -> Array:
        return self._palette.picture(obs)

    def layouts(self, arguments: Arguments, seeds: Sequence[int]) -> Array:
        levels = self._levels(arguments)
        return np.stack([levels.draw(seed) for seed in seeds])

    @property
    def repeats_are_loops(self) -> bool:
        return not self._rules.colours

    def true_dynamics(self) -> Dynamics:
        return TrueDynamics(self._rules)

    def optimal_actions(self, obs: Array) -> Array:
        return solve(obs[..., 0], self._rules).optimal

    def _levels(self, arguments: Arguments) -> Levels:
        with closing(self.make(arguments)) as env:
            levels: Levels = env.get_wrapper_attr("levels")
            return levels

    @cached_property
    def _rules(self) -> Rules:
        return self._levels({}).rules

    @cached_property
    def _palette(self) -> Palette:
        return self._rules.palette()
