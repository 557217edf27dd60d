"""Layers that the set encoder and the bottleneck model share."""

import keras
import tensorflow as tf
from keras import layers

from ..specs import Spec


class CellSet(layers.Layer):
    """[batch, width, height, classes] -> [batch, cells, size]: embeddings joined to positions."""

    def __init__(self, spec: Spec, size: int) -> None:
        super().__init__()
        cells = spec.shape[0] * spec.shape[1]
        self.embed = keras.Sequential([layers.Reshape((cells, -1)), layers.Dense(size // 2)])
        unit = keras.initializers.RandomNormal(stddev=0.5)
        self.positions = self.add_weight((1, cells, size - size // 2), unit)

    def call(self, planes: tf.Tensor) -> tf.Tensor:
        positions = tf.tile(self.positions, (tf.shape(planes)[0], 1, 1))
        return tf.concat([self.embed(planes), positions], axis=-1)


class Transformer(layers.Layer):
    """One layer of self-attention and one feed-forward layer, each residual."""

    def __init__(self, size: int, heads: int = 2) -> None:
        super().__init__()
        self.norm = layers.LayerNormalization()
        self.attend = layers.MultiHeadAttention(heads, size // heads)
        self.feed = keras.Sequential(
            [layers.LayerNormalization(), layers.Dense(2 * size, "relu"), layers.Dense(size)]
        )

    def call(self, items: tf.Tensor) -> tf.Tensor:
        normed = self.norm(items)
        items += self.attend(normed, normed)
        return items + self.feed(items)


def top_k_attention(scores: tf.Tensor, k: int) -> tf.Tensor:
    """A softmax over only the `k` highest scores on the last axis."""
    least = tf.math.top_k(scores, k).values[..., -1:]
    return tf.nn.softmax(tf.where(scores >= least, scores, -1e9))
