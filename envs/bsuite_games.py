"""The environments of bsuite (Osband et al., 2020), by ids such as `bsuite/memory_len/5`."""

from typing import Any

import gymnasium as gym
import numpy as np

from ..errors import UsageError, suggestion
from ..specs import Array
from .game import Arguments, Env, Game

PREFIX = "bsuite/"


class _Adapted(gym.Env[Any, Any]):
    def __init__(self, inner: Any) -> None:
        self._inner, shape = inner, inner.observation_spec().shape
        self._shape = shape[1:] if shape[0] == 1 else shape
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self._shape, np.float32)
        self.action_space = gym.spaces.Discrete(inner.action_spec().num_values)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """A game, and any wrapper that adds noise, keep generators that nothing else can seed."""
        super().reset(seed=seed)
        for layer in (self._inner, getattr(self._inner, "raw_env", self._inner)):
            if hasattr(layer, "_rng"):
                layer._rng.seed(self.np_random.integers(2**32))
        return self._observe(self._inner.reset()), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        step = self._inner.step(int(action))
        terminated = step.last() and not step.discount
        return self._observe(step), step.reward, terminated, step.last() and not terminated, {}

    def _observe(self, step: Any) -> Array:
        return np.array(step.observation, np.float32).reshape(self._shape)


class BsuiteGame(Game):
    def build(self, arguments: Arguments) -> Env:
        import bsuite
        from bsuite.sweep import SETTINGS

        if (name := self.config.game.removeprefix(PREFIX)) not in SETTINGS:
            hint = suggestion(self.config.game, [PREFIX + each for each in SETTINGS])
            raise UsageError(f"unknown game {self.config.game!r}.{hint}")
        env = _Adapted(bsuite.load(name.partition("/")[0], {**SETTINGS[name], **arguments}))
        limit = self.config.max_episode_steps
        return gym.wrappers.TimeLimit(env, limit) if limit else env
