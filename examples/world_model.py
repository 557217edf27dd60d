"""A world model of your own.

python main.py --game examples.catch:Catch-v0 --world_model examples.world_model:Gated
"""

import tensorflow as tf
from keras import layers

from dyna_dqn.config import Config
from dyna_dqn.models.world_models import WorldModel
from dyna_dqn.specs import Spec


class Gated(WorldModel):
    """One convolution over a grid, whose filters the action turns up or down."""

    takes_context = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.look = layers.Conv2D(config.size_model, 5, padding="same", activation="relu")
        self.gate = layers.Dense(config.size_model, bias_initializer="ones")
        self.classes = layers.Dense(self.codec.width)

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        cells = self.look(inputs) * self.gate(action)[:, None, None]
        return self.classes(cells), tf.reduce_max(cells, axis=(1, 2))
