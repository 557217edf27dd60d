"""One categorical part of an observation, as the mixture model reads, scores and draws it.

Here the batch is the last axis of everything, so that a CPU does many transitions at once.
"""

import math

import numpy as np
import tensorflow as tf
from keras import layers

from ...specs import Spec
from .. import noise

_UNCHANGED = 4.0  # the head start, in logits, of a grid cell's staying as it is


class Table(layers.Layer):
    """Class 0 of each channel has no plane, and a logit of 0. A flat part is a single cell."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(autocast=False)
        self.spec, self.built = spec, True
        self.cells, self.is_grid = math.prod(spec.shape[:-1]), spec.kind == "grid"
        self.classes = classes = np.maximum(spec.frame.classes, 2)  # or it would have no logit
        # Channels with the same number of classes go through the same operations.
        self._groups = {int(n): np.flatnonzero(classes == n) for n in np.unique(classes)}
        self.size = int((classes - 1).sum())
        """The planes of one frame, and so the logits of one cell."""
        # Whether each class has ever been in more or fewer cells than one.
        self.plural = self.add_weight((int(classes.sum()),), "zeros", trainable=False)

    def planes(self, obs: tf.Tensor) -> tf.Tensor:
        """Returns [planes of every frame, cells, batch]."""
        frames = range(self.spec.frames)
        hot = [group[:, 1:] for frame in frames for group in self._one_hot(obs, frame)]
        return tf.concat([_merged(group) for group in hot], axis=0)

    def observe(self, next_obs: tf.Tensor) -> None:
        counts = tf.concat([_merged(tf.reduce_sum(x, 2)) for x in self._one_hot(next_obs)], 0)
        odd = tf.cast(tf.reduce_any(counts != 1, axis=1), tf.float32)
        self.plural.assign(tf.maximum(self.plural, odd))

    def surprise(self, logits: tf.Tensor, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        """[components, size, cells, batch] -> [components, batch]: minus the log-likelihood."""
        total = 0.0
        for own, hot in zip(self._logits(logits, obs), self._one_hot(next_obs), strict=True):
            own, hot = (tf.reshape(x, (*x.shape[:-2], -1)) for x in (own, hot))  # faster
            top = tf.stop_gradient(tf.nn.relu(tf.reduce_max(own, axis=2)))
            odds = tf.exp(-top) + tf.reduce_sum(tf.exp(own - top[:, :, None]), axis=2)
            each = top + tf.math.log(odds) - tf.reduce_sum(own * hot[:, 1:], axis=2)
            each = tf.reshape(each, (own.shape[0], own.shape[1] * self.cells, -1))
            total += tf.reduce_sum(each, axis=1)
        return total

    def uncertainty(self, logits: tf.Tensor, obs: tf.Tensor) -> tf.Tensor:
        """[size, cells, batch] -> [batch]: how many cells differ from their likeliest class."""
        each = [1 - 1 / tf.reduce_sum(_odds(x[0]), axis=1) for x in self._logits(logits[None], obs)]
        return tf.add_n([tf.reduce_sum(unsure, (0, 1)) for unsure in each])

    def sample(
        self, logits: tf.Tensor, obs: tf.Tensor, seed: tf.Tensor, least: tf.Tensor
    ) -> tf.Tensor:
        """[size, cells, batch] -> the next observations."""
        plurals = tf.split(self.plural.value, [n * len(each) for n, each in self._groups.items()])
        groups = zip(self._logits(logits[None], obs), plurals, strict=True)
        seeds = noise.split(seed, len(plurals))
        drawn = [self._draw(_odds(own[0]), plural, seeds.pop(), least) for own, plural in groups]
        order = np.argsort(np.concatenate(list(self._groups.values())))
        frame = tf.transpose(tf.cast(_rows(tf.concat(drawn, axis=0), order), obs.dtype))
        frame = tf.reshape(frame, (-1, *self.spec.frame.shape))
        return tf.concat([frame, obs[..., : -len(order)]], axis=-1)

    def _draw(
        self, odds: tf.Tensor, plural: tf.Tensor, seed: tf.Tensor, least: tf.Tensor
    ) -> tf.Tensor:
        """Each class of each cell runs a race at the rate of its odds, and the first home wins."""
        speeds = -1 / tf.math.log(noise.uniform(tf.shape(odds), seed))
        if self.is_grid:  # a class that has one cell is drawn as one place
            chances = odds / tf.reduce_sum(odds, axis=1, keepdims=True) + 1e-20
            places = _likely(chances, least, axis=2) * speeds
            there = tf.where(places == tf.reduce_max(places, axis=2, keepdims=True), 1e20, 0.0)
            odds = tf.where(tf.reshape(plural > 0, (*odds.shape[:2], 1, 1)), odds + 1e-20, there)
        odds = _likely(odds, least, axis=1)
        race = odds * speeds
        won = race == tf.reduce_max(race, axis=1, keepdims=True)
        numbers = np.arange(odds.shape[1], dtype=np.int32)[:, None, None]
        return tf.reduce_max(tf.where(won, numbers, 0), axis=1)

    def _one_hot(self, obs: tf.Tensor, frame: int = 0) -> list[tf.Tensor]:
        """Returns each group of channels as [channels, classes, cells, batch]."""
        flat = tf.reshape(obs, (-1, self.cells, self.spec.shape[-1]))
        numbers = tf.cast(tf.transpose(flat), tf.int32)
        return [
            tf.one_hot(_rows(numbers, channels + frame * len(self.classes)), n, axis=1)
            for n, channels in self._groups.items()
        ]

    def _logits(self, logits: tf.Tensor, obs: tf.Tensor) -> list[tf.Tensor]:
        """Returns each group as [components, channels, classes but 0, cells, batch]."""
        sizes = [(n - 1) * len(channels) for n, channels in self._groups.items()]
        groups = []
        for own, hot in zip(tf.split(logits, sizes, axis=1), self._one_hot(obs), strict=True):
            shape = own.shape[0], hot.shape[0], hot.shape[1] - 1, self.cells, tf.shape(obs)[0]
            stay = _UNCHANGED * self.is_grid * (hot[:, 1:] - hot[:, :1])
            groups.append(tf.reshape(own, shape) + stay)
        return groups


def _odds(logits: tf.Tensor) -> tf.Tensor:
    """Puts class 0 back on axis 1, and gives the likeliest class odds of 1."""
    logits = tf.pad(logits, ((0, 0), (1, 0), (0, 0), (0, 0)))
    return tf.exp(logits - tf.reduce_max(logits, axis=1, keepdims=True))


def _likely(odds: tf.Tensor, least: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.where(odds < least * tf.reduce_max(odds, axis=axis, keepdims=True), 0.0, odds)


def _merged(x: tf.Tensor) -> tf.Tensor:
    """Makes one axis of the first two."""
    return tf.reshape(x, (x.shape[0] * x.shape[1], *x.shape[2:-1], tf.shape(x)[-1]))


def _rows(x: tf.Tensor, indexes: np.ndarray) -> tf.Tensor:
    """A slice costs less than a gather."""
    in_a_row = (np.diff(indexes) == 1).all()
    return x[indexes[0] : indexes[-1] + 1] if in_a_row else tf.gather(x, indexes)
