"""Encoders for grids of categories."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import HEADINGS, Array, Spec
from ..inputs import agent_mask, agent_pose, features
from .base import Encoder

_OUTSIDE = 255


class Egocentric(Encoder):
    """The whole grid, centred on the agent and rotated to its heading.

    This prior makes a transposed level look like a training level.
    """

    hidden_layers = 2
    xla = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.windows = tf.constant(_windows(*spec.shape[:2]))

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        width, height, channels = self.spec.shape
        cells = tf.reshape(obs, (-1, width * height, channels))
        cells = tf.pad(cells, ((0, 0), (0, 1), (0, 0)), constant_values=_OUTSIDE)
        window = tf.gather(cells, tf.gather(self.windows, agent_pose(self.spec, obs)), batch_dims=1)
        # The agent is always in the middle and facing ahead, so it needs no planes.
        classes = (self.spec.first_agent_class, *self.spec.classes[1:])
        planes = [
            tf.cast(window[..., channel] == number, tf.float32)
            for channel, count in enumerate(classes)
            for number in range(count)
        ]
        return tf.concat(planes, axis=1)


def _windows(width: int, height: int) -> Array:
    """For each pose, the cell at each place in its window. `width * height` is outside."""
    reach = max(width, height) - 1
    ahead, right = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    windows = []
    for x, y in np.ndindex(width, height):
        for dx, dy in HEADINGS:
            xs, ys = x + ahead * dx - right * dy, y + ahead * dy + right * dx
            inside = (xs >= 0) & (xs < width) & (ys >= 0) & (ys < height)
            windows.append(np.where(inside, xs * height + ys, width * height))
    return np.array(windows, np.int32)


class Convolutional(Encoder):
    """One convolution applied until it has crossed the grid. No rotation prior.

    It is read at the agent's cell and max-pooled, or flattened where there is no agent.
    """

    _FILTERS = 16

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.embed = layers.Conv2D(self._FILTERS, 3, padding="same")
        small = keras.initializers.VarianceScaling(0.3)
        self.spread = layers.Conv2D(self._FILTERS, 3, padding="same", kernel_initializer=small)
        self.flatten = layers.Flatten()

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        cells = self.embed(features(self.spec, obs))
        state = tf.nn.relu(cells)
        for _ in range(max(self.spec.shape[:2]) - 1):
            state = tf.nn.relu(cells + self.spread(state))
        if not self.spec.has_agent:
            return self.flatten(state)
        here = tf.reduce_sum(state * agent_mask(self.spec, obs), axis=(1, 2))
        return tf.concat([here, tf.reduce_max(state, axis=(1, 2))], axis=1)
