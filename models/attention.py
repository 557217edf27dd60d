"""The set encoder and the bottleneck model of Zhao et al. (2021)."""

import keras
import tensorflow as tf
from keras import layers

from ..config import Config
from ..specs import Spec
from .encoders import Encoder
from .inputs import features
from .world_models import WorldModel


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


class SetEncoder(Encoder):
    """Passes the set of cells through transformer layers, and takes their mean."""

    _SIZE = 32

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.cells = CellSet(spec, self._SIZE)
        self.blocks = [Transformer(self._SIZE) for _ in range(2)]

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        items = self.cells(features(self.spec, obs))
        for block in self.blocks:
            items = block(items)
        return tf.reduce_mean(items, axis=1)


def top_k_attention(scores: tf.Tensor, k: int) -> tf.Tensor:
    """A softmax over only the `k` highest scores on the last axis."""
    least = tf.math.top_k(scores, k).values[..., -1:]
    return tf.nn.softmax(tf.where(scores >= least, scores, -1e9))


class BottleneckModel(WorldModel):
    """Selects a few items by attention, runs the dynamics on them, and writes the result back."""

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        size = config.size_model
        self.k = min(config.size_bottleneck, spec.shape[0] * spec.shape[1])
        self.cells = CellSet(spec, size)
        self.context = layers.Conv2D(size, 3, padding="same")
        self.action = layers.Dense(size)
        self.prepare = layers.Dense(size, "relu")
        self.queries = self.add_weight((config.size_bottleneck, size), "orthogonal")
        self.keys = layers.Dense(size)
        self.dynamics = Transformer(size)
        self.write_back = layers.MultiHeadAttention(2, size // 2)
        self.classes = keras.Sequential(
            [
                layers.Dense(2 * size, "relu"),
                layers.Dense(self.codec.width),
                layers.Reshape((*spec.shape[:2], self.codec.width)),
            ]
        )

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        cells = self.cells(inputs)
        cells += tf.reshape(self.context(inputs), tf.shape(cells))
        # The action steers the selection and the dynamics. It reaches the cells only through them.
        steer = self.action(action)[:, None]
        items = self.prepare(cells + steer)
        scores = tf.einsum("qd,bcd->bqc", self.queries, self.keys(items))
        weights = top_k_attention(scores, self.k)
        selected = self.dynamics(weights @ items + self.queries + steer)
        cells += self.write_back(cells, selected)
        return self.classes(cells), tf.reduce_mean(selected, axis=1)
