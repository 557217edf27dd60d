"""Draws classes from logits."""

import tensorflow as tf

from .. import noise


def likely(logits: tf.Tensor, least: tf.Tensor) -> tf.Tensor:
    """Returns probabilities over the last axis, without those under `least` times the greatest."""
    relative = tf.exp(logits - tf.reduce_max(logits, axis=-1, keepdims=True))
    kept = tf.where(relative < least, 0.0, relative)
    return kept / tf.reduce_sum(kept, axis=-1, keepdims=True)


def draw(probabilities: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Samples a class from the last axis. One of probability 0 is never drawn."""
    sums = tf.cumsum(probabilities, axis=-1)
    chance = noise.uniform(tf.shape(sums[..., :1]), seed) * sums[..., -1:]
    # A class is marked by its own odds, since rounding can make sums differ across a zero.
    reached = (probabilities > 0) & (sums - probabilities < chance)
    return tf.reduce_max(tf.where(reached, tf.range(sums.shape[-1]), 0), axis=-1)
