"""What losses and targets are made of."""

import tensorflow as tf


def pick(values: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """[batch, actions, ...] -> [batch, ...], for each row's action."""
    chosen = tf.one_hot(action, values.shape[1])
    return tf.reduce_sum(values * (chosen[..., None] if values.shape.rank == 3 else chosen), axis=1)


def regret(q: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """[batch, actions] -> [batch]: how far each row's action is behind the best one."""
    return tf.reduce_max(q, axis=1) - pick(q, action)
