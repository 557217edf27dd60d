"""RandDistShift as a family of games: its splits, layouts, true dynamics and solver."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from ...seeds import evaluation_levels, training_level
from ...settings import presets
from ...specs import Array, Dynamics
from ..game import Arguments, Env, Game
from ..observations.leaves import Leaves, Path
from ..observations.palette import Palette
from .dynamics import TrueDynamics
from .levels import SPLITS, Levels
from .rules import Rules
from .solver import solve

_GLANCE = 200  # levels
_MOST_DRAWN = 3000
_LARGEST_SMALL_GRID = 6


class RandDistShiftGame(Game):
    family = "RandDistShift"
    has_layouts = True
    limits_itself = True

    def build(self, arguments: Arguments) -> Env:
        return super().build({"size": self.config.size_world} | arguments)

    def preset(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        """Random colours take longer to see through."""
        found = super().preset(given, imagines=imagines)
        if not self.spec.main.has_agent:
            return found
        if given.get("type_extractor") == "centred":
            found |= presets.MAZE_AS_A_GRID
        else:
            found = presets.MAZE | ({} if imagines else presets.MAZE_WITHOUT_A_MODEL)
        if self.config.wrappers:
            found |= {"return_min": None, "return_max": None, "normalize": True}
        longer = {"steps_stop": 50_000} if self._rules.colours else {}
        return found | longer | presets.plain_model(self.spec)

    def return_range(self, gamma: float) -> tuple[float, float] | None:
        return 0.0, 1.0

    def own_splits(self) -> dict[str, Arguments]:
        # Spelt out, so that env_kwargs which alter training leave the other splits alone.
        shifted = {
            name: {"density": list(density), "transposed": transposed}
            for name, (density, transposed) in SPLITS.items()
        }
        return shifted | {"train": {}}

    def longest_episode(self) -> int:
        with closing(self.make()) as env:
            return int(env.get_wrapper_attr("max_steps"))

    def caveats(self, episodes: int) -> list[str]:
        """A small grid has so few levels that held-out seeds draw training ones again."""
        levels = self._levels({})
        first = {levels.draw(training_level(0, i)).tobytes() for i in range(_GLANCE)}
        if len(first) == _GLANCE and min(self.spec.main.shape[:2]) > _LARGEST_SMALL_GRID:
            return []
        count = min(episodes, _MOST_DRAWN)
        trained = {levels.draw(training_level(0, i)).tobytes() for i in range(count)}
        scored = [levels.draw(seed).tobytes() for seed in evaluation_levels(0, _GLANCE)]
        if not (share := np.mean([level in trained for level in scored])):
            return []
        return [
            f"the split train is not fully held out: the game has so few levels that {share:.0%} "
            f"of the scored ones are also among {count:,} training episodes"
        ]

    def guess_kind(self, path: Path, leaf: gym.Space[Any]) -> str:
        plain = not self.config.wrappers or (
            (leaf.shape or ())[2:] == (3,)
            and leaf.dtype == np.uint8
            and self._palette.knows(self.seen(path))
        )
        return "minigrid" if plain else super().guess_kind(path, leaf)

    def single_kinds(self, own: Leaves) -> dict[Path, str]:
        return {path: self.guess_kind(path, leaf) for path, leaf in own.items()}

    def palette(self) -> Palette:
        return self._palette

    @property
    def _is_plain(self) -> bool:
        """Whether stored observations and actions are those of the rules."""
        return not self.is_altered and self.spec.has_agent

    def success(self, reward: float, terminated: bool, info: dict[str, Any]) -> bool:
        return terminated and reward > 0

    def layouts(self, arguments: Arguments, seeds: Sequence[int]) -> Array:
        levels = self._levels(arguments)
        return np.stack([levels.draw(seed) for seed in seeds])

    @property
    def repeats_are_loops(self) -> bool:
        return self._is_plain and not self._rules.colours

    def true_dynamics(self) -> Dynamics | None:
        return TrueDynamics(self._rules) if self._is_plain else None

    def optimal_actions(self, obs: Array) -> Array | None:
        return solve(obs[..., 0], self._rules).optimal if self._is_plain else None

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
