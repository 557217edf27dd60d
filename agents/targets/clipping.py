"""Targets stay within the returns that the game can give."""

import math

import tensorflow as tf

from ...config import Config
from ...errors import RunError
from ...settings.part import Part
from ...specs import Array

_SOURCE = "Andrychowicz et al. (2017). Hindsight experience replay. NeurIPS."
FLOOR = Part(
    name="A floor on targets",
    switch="return_min",
    stage="target",
    line="y = max(y, {return_min})",
    equation=r"y \leftarrow \max(y, G_{\min})",
    text="Where the least possible return is known, no target is lower.",
    source=_SOURCE,
    symbols={"return_min": r"G_{\min}"},
)
CEILING = Part(
    name="A ceiling on targets",
    switch="return_max",
    stage="target",
    line="y = min(y, {return_max})",
    equation=r"y \leftarrow \min(y, G_{\max})",
    text="Where the greatest possible return is known, values cannot run away above it.",
    source=_SOURCE,
    symbols={"return_max": r"G_{\max}"},
)
_ROUNDING = 1e-4


def clipped(target: tf.Tensor, config: Config) -> tf.Tensor:
    return tf.clip_by_value(target, *_bounds(config))


def check(last_rewards: Array, config: Config) -> None:
    """A last reward is a whole return. Clipping those away would be a silent failure."""
    low, high = _bounds(config)
    for value in last_rewards.tolist():
        if value < low - _ROUNDING or value > high + _ROUNDING:
            raise RunError(
                f"an episode ended with a reward of {value:g}, outside return_min "
                f"({config.return_min}) to return_max ({config.return_max}): widen them, or set "
                "them to none"
            )


def _bounds(config: Config) -> tuple[float, float]:
    low, high = config.return_min, config.return_max
    return -math.inf if low is None else low, math.inf if high is None else high
