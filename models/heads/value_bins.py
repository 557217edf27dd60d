"""A value is the mean of a distribution over fixed bins."""

import tensorflow as tf

from ...settings.part import Part

PART = Part(
    name="Two-hot values",
    switch="value_bins",
    stage="update",
    line="in place of squared error, take the cross-entropy over {value_bins} bins",
    equation=r"Q = \sum_{i=1}^{m} q_i z_i, \quad "
    r"\ell = -\sum_{i=1}^{m} \mathrm{twohot}(y)_i \log q_i",
    text="The network puts out chances q for bins z, which are evenly spaced from return_min to "
    "return_max. A target is shared between its two nearest bins, so that its mean is kept.",
    source="Schrittwieser et al. (2020). Mastering Atari, Go, chess and shogi by planning with a "
    "learned model. Nature.",
    symbols={"value_bins": "m"},
)


def mean(logits: tf.Tensor, bins: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.nn.softmax(logits) * bins, axis=-1)


def loss(logits: tf.Tensor, target: tf.Tensor, bins: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(two_hot(target, bins) * tf.nn.log_softmax(logits), axis=-1)


def two_hot(x: tf.Tensor, bins: tf.Tensor) -> tf.Tensor:
    """Shares each of [batch] values between its two nearest bins, keeping its mean.

    `bins` ascend; values beyond them are clipped.
    """
    passed = tf.clip_by_value((x[:, None] - bins[:-1]) / (bins[1:] - bins[:-1]), 0, 1)
    return tf.pad(passed, ((0, 0), (1, 0)), constant_values=1) - tf.pad(passed, ((0, 0), (0, 1)))
