"""One network picks the next action, and the other values it."""

import tensorflow as tf

from ...settings.part import Part
from ..losses import pick

PART = Part(
    name="Double Q-learning",
    switch="double_q",
    stage="target",
    line="in place of the max, take Q_target(s', argmax Q(s'))",
    equation=r"y = r + \gamma (1 - d) \, Q^-\big(s', \arg\max_{a'} Q(s', a')\big)",
    text="The greatest of several noisy values is too high on average. Here the network that "
    "picks an action is not the one that values it.",
    source="van Hasselt, Guez and Silver (2016). Deep reinforcement learning with double "
    "Q-learning. AAAI.",
)


def value(next_online: tf.Tensor, next_target: tf.Tensor) -> tf.Tensor:
    """[batch, actions] twice -> [batch]."""
    return pick(next_target, tf.argmax(next_online, axis=1))
