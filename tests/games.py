"""Tiny games for the tests. Importing this registers them."""

import time
from pathlib import Path

import gymnasium as gym
import numpy as np

from dyna_dqn.seeds import TRAINING_LEVELS


class Corridor(gym.Env):
    """Action 1 moves towards a reward at the far end, and action 0 back to the start.

    After `fault_at` steps of one copy it raises or gives a NaN, as `fault` says. With `ledger`,
    every step on a training level appends a byte to that file.
    """

    def __init__(self, length=5, seconds=0.0, fault=None, fault_at=50, ledger=None):
        self.observation_space = gym.spaces.Discrete(length)
        self.action_space = gym.spaces.Discrete(2)
        self._seconds, self._fault, self._fault_at, self._ledger = seconds, fault, fault_at, ledger

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._place, self._training = 0, (seed or 0) in TRAINING_LEVELS
        return 0, {}

    def step(self, action):
        self._place = self._place + 1 if action else 0
        won = self._place == self.observation_space.n - 1
        reward = float(won)
        if self._training:
            time.sleep(self._seconds)
            self._fault_at -= 1
            if self._ledger:
                with Path(self._ledger).open("a") as file:
                    file.write(".")
        if self._fault_at < 0 and self._fault == "raise":
            raise RuntimeError("the corridor fell in")
        if self._fault_at < 0 and self._fault == "nan":
            reward = np.nan
        return self._place, reward, bool(won), False, {"is_success": won}


class Clock(gym.Env):
    """Observes (episode's seed, step) in one reused array. Even seeds terminate at step 3."""

    observation_space = gym.spaces.Box(0, np.inf, (2,))
    action_space = gym.spaces.Discrete(2, start=5)

    def __init__(self):
        self._obs = np.zeros(2, np.float32)

    def reset(self, *, seed=None, options=None):
        self._obs[:] = seed, 0
        return self._obs, {}

    def step(self, action):
        assert action in (5, 6)
        self._obs[1] += 1
        return self._obs, 7.0, self._obs[1] == 3 and self._obs[0] % 2 == 0, False, {}


gym.register("Corridor-v0", Corridor, max_episode_steps=20)
gym.register("Clock-v0", Clock, max_episode_steps=3)
