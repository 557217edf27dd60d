"""Whole epsilon-greedy rollouts through a learned model, in one compiled call."""

from typing import Any

import numpy as np
import tensorflow as tf

from ..specs import Array, Outcome
from . import noise
from .compiled import Compiled
from .dynamics import LearnedDynamics
from .q_network import ILLEGAL, QNetwork

_LANES = 64


class Rolled:
    """The steps of some rollouts, by depth and by the place of their start."""

    def __init__(self, starts: int, horizon: int, columns: list[Array]) -> None:
        start, depth, *self._columns = (x.reshape(-1, *x.shape[2:]) for x in columns)
        taken = np.flatnonzero(start < starts)
        self._rows = np.zeros((horizon, starts), int)
        self._rows[depth[taken], start[taken]] = taken

    def at(self, depth: int, starts: Array) -> tuple[Array, Outcome]:
        """Returns the actions and outcomes of rollouts that had not terminated before `depth`."""
        action, *outcome = (column[self._rows[depth, starts]] for column in self._columns)
        return action, Outcome(*outcome)


class Roller:
    """Compiled code has one batch size, so a lane whose rollout has ended takes the next start."""

    def __init__(self, policy: QNetwork, dynamics: LearnedDynamics, longest: int) -> None:
        self._policy, self._dynamics, self._longest = policy, dynamics, longest
        self._compiled = Compiled(self._roll, xla=True)

    def __call__(
        self, starts: Array, horizon: int, epsilon: float, rng: np.random.Generator
    ) -> Rolled:
        seed = rng.integers(2**30, size=2, dtype=np.int32)
        turns, *columns = self._compiled(
            starts, np.array(horizon, np.int32), np.array(epsilon, np.float32), seed
        )
        return Rolled(len(starts), horizon, [np.asarray(x)[: int(turns)] for x in columns])

    def _roll(
        self, starts: tf.Tensor, horizon: tf.Tensor, epsilon: tf.Tensor, seed: tf.Tensor
    ) -> list[tf.Tensor]:
        """Returns the number of turns taken, and then `Rolled`'s columns as [turns, lanes, ...]."""
        count = starts.shape[0]
        lanes = min(count, _LANES)

        def turn(
            at: tf.Tensor, start: tf.Tensor, depth: tf.Tensor, obs: tf.Tensor, kept: list[Any]
        ) -> tuple[Any, ...]:
            first, second = noise.split(seed + tf.stack([0, at]), 2)
            action = self._actions(obs, epsilon, first)
            outcome = self._dynamics.sample(obs, action, second)
            step = zip(kept, (start, depth, action, *outcome), strict=True)
            kept = [column.write(at, tf.cast(x, column.dtype)) for column, x in step]
            ends = outcome.terminated | (depth + 1 >= horizon)
            start = tf.where(ends, tf.reduce_max(start) + tf.cumsum(tf.cast(ends, tf.int32)), start)
            fresh = tf.gather(starts, tf.minimum(start, count - 1))
            whole = tf.reshape(ends, (lanes, *[1] * (obs.shape.rank - 1)))
            following = tf.where(whole, fresh, tf.cast(outcome.next_obs, obs.dtype))
            following = tf.ensure_shape(following, obs.shape)
            return at + 1, start, tf.where(ends, 0, depth + 1), following, kept

        most = self._longest * (count // lanes + 1)
        types = *[tf.int32] * 3, starts.dtype, tf.float32, tf.bool, tf.float32
        kept = [tf.TensorArray(each, most) for each in types]
        turns, *_, kept = tf.while_loop(
            lambda _, start, *__: tf.reduce_min(start) < count,
            turn,
            (0, tf.range(lanes), tf.zeros(lanes, tf.int32), starts[:lanes], kept),
        )
        return [turns, *(column.stack() for column in kept)]

    def _actions(self, obs: tf.Tensor, epsilon: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        q = self._policy.q_values(obs)
        chance = noise.uniform(tf.constant([obs.shape[0], q.shape[1] + 1]), seed)
        at_random = tf.where(q <= ILLEGAL, 0.0, chance[:, 1:])
        return tf.argmax(tf.where(chance[:, :1] < epsilon, at_random, q), 1, tf.int32)
