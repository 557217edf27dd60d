"""A world model for grids, made of local rules."""

import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import Spec
from .base import WorldModel


class GridModel(WorldModel):
    """Predicts each cell from its 3x3 neighbourhood, the action, and which classes are in view.

    Every rule is shared by all cells, so it holds on levels unlike those it was learned on.
    """

    takes_context = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.neighbourhood = layers.Conv2D(config.size_model, 3, padding="same", use_bias=False)
        self.context = layers.Dense(config.size_model)
        self.mix = layers.Dense(config.size_model, "relu")
        self.classes = layers.Dense(self.codec.width)

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        present = tf.reduce_max(inputs, axis=(1, 2))  # tells, for one, whether a key is held
        context = self.context(tf.concat([action, present], axis=1))[:, None, None]
        cells = self.mix(tf.nn.relu(self.neighbourhood(inputs) + context))
        return self.classes(cells), tf.reduce_max(cells, axis=(1, 2))
