"""The base of all encoders."""

import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import Spec


class Encoder(layers.Layer):
    """Maps a batch of observations, as `Spec` describes them, to float32 [batch, features].

    The Q-network adds `hidden_layers` dense layers and its heads.
    """

    hidden_layers = 1
    xla = False
    """Whether to compile with XLA. On a CPU it speeds dense layers up and slows convolutions."""

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(autocast=False)
        self.spec = spec

    def build(self, input_shape: tuple[int, ...]) -> None:
        """The layers build themselves in the first call."""

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError
