"""Counts a game's own rewards, beneath the wrappers that reshape them for training."""

from typing import Any

import gymnasium as gym

from . import wrappers
from .probes import as_reward
from .wrappers import Env

_ABOVE_THE_SCORE = (
    gym.wrappers.ClipReward,
    gym.wrappers.NormalizeReward,
    gym.wrappers.RecordEpisodeStatistics,
)


class Tally(gym.Wrapper[Any, Any, Any, Any]):
    total = 0.0
    """Its reader clears it, since a wrapper above may reset in the middle of a step."""

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.total += as_reward(result[1])
        return result


def insert(env: Env) -> Tally | None:
    """Goes beneath the innermost of those wrappers, if there is one."""
    above = [layer for layer in wrappers.layers(env) if isinstance(layer, _ABOVE_THE_SCORE)]
    if not above:
        return None
    above[-1].env = tally = Tally(above[-1].env)
    return tally
