"""The base of all encoders."""

import numpy as np
import tensorflow as tf

from ...specs import Array, Transitions
from ..plugin import Network


class Encoder(Network):
    """Maps a batch of observations, as `Spec` describes them, to float32 [batch, features].

    The Q-network adds `hidden_layers` dense layers and its heads.
    """

    hidden_layers = 1
    standardized = False
    """Whether, with `normalize`, vectors come in deviations from their mean."""

    def study(self, transitions: Transitions) -> None:
        """Sees each chunk of real steps, in NumPy, and may keep what it finds in its weights."""

    def focus(self, grids: Array) -> Array:
        """Marks the [batch, width, height] cells of the controlled object, if it is known."""
        return np.zeros(grids.shape[:3], bool)

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        """May also take `training`, which is true in the pass that an update differentiates."""
        raise NotImplementedError
