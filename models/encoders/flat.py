"""The encoder that assumes nothing."""

import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import Spec
from ..class_scale import class_scale_for
from ..inputs import features
from .base import Encoder


class Flat(Encoder):
    """The observation as one vector, for a multilayer perceptron."""

    hidden_layers = 2
    standardized = True
    xla = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.flatten = layers.Flatten()
        self.class_scale = class_scale_for(spec, config)

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        x = self.flatten(features(self.spec, obs))
        return self.class_scale(x) if self.class_scale else x
