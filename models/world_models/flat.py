"""A world model that assumes nothing."""

import math

import keras
import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import Spec
from ..class_scale import class_scale_for
from .base import WorldModel


class FlatModel(WorldModel):
    """A multilayer perceptron over the whole observation."""

    xla = True
    takes_context = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        shape = (*spec.shape[:-1], self.codec.width)
        self.flatten = layers.Flatten()
        self.class_scale = class_scale_for(spec, config)
        self.body = keras.Sequential([layers.Dense(config.size_model, "silu") for _ in range(2)])
        self.head = keras.Sequential([layers.Dense(math.prod(shape)), layers.Reshape(shape)])

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        x = self.flatten(inputs)
        x = self.class_scale(x) if self.class_scale else x
        summary = self.body(tf.concat([x, action], axis=1))
        return self.head(summary), summary
