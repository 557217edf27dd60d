"""Keeps the components of a mixture alive.

One that explains no step gets no gradient, so a rare outcome may never get a component of its own.
"""

import tensorflow as tf

_IN_USE = 0.005  # the odds from which a component is left alone
_PULL = 0.3


def revival(log_odds: tf.Tensor, misses: tf.Tensor) -> tf.Tensor:
    """Returns [batch] zeros, whose gradient moves unused components to the steps that all miss.

    Both arguments are [batch, components]. A miss is 0 where a component fits a step exactly.
    """
    unused = tf.nn.relu(1 - tf.exp(log_odds) / _IN_USE)
    missed = tf.minimum(tf.reduce_min(misses, axis=1, keepdims=True), 1) ** 2
    pull = _PULL * tf.reduce_sum(tf.stop_gradient(unused * missed) * misses, axis=1)
    return pull - tf.stop_gradient(pull)
