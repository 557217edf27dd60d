"""One head gives the state's value, and another the actions' advantages."""

import tensorflow as tf

from ...settings.part import Part

PART = Part(
    name="Dueling heads",
    switch="dueling",
    stage="network",
    line="give Q a head for the state's value, and one for advantages",
    equation=r"Q(s, a) = V(s) + A(s, a) - \frac{1}{|\mathcal{A}|} \sum_b A(s, b)",
    text="What one action teaches about a state's value serves every action.",
    source="Wang, Schaul, Hessel, van Hasselt, Lanctot and de Freitas (2016). Dueling network "
    "architectures for deep reinforcement learning. ICML.",
)


def combined(value: tf.Tensor, advantages: tf.Tensor) -> tf.Tensor:
    """[batch, bins] and [batch, actions, bins] -> [batch, actions, bins]."""
    mean = tf.reduce_mean(advantages, 1, keepdims=True)
    return advantages + (value[:, None] - mean)
