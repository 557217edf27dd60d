"""The T-maze, after Bakker (2002): a cue at the start says where to turn at the far end."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from .game import Game

NAME = "TMaze-v0"
CUES, CORRIDOR, JUNCTION = (0, 1), 2, 3
LEFT, RIGHT, FORWARD = range(3)


class TMaze(gym.Env[Any, Any]):
    """The cue shows only before the first action, and `length` steps forward reach the junction.

    The right turn there pays 1, and either ends the episode. A step that goes nowhere costs
    1 / `length`. Episodes are cut after four times the fewest steps.
    """

    def __init__(self, length: int = 50) -> None:
        if not isinstance(length, int) or length < 1:
            raise ValueError(f"length must be a whole number from 1, not {length!r}")
        self.observation_space, self.action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(3)
        self._length = length

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._cue, self._left, self._steps = CUES[self.np_random.integers(2)], self._length, 0
        return self._cue, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not self._left and action != FORWARD:
            right = bool(action == self._cue)
            return JUNCTION, float(right), True, False, {"is_success": right}
        moves = bool(self._left and action == FORWARD)
        self._left, self._steps = self._left - moves, self._steps + 1
        late, reward = self._steps >= 4 * (self._length + 1), (moves - 1) / self._length
        return CORRIDOR if self._left else JUNCTION, reward, False, late, {"is_success": False}


class TMazeGame(Game):
    def preset(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        return super().preset(given, imagines=imagines) | {"memory": "lru"}


gym.register(NAME, f"{__name__}:TMaze")
