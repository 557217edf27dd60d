"""A ReLU layer that can come back from the dead.

Where inputs are small, a few steps of Adam can push every unit below zero. No gradient would then
reach that layer or any before it, and Q would be a constant for good.
"""

import tensorflow as tf

_LEAK = 0.01


def rectified(x: tf.Tensor) -> tf.Tensor:
    """Returns relu(x). Its gradient is a leaky ReLU's if all of it is 0, and else a ReLU's."""
    leak = _LEAK * tf.cast(tf.reduce_max(x) <= 0, x.dtype) * x
    return tf.nn.relu(x) + (leak - tf.stop_gradient(leak))
