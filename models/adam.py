"""The optimizer."""

from typing import Any

import keras
import tensorflow as tf

from .compiled import plain
from .naming import SLOTS


class Adam(keras.optimizers.Adam):
    """Keras's Adam, with one operation for each variable in place of about forty.

    Those would be a third of an update's graph, and so of the wait for a run to start.
    """

    def __init__(self, *arguments: Any, last_beta_2: float | None = None, **named: Any) -> None:
        """`beta_2` rises to `last_beta_2`, so that it looks back over a quarter of the steps.

        A gradient that comes less often than it looks back is underrated (Reddi et al., 2018).
        """
        super().__init__(*arguments, **named)
        self._last_beta_2 = last_beta_2 or self.beta_2

    def build(self, var_list: Any) -> None:
        super().build(var_list)
        slots = ([x for x in self.variables if x.name.endswith(slot)] for slot in SLOTS)
        self._slots = {
            id(plain(variable)): (m, v) for variable, m, v in zip(var_list, *slots, strict=True)
        }

    def apply(self, grads: Any, trainable_variables: Any = None) -> None:
        step = tf.cast(self.iterations + 1, tf.float32)
        beta_2 = tf.clip_by_value(1 - 4 / step, self.beta_2, self._last_beta_2)
        rates = tf.constant(self.beta_1), beta_2
        self._numbers = *(rate**step for rate in rates), *rates, tf.constant(self.epsilon)
        super().apply(grads, trainable_variables)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if variable.dtype != tf.float32:
            super().update_step(gradient, variable, learning_rate)
            return
        (m, v), numbers = self._slots[id(variable)], self._numbers
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=m.handle,
            v=v.handle,
            beta1_power=numbers[0],
            beta2_power=numbers[1],
            lr=learning_rate,
            beta1=numbers[2],
            beta2=numbers[3],
            epsilon=numbers[4],
            grad=tf.convert_to_tensor(gradient),
        )
