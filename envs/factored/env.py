"""Any of the four games as a Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np

from ...specs import Array
from . import rules as all_rules


class FactoredEnv(gym.Env[Array, Any]):
    def __init__(self, rules: str, **sizes: int) -> None:
        self.rules: all_rules.Rules = getattr(all_rules, rules)(**sizes)
        self.observation_space = gym.spaces.Box(0, 1, self.rules.shape, np.uint8)
        self.action_space = gym.spaces.Discrete(self.rules.actions)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._obs = self.rules.first(self.np_random)
        return self._obs, {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        (self._obs,), reward, ended, _ = self.rules.step(
            self._obs[None], np.array([action]), self.np_random
        )
        return self._obs, float(reward[0]), bool(ended[0]), False, {}
