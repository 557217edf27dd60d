"""Draws classes from logits."""

import numpy as np
import tensorflow as tf

from .. import noise

_MANY_CLASSES = range(33, 257)


def likely(logits: tf.Tensor, least: tf.Tensor) -> tf.Tensor:
    """Returns probabilities over the last axis, without those under `least` times the greatest."""
    relative = tf.exp(logits - tf.reduce_max(logits, axis=-1, keepdims=True))
    kept = tf.where(relative < least, 0.0, relative)
    return kept / tf.reduce_sum(kept, axis=-1, keepdims=True)


def draw(probabilities: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Samples a class from the last axis. One of probability 0 is never drawn."""
    sums = _running_sums(probabilities)
    chance = noise.uniform(tf.shape(sums[..., :1]), seed) * sums[..., -1:]
    # A class is marked by its own odds, since rounding can make sums differ across a zero.
    reached = (probabilities > 0) & (sums - probabilities < chance)
    return tf.reduce_max(tf.where(reached, tf.range(sums.shape[-1]), 0), axis=-1)


def _running_sums(x: tf.Tensor) -> tf.Tensor:
    """For many rows of many classes, XLA's `cumsum` takes ten times as long as a product."""
    if x.shape.rank < 3 or x.shape[-1] not in _MANY_CLASSES:
        return tf.cumsum(x, axis=-1)
    return x @ np.triu(np.ones((x.shape[-1],) * 2, np.float32))
