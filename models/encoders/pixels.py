"""The usual encoders for images."""

import keras
import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import Spec
from ..inputs import features
from .base import Encoder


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
