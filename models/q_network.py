"""The Q-network: an encoder, dense layers, and a scalar or categorical head."""

import tensorflow as tf
from keras import layers

from ..config import Config
from ..specs import Spec
from . import registry
from .encoders import Encoder
from .scales import squash, two_hot, unsquash


class QNetwork(layers.Layer):
    """Calling it gives outputs [batch, actions, bins], which `values` turns into Q-values."""

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(autocast=False)
        self.encoder = registry.load("type_extractor", config.type_extractor, Encoder)(spec, config)
        depth = range(self.encoder.hidden_layers)
        self.hidden = [layers.Dense(config.size_hidden) for _ in depth]
        self.norms = [layers.LayerNormalization() for _ in depth] if config.layer_norm else []
        self.head_shape = spec.num_actions, max(config.value_bins, 1)
        # From zero, so that no action starts with a value that nothing earned.
        self.head = layers.Dense(spec.num_actions * self.head_shape[1], kernel_initializer="zeros")
        self.state_head = (
            layers.Dense(self.head_shape[1], kernel_initializer="zeros") if config.dueling else None
        )
        self.to_scale = squash if config.squash_values else tf.identity
        self.from_scale = unsquash if config.squash_values else tf.identity
        self.bins = None
        if config.value_bins:
            low, high = tf.unstack(
                self.to_scale(tf.constant([config.return_min, config.return_max]))
            )
            self.bins = tf.linspace(low, high, config.value_bins)
        self(tf.zeros((1, *spec.shape), spec.dtype))

    def build(self, input_shape: tuple[int, ...]) -> None:
        """The layers build themselves in the first call."""

    def call(self, obs: tf.Tensor, training: bool = False) -> tf.Tensor:
        x = self.encoder(obs)  # Keras hands `training` on to it
        for depth, dense in enumerate(self.hidden):
            x = tf.nn.relu(self.norms[depth](dense(x)) if self.norms else dense(x))
        outputs = tf.reshape(self.head(x), (-1, *self.head_shape))
        if self.state_head is not None:  # Wang et al. (2016)
            outputs += self.state_head(x)[:, None] - tf.reduce_mean(outputs, 1, keepdims=True)
        return outputs

    def q_values(self, obs: tf.Tensor) -> tf.Tensor:
        """Returns [batch, actions], in the units of the return."""
        return self.values(self(obs))

    def values(self, outputs: tf.Tensor) -> tf.Tensor:
        """[..., bins] -> [...], in the units of the return."""
        if self.bins is None:
            return self.from_scale(outputs[..., 0])
        return self.from_scale(tf.reduce_sum(tf.nn.softmax(outputs) * self.bins, axis=-1))

    def loss(self, outputs: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        """[batch, bins] against [batch] returns -> [batch]: Huber, or two-hot cross-entropy."""
        target = self.to_scale(target)
        if self.bins is not None:
            return -tf.reduce_sum(two_hot(target, self.bins) * tf.nn.log_softmax(outputs), axis=-1)
        error = tf.abs(outputs[:, 0] - target)
        return tf.where(error < 1, 0.5 * error**2, error - 0.5)
