"""Brings a vector's entries to a common scale, whatever their units."""

import numpy as np
import tensorflow as tf
from keras import layers

from ..specs import Array

_MOST_DEVIATIONS = 10.0
_LONGEST_MEMORY = 1e6  # observations; a float32 count would stop growing soon after


class Standardizer(layers.Layer):
    """Subtracts the mean of the observations so far, and divides by their deviation."""

    def __init__(self, size: int) -> None:
        super().__init__(autocast=False)
        self.moments = self.add_weight(
            (3, size), "zeros", trainable=False
        )  # count, mean, deviation

    def observe(self, batch: Array) -> None:
        count, mean, deviation = self.moments.numpy().astype(float)
        count, batch = np.minimum(count, _LONGEST_MEMORY) + len(batch), batch.astype(float)
        rate, shift = len(batch) / count, batch.mean(axis=0) - mean
        variance = (1 - rate) * (deviation**2 + rate * shift**2) + rate * batch.var(axis=0)
        self.moments.assign(np.array([count, mean + rate * shift, np.sqrt(variance)], np.float32))

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        _, mean, deviation = tf.unstack(self.moments.value)
        # Averaging weights leaves rounding errors in the mean of an entry that is constant.
        scale = tf.maximum(deviation, 1e-5 * tf.abs(mean))
        standard = tf.math.divide_no_nan(obs - mean, scale)
        return tf.clip_by_value(standard, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)
