"""Random numbers inside compiled calls, as a hash of a seed and each number's place.

Under XLA on a CPU, TensorFlow's own generators take longer to compile and to run than a model.
"""

import tensorflow as tf

_GOLDEN = 0x9E3779B9


def uniform(shape: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Returns float32 numbers strictly between 0 and 1, for a seed of two integers."""
    places = tf.cast(tf.range(tf.reduce_prod(shape)), tf.int32)
    first, second = tf.unstack(tf.bitcast(tf.cast(seed, tf.int32), tf.uint32))
    key = _mixed(_mixed(first) + second)
    bits = _mixed(tf.bitwise.bitwise_xor(tf.bitcast(places, tf.uint32) * _GOLDEN + first, key))
    top = tf.bitcast(tf.bitwise.right_shift(bits, 9), tf.int32)
    return tf.reshape((tf.cast(top, tf.float32) + 0.5) / 2**23, shape)


def split(seed: tf.Tensor, count: int) -> list[tf.Tensor]:
    """Returns `count` seeds whose numbers are unrelated."""
    bits = _mixed(tf.bitcast(tf.cast(seed, tf.int32), tf.uint32))
    steps = tf.constant([[(n + 1) * _GOLDEN % 2**32] for n in range(count)], tf.uint32)
    return list(tf.unstack(tf.bitcast(_mixed(bits + steps), tf.int32)))


def _mixed(bits: tf.Tensor) -> tf.Tensor:
    """A one-to-one scramble of 32 bits, with the constants of MurmurHash3's last step."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, shift)) * factor
    return bits
