"""Double DQN: the one learner behind DQN, Dyna and Dyna*."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..config import Config
from ..errors import require_finite
from ..models.compiled import compile_graph
from ..models.q_network import QNetwork
from ..specs import Array, Batch, Spec
from .losses import action_gap, double_q_target, pick


class DQN:
    """Holds three networks: `online` learns, `target` is a frozen copy, `policy` an average."""

    def __init__(self, spec: Spec, config: Config) -> None:
        self._config = config
        self.online, self.target, self.policy = (QNetwork(spec, config) for _ in range(3))
        self.optimizer = keras.optimizers.Adam(config.lr, epsilon=1e-6)
        self.optimizer.build(self.online.trainable_weights)
        _blend(self.target, self.online, 1.0)
        _blend(self.policy, self.online, 1.0)
        self.compiled_updates = compile_graph(self._updates, xla=self.online.encoder.xla)

    def variables(self) -> dict[str, list[Any]]:
        return {
            "online": self.online.weights,
            "target": self.target.weights,
            "policy": self.policy.weights,
            "optimizer": self.optimizer.variables,
        }

    def update(self, batches: Batch, lr: float, done: int) -> tuple[float, Array]:
        """Makes one update for each of [calls, rows, ...] batches, after `done` earlier ones.

        Returns the mean loss, and each row's absolute TD error.
        """
        config, calls = self._config, len(batches.action)
        copy = (done + calls) // config.target_every > done // config.target_every
        # A young average is a short one, or the first weights would linger.
        averaging = calls / max(min(config.average_over, done / 10), calls)
        loss, errors = self.compiled_updates(batches, np.array([lr, copy, averaging], np.float32))
        loss = float(loss)
        require_finite(loss, "the Q loss")
        return loss, errors.numpy()

    def _updates(self, batches: Batch, rates: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Several updates in one call, because a call costs as much as a small update."""
        lr, copy, averaging = tf.unstack(rates)
        self.optimizer.learning_rate = lr
        calls = batches.action.shape[0]

        def step(i: tf.Tensor, total: tf.Tensor, errors: tf.TensorArray) -> tuple[Any, ...]:
            loss, error = self._update(Batch(*(column[i] for column in batches)))
            return i + 1, total + loss, errors.write(i, error)

        start = 0, 0.0, tf.TensorArray(tf.float32, calls)
        _, total, errors = tf.while_loop(
            lambda i, *_: i < calls, step, start, parallel_iterations=1
        )
        _blend(self.target, self.online, copy)
        _blend(self.policy, self.online, averaging)
        return total / calls, errors.stack()

    def _update(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        online, config = self.online, self._config
        target = double_q_target(
            batch.reward,
            batch.discount,
            online.values(online(batch.next_obs)),
            online.values(self.target(batch.next_obs)),
        )
        target = tf.clip_by_value(
            target,
            -math.inf if config.return_min is None else config.return_min,
            math.inf if config.return_max is None else config.return_max,
        )
        with tf.GradientTape() as tape:
            outputs = online(batch.obs)
            q = tf.stop_gradient(online.values(outputs))
            target -= config.action_gap * action_gap(q, batch.action)
            loss = tf.reduce_mean(batch.weight * online.loss(pick(outputs, batch.action), target))
        weights = online.trainable_weights
        self.optimizer.apply(tape.gradient(loss, weights), weights)
        return loss, tf.abs(target - pick(q, batch.action))


def _blend(follower: QNetwork, leader: QNetwork, share: Any) -> None:
    for mine, theirs in zip(follower.weights, leader.weights, strict=True):
        mine.assign((1 - share) * mine + share * theirs)
