"""An environment of your own: move a paddle to catch a falling ball.

python main.py --game examples.catch:Catch-v0 --steps_stop 5000 \
    --eval_splits '{windy: {wind: 0.2}}'
"""

from typing import Any

import gymnasium as gym
import numpy as np

SIZE = 5
EMPTY, BALL, PADDLE = range(3)


class Catch(gym.Env[Any, Any]):
    """`wind` is the chance that the ball drifts a cell to the right as it falls."""

    def __init__(self, wind: float = 0.0) -> None:
        # Small integers in two or three dimensions are taken as a grid of categories.
        self.observation_space = gym.spaces.Box(EMPTY, PADDLE, (SIZE, SIZE), np.uint8)
        self.action_space = gym.spaces.Discrete(3)  # left, stay, right
        self._wind = wind

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)  # draw from self.np_random, so that a seed names a level
        self._x, self._y, self._paddle = int(self.np_random.integers(SIZE)), 0, SIZE // 2
        return self._observe(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._paddle = min(max(self._paddle + action - 1, 0), SIZE - 1)
        self._x = min(self._x + (self.np_random.random() < self._wind), SIZE - 1)
        self._y += 1
        landed = self._y == SIZE - 1
        caught = landed and self._x == self._paddle
        return self._observe(), float(caught), landed, False, {"is_success": caught}

    def _observe(self) -> Any:
        grid = np.full((SIZE, SIZE), EMPTY, np.uint8)
        grid[self._x, self._y] = BALL
        grid[self._paddle, -1] = PADDLE
        return grid


gym.register("Catch-v0", f"{__name__}:Catch")
