"""Actions that the logged data lacks are valued low."""

import numpy as np
import tensorflow as tf

from ...settings.part import Part
from ..losses import pick

PART = Part(
    name="Conservative Q-learning",
    switch="conservative",
    stage="update",
    line="for each real step, add {conservative} * (logsumexp Q(s) - Q(s, a)) to the loss",
    equation=r"L \leftarrow L + \kappa \, \alpha_C \Big(\log \sum_b e^{Q(s, b)} - Q(s, a)\Big)",
    text="Nothing corrects the value of an action that is never taken, and the greatest such "
    "error would spread to every state. Q is in reward units here, and is then no longer the "
    "expected return. The caution kappa is 1 offline, and falls to 0 over the first anneal_share "
    "of any real steps.",
    source="Kumar, Zhou, Tucker and Levine (2020). Conservative Q-learning for offline "
    "reinforcement learning. NeurIPS.",
    symbols={"conservative": r"\alpha_C"},
)


class Conservatism:
    def __init__(self, size_batch: int) -> None:
        self._weights = tf.Variable(tf.zeros(size_batch), trainable=False)

    def weigh(self, weight: float, real_places: int) -> None:
        """A batch's real steps come first."""
        self._weights.assign(np.float32(weight) * (np.arange(self._weights.shape[0]) < real_places))

    def losses(self, q: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
        return self._weights * (tf.reduce_logsumexp(q, axis=1) - pick(q, action))
