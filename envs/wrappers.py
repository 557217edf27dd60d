"""The wrappers that every game may get, and questions about an environment's own."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from ..runtime import warn_once

Env = gym.Env[Any, Any]
FALLBACK_EPISODE_STEPS = 1000


class FallbackLimit(gym.Wrapper[Any, Any, Any, Any]):
    """Cuts the episodes of a game that registers no limit, and says so when it does."""

    _steps = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._steps = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        if self._steps >= FALLBACK_EPISODE_STEPS and not (terminated or truncated):
            truncated = True
            warn_once(
                "fallback limit",
                f"an episode was cut at {FALLBACK_EPISODE_STEPS:,} steps, because the game "
                "registers no limit. Later rewards are missed: --max_episode_steps moves the cut",
            )
        return obs, reward, terminated, truncated, info


def layers(env: Env) -> Iterator[Env]:
    """Yields an environment and everything inside it, the outermost first."""
    yield env
    while isinstance(env, gym.Wrapper):
        yield (env := env.env)


def has_limit(env: Env) -> bool:
    return any(isinstance(layer, gym.wrappers.TimeLimit) for layer in layers(env))


def frame_stack(env: Env) -> tuple[gym.Space[Any], int | None]:
    """Returns the space of one frame and their number, if the observations are a plain stack."""
    for layer in layers(env):
        if isinstance(layer, gym.wrappers.FrameStackObservation):
            return layer.env.observation_space, layer.stack_size
        changes = (
            isinstance(layer, gym.Wrapper)
            and layer.observation_space is not layer.env.observation_space
        )
        if changes or isinstance(layer, gym.ObservationWrapper):
            break
    return env.observation_space, None
