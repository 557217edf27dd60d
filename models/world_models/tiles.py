"""A world model for grids that have many classes, and may scroll."""

import tensorflow as tf
from keras import initializers, layers

from ...config import Config
from ...errors import UsageError
from ...specs import HEADINGS, Spec
from .. import noise
from ..inputs import flattened
from .base import WorldModel
from .codecs import Categories, Stacked
from .sampling import draw, likely

_CAUSES, _SIZE = 3, 12
_OFFSETS = ((0, 0), *HEADINGS)
_WAYS = len(_OFFSETS) + 1  # the last draws a class afresh


class Copies(Categories):
    """One cause is drawn for the step. Then each cell copies a neighbour, or draws a class.

    So a rule of motion holds at once for a class that is new (See et al., 2017).
    """

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.width = _CAUSES + _CAUSES * _WAYS + spec.classes[0]

    def _foreseen(self, prediction: tf.Tensor, obs: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Returns the logits of causes, of each cell's ways and fresh class, and its neighbours."""
        cells = self.spec.shape[0] * self.spec.shape[1]
        flat = tf.reshape(prediction, (-1, cells, self.width))
        causes, ways, fresh = tf.split(flat, (_CAUSES, _CAUSES * _WAYS, -1), axis=-1)
        near = tf.reshape(_around(tf.cast(obs, tf.int32) + 1) - 1, (-1, cells, len(_OFFSETS)))
        ways = tf.reshape(ways, (-1, cells, _CAUSES, _WAYS))
        outside = tf.pad(near < 0, ((0, 0), (0, 0), (0, 1)))[:, :, None]
        return tf.reduce_mean(causes, axis=1), tf.where(outside, -1e9, ways), fresh, near

    def log_prob(self, prediction: tf.Tensor, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        causes, ways, fresh, near = self._foreseen(prediction, obs)
        truth = flattened(tf.cast(next_obs, tf.int32))
        afresh = tf.reduce_sum(tf.nn.softmax(fresh) * tf.one_hot(truth, fresh.shape[-1]), -1, True)
        gives = tf.concat([tf.cast(near == truth[..., None], tf.float32), afresh], axis=-1)
        chances = tf.reduce_sum(tf.nn.softmax(ways) * gives[:, :, None], axis=-1)
        each = tf.reduce_sum(tf.math.log(chances + 1e-20), axis=1)
        return tf.reduce_logsumexp(tf.nn.log_softmax(causes) + each, axis=1)

    def sample(
        self, prediction: tf.Tensor, obs: tf.Tensor, seed: tf.Tensor, least: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        (causes, ways, fresh, near), seeds = self._foreseen(prediction, obs), noise.split(seed, 3)
        cause = tf.one_hot(draw(odds := likely(causes, least), seeds[0]), _CAUSES)
        ways = likely(ways, least)
        way = draw(tf.reduce_sum(ways * cause[:, None, :, None], axis=2), seeds[1])
        afresh = draw(likely(fresh, least), seeds[2])
        options = tf.concat([near, afresh[..., None]], axis=-1)
        drawn = tf.reduce_sum(options * tf.one_hot(way, _WAYS, dtype=tf.int32), axis=-1)
        uncertainty = tf.reduce_sum(odds[:, None] * ways[..., -1], axis=(1, 2))
        return tf.reshape(tf.cast(drawn, obs.dtype), tf.shape(obs)), uncertainty


class TileModel(WorldModel):
    """Each cell sees its four neighbours and a summary of the grid, and mostly copies one."""

    xla = True
    takes_context = True

    def __init__(self, spec: Spec, config: Config) -> None:
        if spec.frame.shape[-1] > 1:
            raise UsageError("world_model: tiles is for a grid with one channel")
        codec = Copies(spec.frame)
        super().__init__(spec, config, Stacked(spec, codec) if spec.frames > 1 else codec)
        width, unit = config.size_model, initializers.RandomNormal(stddev=0.3)
        self.embed = layers.Dense(_SIZE, use_bias=False, kernel_initializer=unit)
        self.whole = [layers.Dense(4 * width, "silu") for _ in range(2)]
        self.place = self.add_weight((*spec.shape[:2], width), unit)
        self.look, self.told, self.mix = map(layers.Dense, [width] * 3)
        self.head = layers.Dense(codec.width)

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        cells = self.embed(inputs)
        summary = flattened(cells)
        for dense in self.whole:
            summary = dense(tf.concat([summary, 3 * action], axis=1))
        told = self.told(tf.concat([summary, action], axis=1))[:, None, None]
        hidden = tf.nn.relu(self.look(_around(cells)) + self.place + told)
        return self.head(tf.nn.relu(self.mix(hidden))), summary


def _around(cells: tf.Tensor) -> tf.Tensor:
    """Joins to each cell its neighbours, with 0 beyond the edge."""
    (rows, columns), padded = cells.shape[1:3], tf.pad(cells, ((0, 0), (1, 1), (1, 1), (0, 0)))
    shifted = [padded[:, 1 + y : 1 + y + rows, 1 + x : 1 + x + columns] for y, x in _OFFSETS]
    return tf.concat(shifted, axis=-1)
