"""A world model for images."""

import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import Spec
from .base import WorldModel


class PixelModel(WorldModel):
    """A small encoder-decoder with a skip connection, scaled at both levels by the action."""

    takes_context = True
    _PATCH = 4

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        width, patch = config.size_model, self._PATCH
        self.fine = layers.Conv2D(width, 2 * patch, patch, "same", activation="relu")
        self.coarse = layers.Conv2D(2 * width, 3, 2, "same", activation="relu")
        self.mix = layers.Conv2D(width, 3, padding="same", activation="relu")
        self.gains = [layers.Dense(width, bias_initializer="ones") for _ in range(2)]
        self.scene = layers.Dense(2 * width, "relu")
        self.merge = layers.Conv2D(2 * width, 1, activation="relu")
        # From zero: the untrained model copies the last frame.
        self.patches = layers.Conv2D(patch**2 * self.codec.width, 1, kernel_initializer="zeros")

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        fine = self.fine(inputs)
        coarse = self.mix(self.coarse(fine))
        summary = self.scene(tf.concat([tf.reduce_max(coarse, axis=(1, 2)), action], axis=1))
        fine *= self.gains[0](summary)[:, None, None]
        coarse *= self.gains[1](summary)[:, None, None]
        spread = tf.nn.depth_to_space(tf.tile(coarse, (1, 1, 1, 4)), 2)
        spread = spread[:, : fine.shape[1], : fine.shape[2]]
        patches = self.patches(self.merge(tf.concat([fine, spread], axis=-1)))
        change = tf.nn.depth_to_space(patches, self._PATCH)
        return change[:, : inputs.shape[1], : inputs.shape[2]], summary
