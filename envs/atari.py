"""Atari through ale-py, with the preprocessing of Machado et al. (2018)."""

from typing import Any

import gymnasium as gym

from ..errors import UsageError
from . import presets
from .game import Arguments, Env, Game

FRAME_SKIP = 4
FRAME_STACK = 4


class AtariGame(Game):
    """84x84 grey frames, stacked four deep, with sticky actions and whole games as episodes."""

    limits_itself = True  # at 108,000 frames

    def build(self, arguments: Arguments) -> Env:
        try:
            import ale_py
            import cv2
        except ImportError as error:
            raise UsageError(
                f"Atari needs the `atari` extra ({error.name} is missing). "
                'In the checkout, run: pip install ".[atari]"'
            ) from None
        cv2.setNumThreads(1)
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        raw = {"frameskip": 1, "max_episode_steps": None, "obs_type": "grayscale"}
        # Sticky actions already vary the starts, and no-ops would be uncounted steps.
        env: Env = gym.wrappers.AtariPreprocessing(
            super().build(raw | arguments), noop_max=0, frame_skip=FRAME_SKIP
        )
        if self.config.max_episode_steps:
            env = gym.wrappers.TimeLimit(env, self.config.max_episode_steps)
        return gym.wrappers.FrameStackObservation(env, FRAME_STACK)

    def preset(self) -> dict[str, Any]:
        return presets.PIXELS | {"clip_rewards": True, "eval_episodes": 2, "final_episodes": 10}
