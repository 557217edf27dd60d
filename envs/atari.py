"""Atari through ale-py. docs/games.md sets out the two protocols."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from .game import Arguments, Env, Game
from .observations.learned.reader import READINGS

FRAME_SKIP = 4
MOST_NOOPS = 30
MOST_FRAMES = 108_000
_SIDE = 84


class _Lives(gym.Wrapper[Any, Any, Any, Any]):
    """Says in `info` when a life has been lost."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        obs, info = self.env.reset(seed=seed, options=options)
        self._lives = info["lives"]
        return obs, info

    def step(self, action: Any) -> Any:
        *step, info = self.env.step(action)
        lost, self._lives = info["lives"] < self._lives, info["lives"]
        return *step, info | {"life_lost": lost}


class AtariGame(Game):
    """Grey frames, with whole games as episodes: two at full size, or as pixels four of 84x84."""

    family = "Atari"
    limits_itself = True
    to_lengthen = "only --env_kwargs '{max_num_frames_per_episode: N}' lengthens them"

    @property
    def frames(self) -> int:
        return 2 if self._is_full_size else 4

    @property
    def shows_one_image(self) -> bool:
        """A wrapper may count on the usual size."""
        return super().shows_one_image and (self._is_full_size or not self.config.wrappers)

    def build(self, arguments: Arguments) -> Env:
        import ale_py
        import cv2

        cv2.setNumThreads(1)
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        raw: Arguments = {"frameskip": 1, "max_episode_steps": None, "obs_type": "grayscale"}
        if self._is_100k:
            raw["repeat_action_probability"] = 0.0
        env = super().build(raw | arguments)
        # Without sticky actions, only no-ops at the start make one episode differ from another.
        sticky = (raw | arguments).get("repeat_action_probability", True)
        waits = not sticky and env.get_wrapper_attr("get_action_meanings")()[0] == "NOOP"
        height, width = env.observation_space.shape[:2] if self._is_full_size else (_SIDE, _SIDE)  # type: ignore[index]
        env = gym.wrappers.AtariPreprocessing(
            env, noop_max=MOST_NOOPS * waits, frame_skip=FRAME_SKIP, screen_size=(width, height)
        )
        if self.config.max_episode_steps:
            env = gym.wrappers.TimeLimit(env, self.config.max_episode_steps)
        return _Lives(env) if self._is_100k else env

    def longest_episode(self) -> int | None:
        frames = self.config.env_kwargs.get("max_num_frames_per_episode", MOST_FRAMES)
        return frames // FRAME_SKIP if frames else None

    def preset(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        scoring = {"eval_episodes": 2, "final_episodes": 10}
        if self._is_100k:
            scoring |= {"steps_stop": 100_000, "final_episodes": 100}
        return (
            super().preset(given, imagines=imagines)
            | scoring
            | {"clip_rewards": True, "eval_epsilon": 0.001 * self._is_100k}
            # Controls act late, or stick. States of pixels would take too much room.
            | {"last_action": self.spec.main.kind == "objects"}
        )

    def guess_kind(self, path: tuple[Any, ...], leaf: gym.Space[Any]) -> str:
        return super().guess_kind(path, leaf) if self.config.wrappers else "pixels"

    def ends_return(self, info: dict[str, Any]) -> bool:
        return bool(info.get("life_lost"))

    @property
    def _is_full_size(self) -> bool:
        """Shrinking would blur the colours by which things are told apart."""
        return self.config.read_as in [*READINGS]

    @property
    def _is_100k(self) -> bool:
        return self.config.atari_protocol == "100k"
