"""A model of grids and categories whose samples hang together in stochastic games."""

import math

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import Spec
from ..inputs import flattened
from ..scales import two_hot
from .base import REWARD_BINS, WorldModel
from .codecs import draw, likely

_COMPONENTS = 4
_UNCHANGED = 4.0  # the head start, in logits, of a cell's staying as it is
_LEAST_COMPONENT_ODDS = 1e-3


class MixtureModel(WorldModel):
    """One hidden cause is drawn for the whole step, and then every cell, the reward and the ending.

    That covers sticky actions, timers and jumps, which move many cells together. A class that real
    steps have always had in exactly one cell is drawn as one place, so it is never lost or doubled.
    """

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.classes, width = spec.frame.classes, config.size_model
        self.is_grid, self.xla = spec.kind == "grid", True
        outputs = _COMPONENTS * self.codec.width
        if self.is_grid:
            self.look = layers.Dense(width, use_bias=False)
            self.rows, self.columns = (self.add_weight((n, width), "zeros") for n in spec.shape[:2])
            self.context, self.feedback = layers.Dense(width), layers.Dense(width, use_bias=False)
            self.mix, self.remix = layers.Dense(width, "relu"), layers.Dense(width, use_bias=False)
            # Whether each class has ever been in more or fewer cells than one.
            self.plural = self.add_weight((self.codec.width,), "zeros", trainable=False)
            starts = np.cumsum([0, *spec.classes])
            self._shown = [
                p
                for s, n in zip(starts, spec.classes, strict=False)
                for p in range(s + (n == 2), s + n)
            ]
        else:
            self.body = keras.Sequential([layers.Dense(width, "silu") for _ in range(2)])
        self.head = layers.Dense(outputs)
        self.outcome = keras.Sequential(
            [layers.Dense(64, "relu"), layers.Dense(_COMPONENTS * (len(REWARD_BINS) + 3))]
        )

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The prediction has each component's logits on its last axis."""
        if not self.is_grid:
            summary = self.body(tf.concat([inputs, action], axis=1))
            return self.head(summary), summary
        planes = tf.gather(inputs, self._shown, axis=-1)
        context = self.context(tf.concat([action, tf.reduce_max(planes, axis=(1, 2))], axis=1))
        near = self.look(_patches(planes)) + self.rows[:, None] + self.columns
        cells = self.mix(tf.nn.relu(near + context[:, None, None]))
        summary = tf.concat([_pooled(cells), action], axis=1)
        cells = tf.nn.relu(self.remix(cells) + self.feedback(summary)[:, None, None]) + cells
        return self.head(cells), summary

    def call(
        self, obs: tf.Tensor, action: tf.Tensor, training: bool = False
    ) -> tuple[tf.Tensor, ...]:
        """Returns logits: [batch, cells, components, classes], then [batch, components, ...] of
        the reward, the ending and the component itself."""
        prediction, summary = self.predict(obs, tf.one_hot(action, self.spec.num_actions), training)
        cells = tf.reshape(
            prediction, (-1, math.prod(self.spec.shape[:-1]), _COMPONENTS, self.codec.width)
        )
        cells += _UNCHANGED * self.is_grid * self._newest(obs)[:, :, None]
        rest = tf.reshape(self.outcome(summary), (-1, _COMPONENTS, len(REWARD_BINS) + 3))
        return cells, rest[..., :-3], rest[..., -3:-1], rest[..., -1]

    def observe(self, obs: tf.Tensor, next_obs: tf.Tensor) -> None:
        if self.is_grid:
            odd = tf.reduce_any(tf.reduce_sum(self._newest(next_obs), axis=1) != 1, axis=0)
            self.plural.assign(tf.maximum(self.plural, tf.cast(odd, tf.float32)))

    def row_losses(
        self,
        obs: tf.Tensor,
        action: tf.Tensor,
        reward: tf.Tensor,
        next_obs: tf.Tensor,
        terminated: tf.Tensor,
    ) -> tf.Tensor:
        """Their sum, and its gradient, are those of the mixture's exact likelihood."""
        cells, reward_logits, end_logits, prior = self(obs, action)
        reward = self.in_units(reward)
        ended = tf.one_hot(tf.cast(terminated, tf.int32), 2)
        each = [
            -tf.reduce_sum(self._log_odds(cells) * self._newest(next_obs)[:, :, None], axis=(1, 3)),
            -tf.reduce_sum(
                tf.nn.log_softmax(reward_logits) * two_hot(reward, REWARD_BINS)[:, None], 2
            ),
            -tf.reduce_sum(tf.nn.log_softmax(end_logits) * ended[:, None], 2),
        ]
        joint = tf.nn.log_softmax(prior) - tf.add_n(each)
        posterior = tf.stop_gradient(tf.nn.softmax(joint))
        others = [tf.reduce_sum(posterior * part, axis=1) for part in each[1:]]
        return tf.stack([-tf.reduce_logsumexp(joint, axis=1) - tf.add_n(others), *others], axis=1)

    def sample(self, obs: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        cells, reward_logits, end_logits, prior = self(obs, action)
        seeds = tf.unstack(tf.random.experimental.stateless_split(seed, 5))
        cause = tf.one_hot(draw(likely(prior, _LEAST_COMPONENT_ODDS), seeds[0]), _COMPONENTS)
        log_odds = self._log_odds(tf.reduce_sum(cells * cause[:, None, :, None], axis=2))
        reward_logits, end_logits = (
            tf.reduce_sum(x * cause[..., None], 1) for x in (reward_logits, end_logits)
        )
        if self.is_grid:
            log_odds = self._with_single_places(log_odds, seeds[1])
        frame, uncertainty = self._draw_classes(log_odds, seeds[2])
        frame = tf.cast(tf.reshape(frame, (-1, *self.spec.frame.shape)), obs.dtype)
        next_obs = tf.concat([frame, obs[..., : -len(self.classes)]], axis=-1)
        reward, ended = (
            self.draw_reward(reward_logits, seeds[3]),
            draw(likely(end_logits), seeds[4]) == 1,
        )
        return next_obs, reward, ended, uncertainty

    def _newest(self, obs: tf.Tensor) -> tf.Tensor:
        """Returns the newest frame, one-hot, as [batch, cells, classes]."""
        planes = self.codec.inputs(obs)[..., : self.codec.width]
        return tf.reshape(planes, (-1, math.prod(self.spec.shape[:-1]), self.codec.width))

    def _by_channel(self, x: tf.Tensor) -> list[tf.Tensor]:
        """Channels that all have the same number of classes go through one operation."""
        if len(set(self.classes)) == 1:
            return [tf.reshape(x, (-1, *x.shape[1:-1], len(self.classes), self.classes[0]))]
        return [channel[..., None, :] for channel in tf.split(x, self.classes, axis=-1)]

    def _log_odds(self, logits: tf.Tensor) -> tf.Tensor:
        each = [tf.nn.log_softmax(group) for group in self._by_channel(logits)]
        return tf.concat(
            [tf.reshape(x, (-1, *x.shape[1:-2], x.shape[-2] * x.shape[-1])) for x in each], -1
        )

    def _with_single_places(self, log_odds: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Draws the cell of each class that has just one, and rules it out everywhere else."""
        place = draw(likely(tf.transpose(log_odds, (0, 2, 1))), seed)
        certain = 1e4 * (2 * tf.one_hot(place, log_odds.shape[1], axis=1) - 1)
        return tf.where(self.plural > 0, log_odds, certain)

    def _draw_classes(self, log_odds: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        groups = [likely(group) for group in self._by_channel(log_odds)]
        seeds = tf.unstack(tf.random.experimental.stateless_split(seed, len(groups)))
        unsure = [tf.reduce_sum(flattened(1 - tf.reduce_max(p, axis=-1)), axis=1) for p in groups]
        return tf.concat([draw(*pair) for pair in zip(groups, seeds, strict=True)], -1), tf.add_n(
            unsure
        )


def _patches(planes: tf.Tensor) -> tf.Tensor:
    """Gives each cell its 3x3 neighbours, and the eight that are two straight steps away."""
    width, height = planes.shape[1:3]
    padded = tf.pad(planes, ((0, 0), (2, 2), (2, 2), (0, 0)))
    steps = [(dx, dy) for dx in range(-2, 3) for dy in range(-2, 3) if {abs(dx), abs(dy)} != {1, 2}]
    return tf.concat(
        [padded[:, 2 + dx : 2 + dx + width, 2 + dy : 2 + dy + height] for dx, dy in steps], -1
    )


def _pooled(cells: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(cells, axis=(1, 2))
