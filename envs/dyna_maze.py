"""The blocking and shortcut mazes of Sutton and Barto (2018), examples 8.2 and 8.3."""

from typing import Any

import gymnasium as gym

ROWS, COLUMNS, WALL_ROW = 6, 9, 3
START, GOAL = (5, 3), (0, 8)
GAPS = {"left": (0,), "right": (8,), "both": (0, 8)}
_MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))


class DynaMaze(gym.Env[Any, Any]):
    """A wall lies between the start and the goal, which pays 1. `gap` says where it is open."""

    def __init__(self, gap: str = "right") -> None:
        if gap not in GAPS:
            raise ValueError(f"gap must be one of {', '.join(GAPS)}, not {gap!r}")
        self.observation_space = gym.spaces.Discrete(ROWS * COLUMNS)
        self.action_space, self._open = gym.spaces.Discrete(len(_MOVES)), GAPS[gap]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._at = START
        return START[0] * COLUMNS + START[1], {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        row, column = (at + move for at, move in zip(self._at, _MOVES[action], strict=True))
        if 0 <= row < ROWS and 0 <= column < COLUMNS and (row != WALL_ROW or column in self._open):
            self._at = row, column
        done = self._at == GOAL
        return self._at[0] * COLUMNS + self._at[1], float(done), done, False, {"is_success": done}


gym.register("DynaMaze-v0", f"{__name__}:DynaMaze", max_episode_steps=200)
