"""MiniGrid's own games, with cells as categories."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from minigrid.wrappers import FullyObsWrapper

from ..specs import Array, Spec
from . import presets
from .cells import Palette, cell
from .game import Arguments, Env, Game

_OBJECTS = ("empty", "unseen", "wall", "floor", "key", "ball", "box", "goal", "lava")
_PALETTE = Palette(
    [*map(cell, _OBJECTS), *(cell("door", state=state) for state in range(3))], coloured=True
)


class MiniGridGame(Game):
    """The network sees the `image` of each Dict observation, and not its mission text."""

    family = "MiniGrid"
    limits_itself = True

    def build(self, arguments: Arguments) -> Env:
        env = super().build(arguments)
        return FullyObsWrapper(env) if self.config.full_view else env

    def preset(self) -> dict[str, Any]:
        users_own = not self.config.game.startswith(("MiniGrid-", "BabyAI-"))
        return presets.BY_KIND["grid"] | {
            "type_extractor": "egocentric" if self.config.full_view else "mlp",
            "steps_stop": 30_000,
            "return_min": None if users_own else -1.0,
            "return_max": None if users_own else 1.0,
            "gamma": 0.9,
            "n_step": 1,
            "size_batch": 64,
            "action_gap": 0.5,  # most of the seven actions do nothing, and must not tie
            "epsilon_share": 0.5,
            "envs_per_explorer": 8,
            "size_chunk": 128,
            "size_batch_model": 32,
            "model_updates_per_step": 0.25,
            "rewarded_share": 0.125,
            "curiosity": 0.9,
            "imagined_per_step": 4.0,
            "eval_every_steps": 10_000,
        }

    def describe(self, space: gym.Space[Any], num_actions: int) -> Spec:
        assert isinstance(space, gym.spaces.Dict)
        width, height, _ = space["image"].shape or ()
        spec = Spec("grid", (width, height, 2), num_actions, _PALETTE.classes)
        return dataclasses.replace(spec, has_agent=self.config.full_view)

    def encode(self, observations: Sequence[Any] | Array | Mapping[str, Any]) -> Array:
        """Takes Dict observations, one Dict of batches, or the images alone."""
        if isinstance(observations, Mapping):
            observations = observations["image"]
        images = np.array([o["image"] if isinstance(o, Mapping) else o for o in observations])
        hint = ": wrap the game in FullyObsWrapper" if self.config.full_view else ""
        if images.shape[1:] != (*self.spec.shape[:2], 3):
            raise ValueError(f"expected grids of {self.spec.shape[:2]}, not {images.shape}{hint}")
        encoded = _PALETTE.encode(images)
        if not self.spec.valid(encoded).all():  # a partial view of a 7x7 game has the right shape
            raise ValueError(f"expected one agent in each grid{hint}")
        return encoded

    def success(self, reward: float, terminated: bool, info: dict[str, Any]) -> bool:
        return terminated and reward > 0

    def picture(self, obs: Array) -> Array:
        return _PALETTE.picture(obs)
