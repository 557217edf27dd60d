"""The base of all encoders, and those for flat and pixel observations."""

import keras
import tensorflow as tf
from keras import layers

from ..config import Config
from ..specs import Spec
from .inputs import features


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


class Flat(Encoder):
    """The observation as one vector, for a multilayer perceptron."""

    hidden_layers = 2
    xla = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.flatten = layers.Flatten()

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        return self.flatten(features(self.spec, obs))


class Nature(Encoder):
    """The three convolutions of Mnih et al. (2015)."""

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        padding = "valid" if min(spec.shape[1:3]) >= 36 else "same"  # smaller images would vanish
        self.stack = keras.Sequential(
            [
                *(
                    layers.Conv2D(filters, kernel, stride, padding, activation="relu")
                    for filters, kernel, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1))
                ),
                layers.Flatten(),
            ]
        )

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        return self.stack(features(self.spec, obs))


class Impala(Encoder):
    """The residual network of Espeholt et al. (2018), the usual choice for Procgen on a GPU."""

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        frames, height, width, colours = spec.shape
        x = image = keras.Input((height, width, frames * colours))
        for filters in (16, 32, 32):
            x = layers.MaxPool2D(3, 2, "same")(layers.Conv2D(filters, 3, padding="same")(x))
            for _ in range(2):
                inner = layers.Conv2D(filters, 3, padding="same")(layers.ReLU()(x))
                x = x + layers.Conv2D(filters, 3, padding="same")(layers.ReLU()(inner))
        self.stack = keras.Model(image, layers.Flatten()(layers.ReLU()(x)))

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        return self.stack(features(self.spec, obs))
