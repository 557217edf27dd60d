"""Scales on which rewards and values are learned."""

import tensorflow as tf

_SLOPE = 1e-3


def squash(x: tf.Tensor) -> tf.Tensor:
    """The invertible square-root transform of Pohlen et al. (2018)."""
    return tf.sign(x) * (tf.sqrt(tf.abs(x) + 1) - 1) + _SLOPE * x


def unsquash(y: tf.Tensor) -> tf.Tensor:
    """The inverse of `squash`, arranged so that float32 loses no digits to cancellation."""
    root = (
        2 * tf.abs(y) / (tf.sqrt((1 + 2 * _SLOPE) ** 2 + 4 * _SLOPE * tf.abs(y)) + 1 + 2 * _SLOPE)
    )
    return tf.sign(y) * root * (root + 2)


def two_hot(x: tf.Tensor, bins: tf.Tensor) -> tf.Tensor:
    """Shares each of [batch] values between its two nearest bins, keeping its mean.

    As in MuZero (Schrittwieser et al., 2020). `bins` ascend; values beyond them are clipped.
    """
    passed = tf.clip_by_value((x[:, None] - bins[:-1]) / (bins[1:] - bins[:-1]), 0, 1)
    return tf.pad(passed, ((0, 0), (1, 0)), constant_values=1) - tf.pad(passed, ((0, 0), (0, 1)))
