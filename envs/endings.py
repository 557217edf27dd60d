"""Makes the step that ends an episode give that episode's own last observation."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from ..errors import UsageError
from . import wrappers
from .wrappers import Env

# Gymnasium's name, its name before 1.0, and that of Stable-Baselines3.
_LAST_OBSERVATION = ("final_obs", "final_observation", "terminal_observation")
_READERS = (gym.ObservationWrapper, gym.wrappers.FrameStackObservation)
_MENDED = "is_own_last_observation"


def mend(env: Env) -> None:
    """Mends each layer, so that the wrappers above it transform the right observation.

    It adds no wrapper, which would hide a layer's attributes from the one above.
    """
    above = None
    for layer in wrappers.layers(env):
        # Any other wrapper may be there to replace a None.
        is_read = above is None or isinstance(above, _READERS)
        layer.step = functools.partial(_step, layer.step, is_read)  # type: ignore[method-assign]
        above = layer


def _step(step: Callable[..., Any], is_read: bool, *arguments: Any, **keywords: Any) -> Any:
    result = step(*arguments, **keywords)
    if len(result) != 5 or not (result[2] or result[3]):  # the trial explains the old API
        return result
    obs, reward, terminated, truncated, info = result
    last = [info[key] for key in _LAST_OBSERVATION if info.get(key) is not None]
    if last and _MENDED not in info:  # the game has reset itself
        obs, info = last[0], {**info, **(info.get("final_info") or {}), _MENDED: True}
    if obs is None and is_read:
        raise UsageError(
            "the step that ends an episode gave None for its observation: return the last real "
            "one, which the model learns from, and whose value counts if the episode was cut short"
        )
    return obs, reward, terminated, truncated, info
