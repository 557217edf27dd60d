"""MinAtar (Young and Tian, 2019): five Atari games on 10x10 planes."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from .game import Arguments, Env, Game

MAX_EPISODE_STEPS = 10_000  # a good policy can go on for ever


class _Episodes(gym.Wrapper[Any, Any, Any, Any]):
    """Makes a seed fix the episode, and tells Freeway's time limit from a real ending."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._game: Any = env.get_wrapper_attr("game")

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._game.last_action = 0  # or sticky actions would carry it into the new episode
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if terminated and self._game.env_name == "freeway":
            terminated, truncated = False, True
        return obs, reward, terminated, truncated, info

    def render(self) -> Any:
        frame = self.env.render()
        return np.uint8(255 * np.asarray(frame)) if self.render_mode == "rgb_array" else frame


class MinAtarGame(Game):
    def build(self, arguments: Arguments) -> Env:
        import minatar.gym

        if "MinAtar/Breakout-v1" not in gym.registry:
            minatar.gym.register_envs()
        limit = {"max_episode_steps": self.config.max_episode_steps or MAX_EPISODE_STEPS}
        return _Episodes(super().build(limit | arguments))

    def preset(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        return super().preset(given, imagines=imagines) | {"gamma": 0.97}
