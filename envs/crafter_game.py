"""Crafter (Hafner, 2022): survival in a new world each episode, with 22 achievements."""

import functools
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from ..specs import Array
from .game import Arguments, Env, Game

_LONGEST = 10_000


@functools.cache
def _repeatable() -> Any:
    import crafter

    class Repeatable(crafter.Env):
        """Crafter's own picks creatures to remove from a set, whose order no seed fixes."""

        def reset_to(self, seed: int) -> Array:
            self._seed, self._episode = seed, 0
            return np.asarray(self.reset())

        def _balance_chunk(self, chunk: Any, objs: Any) -> None:
            super()._balance_chunk(chunk, sorted(objs, key=lambda each: tuple(each.pos)))

    return Repeatable


class CrafterEnv(gym.Env[Array, int]):
    """Crafter behind Gymnasium's interface."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **arguments: Any) -> None:
        self.render_mode, self._inner = render_mode, _repeatable()(seed=0, **arguments)
        self.observation_space = gym.spaces.Box(
            0, 255, self._inner.observation_space.shape, np.uint8
        )
        self.action_space = gym.spaces.Discrete(self._inner.action_space.n)  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._frame: Array = self._inner.reset_to(int(self.np_random.integers(2**31 - 1)))
        return self._frame, {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._frame, reward, over, info = self._inner.step(action)
        dead = not info["discount"]
        return (
            self._frame,
            reward,
            dead,
            bool(over) and not dead,
            {"achievements": info["achievements"]},
        )

    def render(self) -> Any:
        """The game's own would draw the night's noise from the world's generator."""
        return self._frame


class CrafterGame(Game):
    limits_itself = True
    to_lengthen = "only --env_kwargs '{length: N}' lengthens them"
    library_bytes = 150e6

    def build(self, arguments: Arguments) -> Env:
        env, limit = CrafterEnv(**arguments), self.config.max_episode_steps
        return gym.wrappers.TimeLimit(env, limit) if limit else env

    @functools.cached_property
    def achievements(self) -> tuple[str, ...]:  # type: ignore[override]
        import crafter

        return tuple(crafter.constants.achievements)

    def longest_episode(self) -> int | None:
        return self.config.env_kwargs.get("length", _LONGEST) or None

    def preset(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        return super().preset(given, imagines=imagines) | {"final_episodes": 100}
