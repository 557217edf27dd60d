"""The wrappers that every game may get, and questions about an environment's own."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from ..runtime import warn_once
from .observations import leaves

Env = gym.Env[Any, Any]
LONGEST_EPISODE = 20_000
"""For a game that has no limit. A run starts only if its trial episodes end sooner."""
_UNSETTLED_LIMIT = 1000  # runs that stored None for `max_episode_steps` were trained with this


class SafetyLimit(gym.Wrapper[Any, Any, Any, Any]):
    """Stops a policy that has found a way to go on for ever, and says so."""

    def __init__(self, env: Env, *, settled: bool) -> None:
        super().__init__(env)
        self._steps, self.most = 0, LONGEST_EPISODE if settled else _UNSETTLED_LIMIT

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._steps = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        if self._steps >= self.most and not (terminated or truncated):
            truncated = True
            warn_once(
                "safety limit",
                f"an episode had not ended after {self.most:,} steps, and was cut there. "
                "The game has no limit: --max_episode_steps gives it one",
            )
        return obs, reward, terminated, truncated, info


class SameShape(gym.ObservationWrapper[Any, Any, Any]):
    """Names an observation of the wrong shape, before a stack of frames trips over it."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.observation_space = env.observation_space
        self._leaves = leaves.of_space(env.observation_space)

    def observation(self, observation: Any) -> Any:
        for path, leaf in self._leaves.items():
            leaves.require_shape(observation, path, leaf.shape)
        return observation


def layers(env: Env) -> Iterator[Env]:
    """Yields an environment and everything inside it, the outermost first."""
    yield env
    while isinstance(env, gym.Wrapper):
        yield (env := env.env)


def has_limit(env: Env) -> bool:
    return any(isinstance(layer, gym.wrappers.TimeLimit) for layer in layers(env))


def limits(env: Env) -> list[int]:
    """Returns the step at which each of its wrappers would cut an episode."""
    timed = (x._max_episode_steps for x in layers(env) if isinstance(x, gym.wrappers.TimeLimit))
    return [*timed, *(x.most for x in layers(env) if isinstance(x, SafetyLimit))]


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
