"""The target of Q-learning, as pure functions."""

import tensorflow as tf


def double_q_target(
    reward: tf.Tensor, discount: tf.Tensor, next_online: tf.Tensor, next_target: tf.Tensor
) -> tf.Tensor:
    """The online network picks the next action and the target network values it.

    Van Hasselt et al. (2016). The Q-values are [batch, actions]; the rest are [batch].
    """
    return reward + discount * pick(next_target, tf.argmax(next_online, axis=1))


def action_gap(q: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """How far each action is behind the best one.

    Advantage learning (Bellemare et al., 2016) takes a share of this off the target. The
    best action and its value stay the same, but noise is less able to change the order.
    """
    return tf.reduce_max(q, axis=1) - pick(q, action)


def pick(values: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """[batch, actions, ...] -> [batch, ...], for each row's action."""
    chosen = tf.one_hot(action, values.shape[1])
    return tf.reduce_sum(values * (chosen[..., None] if values.shape.rank == 3 else chosen), axis=1)
