"""The LoCA test of van Seijen et al. (2020): a reward changes, and is seen only from nearby."""

from typing import Any

import gymnasium as gym
import numpy as np

from ..specs import Array
from .game import Arguments, Game

SIZE, ZONE = 8, 2
NEAR_PRIZES, FAR_PRIZE = {"A": 4.0, "B": 1.0}, 2.0
_MOVES = np.array(((-1, 0), (0, 1), (1, 0), (0, -1)))
_SLIP = 0.1  # the deviation of a point's move
_NEAR, _FAR, _AGENT = 1, 2, 3


class LoCA(gym.Env[Any, Any]):
    """Two corners of a square end the episode. The near one lies in a zone that none can leave.

    It pays 4 in task A and 1 in task B, and the far one pays 2. Success is to end in the better
    corner, from a start outside the zone. With `starts` local, every start is inside it. The
    agent is a mark on a `grid`, or else a point whose moves slip a little.
    """

    def __init__(self, grid: bool, task: str = "A", starts: str = "anywhere") -> None:
        if task not in NEAR_PRIZES or starts not in ("anywhere", "local", "outside"):
            raise ValueError("task must be A or B, and starts anywhere, local or outside")
        self._grid, self._prize, self._starts = grid, NEAR_PRIZES[task], starts
        self.action_space = gym.spaces.Discrete(len(_MOVES))
        board = gym.spaces.Box(0, _AGENT, (SIZE, SIZE), np.uint8)
        self.observation_space = board if grid else gym.spaces.Box(0, SIZE, (2,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        while True:
            self._at = self.np_random.uniform(0, ZONE if self._starts == "local" else SIZE, 2)
            if not (self._corner or (self._starts == "outside" and self._at.max() < ZONE)):
                return self._observe(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        slip = 0 if self._grid else self.np_random.normal(0, _SLIP, 2)
        bound = ZONE if self._at.max() < ZONE else SIZE
        self._at = np.clip(self._at + _MOVES[action] + slip, 0, bound - 1e-3)
        reward = {_NEAR: self._prize, _FAR: FAR_PRIZE}.get(self._corner, 0.0)
        info = {"is_success": reward == max(self._prize, FAR_PRIZE)}
        return self._observe(), reward, bool(reward), False, info

    @property
    def _corner(self) -> int:
        return _NEAR if self._at.max() < 1 else _FAR if self._at.min() >= SIZE - 1 else 0

    def _observe(self) -> Array:
        if not self._grid:
            return self._at.astype(np.float32)
        board = np.zeros((SIZE, SIZE), np.uint8)
        board[0, 0], board[-1, -1] = _NEAR, _FAR
        board[tuple(self._at.astype(int))] = _AGENT
        return board


class LoCAGame(Game):
    def own_splits(self) -> dict[str, Arguments]:
        return {"train": {}, "test": {"starts": "outside"}}


for _name in ("Grid", "Point"):
    gym.register(
        f"LoCA{_name}-v0",
        f"{__name__}:LoCA",
        max_episode_steps=100,
        kwargs={"grid": _name == "Grid"},
    )
