"""The compiled Q update: several gradient steps in one call, then the two slow copies."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from ... import logger
from ...config import Config
from ...errors import UsageError, require_finite
from ...models.compiled import Compiled, each_in_turn, means
from ...models.memory import Memory
from ...models.q_network import QNetwork
from ...specs import Array, Batch, Histories
from ..losses import regret
from . import averaging, weight_decay

Target = Callable[[Batch], tf.Tensor]
Loss = Callable[[Batch, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


class QUpdate:
    """`online` learns, `target` is a frozen copy of it, and `policy` a running average."""

    def __init__(
        self,
        config: Config,
        networks: tuple[QNetwork, QNetwork, QNetwork],
        trainable: list[Any],
        td_target: Target,
        loss: Loss,
        memory: Memory | None = None,
    ) -> None:
        self._config, self._trainable = config, trainable
        self._online, self._target, self._policy = networks
        self._td_target, self._loss, self._memory = td_target, loss, memory
        self.optimizer = weight_decay.optimizer(trainable, config.lr, config.weight_decay)
        self._follow(1.0, 1.0)
        self.compiled = Compiled(self._updates, xla=self._online.xla and (not memory or memory.xla))
        self._tags: list[str] = []

    def __call__(
        self,
        batches: Batch,
        lr: float,
        done: int,
        lag: float = 1.0,
        huber_delta: float = math.inf,
        histories: Histories | None = None,
    ) -> tuple[Array, Array, dict[str, float]]:
        """Makes one update for each of [updates, batch, ...] batches, after `done` earlier ones.

        `lag` scales how far the two copies stay behind. Returns the absolute TD errors, how
        far each action is behind the best, and the means of what was logged.
        """
        config, count = self._config, len(batches.action)
        period = max(round(lag * config.target_every), 1)
        copy = (done + count) // period > done // period
        rates = np.array([lr, copy, averaging.rate(config.average_over, count, done, lag)], "f4")
        if config.huber_delta:
            self._online.huber_delta.assign(huber_delta)
        errors, regrets, values = self.compiled(rates, *batches, *histories or ())
        metrics = dict(zip(self._tags, values.numpy().mean(axis=0).tolist(), strict=True))
        # A ReLU turns NaN into 0, so ruined weights can go on giving a finite loss.
        watched = [metrics["Loss/q"], metrics["Q/gradient_norm"]]
        require_finite(watched, "the Q loss or its gradient")
        return errors.numpy(), regrets.numpy(), metrics

    def _updates(self, rates: tf.Tensor, *batches: tf.Tensor) -> list[tf.Tensor]:
        lr, copy, average = tf.unstack(rates)
        self.optimizer.learning_rate = lr
        results = each_in_turn(self._update, list(batches), results=3)
        self._follow(copy, average)
        return results

    def _update(self, columns: list[tf.Tensor]) -> tuple[tf.Tensor, ...]:
        batch, histories = Batch(*columns[:6]), columns[6:]
        with tf.GradientTape() as tape:
            if histories:
                assert self._memory
                obs, next_obs = self._memory.filled(batch.obs, batch.next_obs, histories)
                batch = batch._replace(obs=obs, next_obs=tf.stop_gradient(next_obs))
        with logger.gathering() as logged:
            target = _shaped("td_target", self._td_target(batch), batch.reward.shape)
            with tape:
                loss, error = self._loss(batch, target)
                _shaped("loss, as its first value,", loss, ())
                loss = sum(self._online.losses, loss)  # an encoder's regularisers
        error = tf.abs(_shaped("loss, as its second value,", error, batch.reward.shape))
        behind = regret(self._online.latest_q_values(batch.obs), batch.action)
        gradients = tape.gradient(loss, self._trainable)
        self.optimizer.apply(gradients, self._trainable)
        norm = tf.linalg.global_norm(gradients)
        logged |= {"Loss/q": [loss], "Q/td_error": [error], "Q/gradient_norm": [norm]}
        self._tags = list(logged)
        return error, behind, means(logged)

    def _follow(self, target_share: Any, policy_share: Any) -> None:
        for follower, share in ((self._target, target_share), (self._policy, policy_share)):
            for mine, theirs in zip(follower.weights, self._online.weights, strict=True):
                mine.assign((1 - share) * mine + share * theirs)


def _shaped(hook: str, value: Any, shape: Any) -> tf.Tensor:
    """A [batch, 1] target would broadcast against [batch] values, and train on nonsense."""
    if not tf.is_tensor(value) or not value.shape.is_compatible_with(shape):
        found = tuple(value.shape) if tf.is_tensor(value) else type(value).__name__
        raise UsageError(f"{hook} must return a tensor of shape {tuple(shape)}, not {found}")
    return value
