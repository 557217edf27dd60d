"""SlowEnv-v0 sleeps in every step, as a stand-in for a slow simulator.

python main.py --game benchmarks.slow_env:SlowEnv-v0 --env_kwargs '{seconds: 0.02}'
"""

import time
from typing import Any

import gymnasium as gym

CUES = 2
EPISODE_STEPS = 20


class SlowEnv(gym.Env[Any, Any]):
    """Shows a random cue, and pays 1 for the action of the same number."""

    def __init__(self, seconds: float = 0.02) -> None:
        self.observation_space = gym.spaces.Discrete(CUES)
        self.action_space = gym.spaces.Discrete(CUES)
        self._seconds, self._cue = seconds, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        return self._next_cue(), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        time.sleep(self._seconds)
        reward = float(action == self._cue)
        return self._next_cue(), reward, False, False, {}

    def _next_cue(self) -> int:
        self._cue = int(self.np_random.integers(CUES))
        return self._cue


gym.register("SlowEnv-v0", f"{__name__}:SlowEnv", max_episode_steps=EPISODE_STEPS)
