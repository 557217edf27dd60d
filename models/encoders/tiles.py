"""The encoder for a scrolling view that has many classes."""

import numpy as np
import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import Spec
from ..inputs import features, flattened
from .base import Encoder

_SIZE, _GAIN = 12, 3.0
_NEAR, _DISPLAYS = 1.2, 0.5  # cells from the centre; the brightness outside the view


class TileEncoder(Encoder):
    """Each class has a short learned vector, and those of all the cells lie end to end.

    Where the actions scroll a view, its cells fade from the centre. Far ones are many and seldom
    matter, so a network would fit their noise.
    """

    hidden_layers = 2
    xla = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.embed = layers.Dense(_SIZE, use_bias=False)
        self._gains = np.full((*spec.shape[:2], 1), _GAIN * _DISPLAYS, np.float32)
        if spec.field:
            view = self._gains[slice(*spec.field[::2]), slice(*spec.field[1::2]), 0]
            y, x = (np.arange(side) - (side - 1) / 2 for side in view.shape)
            view[:] = _GAIN / np.hypot(1, (np.hypot(y[:, None], x) / _NEAR) ** 2)

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        return flattened(self.embed(features(self.spec, obs)) * self._gains)
