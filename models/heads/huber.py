"""Large TD errors count linearly, at first."""

import math

import tensorflow as tf

from ...config import Config
from ...settings.part import Part

PART = Part(
    name="Huber loss",
    switch="huber_delta",
    stage="update",
    line="count errors beyond delta linearly; delta grows from {huber_delta}",
    equation=r"\ell(x) = m \, (|x| - m / 2), \quad m = \min(|x|, \delta), \quad "
    r"\frac{1}{\delta} = \frac{1 - k}{\delta_0} + \frac{k}{\delta_1}, \quad k = \min(p / A, 1)",
    text="It resists outliers, but finds the usual return and not the mean. So it turns into "
    "squared error, unless huber_final is given.",
    source="Huber (1964). Robust estimation of a location parameter. Annals of Mathematical "
    "Statistics.",
    symbols={"huber_delta": r"\delta_0", "huber_final": r"\delta_1", "anneal_share": "A"},
)


def delta(config: Config, annealed: float) -> float:
    first, last = (x or math.inf for x in (config.huber_delta, config.huber_final))
    inverse = (1 - annealed) / first + annealed / last
    return 1 / inverse if inverse else math.inf


def loss(error: tf.Tensor, delta: tf.Tensor) -> tf.Tensor:
    """With an infinite `delta`, it is half the squared error."""
    size = tf.abs(error)
    within = tf.minimum(size, delta)
    return within * (size - within / 2)
