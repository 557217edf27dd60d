"""The base of all world models."""

import inspect
import math
from typing import Any

import numpy as np
import tensorflow as tf
from keras import layers

from ...config import Config
from ...errors import UsageError
from ...specs import Array, Spec
from .. import noise
from ..heads.value_bins import two_hot
from ..inputs import action_columns
from ..plugin import Network
from .codecs import Codec, codec_for
from .evidence import POWERS, REWARD_BINS, Evidence
from .sampling import draw, likely


class WorldModel(Network):
    """Predicts p(next observation) p(ending | that) p(reward | both), for a state and an action.

    A subclass writes `transition`. This class scores and samples its predictions.
    """

    takes_context = False
    """Whether `action` may have more columns after the one-hot ones, which tell of the other
    parts of the observation, or of the memory."""
    takes_parts = False
    """Whether it predicts all the parts of an observation by itself."""

    def __init__(self, spec: Spec, config: Config, codec: Codec | None = None) -> None:
        super().__init__(spec, config)
        self.codec = codec or codec_for(spec, config)
        self.evidence = Evidence()
        self.reward_unit = None
        if config.normalize:
            self.reward_unit = self.add_weight((), "ones", trainable=False, name="reward_unit")
        width = max(config.size_model, 64)
        self.outcome = [layers.Dense(width), layers.Dense(len(REWARD_BINS) + 2)]
        self.sequel = layers.Dense(width, use_bias=False, kernel_initializer="zeros")
        self.if_ended = layers.Dense(len(REWARD_BINS), kernel_initializer="zeros")

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Maps `inputs.features` and one-hot actions to a prediction and a summary.

        The prediction has the shape of `inputs`, but `self.codec.width` on its last axis.
        Reward and termination are read from the summary, which is [batch, features], and from the
        next observation. It may also take `training`, which is true in updates.
        """
        raise NotImplementedError

    def call(self, obs: tf.Tensor, action: tf.Tensor, training: bool = False) -> Any:
        """Returns the prediction and the summary."""
        prediction, summary = self.predict(obs, action_columns(self.spec, action), training)
        if not self.if_ended.built:
            self._consequences(summary, self.codec.change(obs, obs))
        return prediction, summary

    def predict(self, obs: tf.Tensor, action: tf.Tensor, training: bool) -> tuple[Any, tf.Tensor]:
        """Calls `transition` on stored observations."""
        asks = "training" in inspect.signature(self.transition).parameters
        return self.transition(
            self.codec.inputs(obs), action, **{"training": training} if asks else {}
        )

    def observe(self, obs: tf.Tensor, next_obs: tf.Tensor) -> None:
        """Updates any running statistics with a real batch, before the model trains on it."""
        self.codec.observe(obs, next_obs)

    def row_losses(
        self,
        obs: tf.Tensor,
        action: tf.Tensor,
        reward: tf.Tensor,
        next_obs: tf.Tensor,
        terminated: tf.Tensor,
    ) -> tf.Tensor:
        """Returns [batch, 3]: the losses of observation, reward and termination."""
        prediction, summary = self(obs, action)
        others = self.outcome_losses(summary, self.codec.change(obs, next_obs), reward, terminated)
        return tf.stack([self.codec.loss(prediction, obs, next_obs), *others], axis=1)

    def log_prob(
        self, obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor, terminated: tf.Tensor
    ) -> tf.Tensor:
        """Returns the [batch] log-likelihoods of the next observations with their endings."""
        if type(self).sample is not WorldModel.sample:
            raise UsageError(f"{type(self).__name__} has its own `sample`, and no `log_prob`")
        prediction, summary = self(obs, action)
        ending = self.ending_log_prob(summary, self.codec.change(obs, next_obs), terminated)
        return self.codec.log_prob(prediction, obs, next_obs) + ending

    def sample(self, obs: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Draws the fields of an `Outcome`."""
        prediction, summary = self(obs, action)
        first, second = noise.split(seed, 2)
        next_obs, uncertainty = self.codec.sample(prediction, obs, first, self.evidence.least_odds)
        reward, ended = self.draw_outcome(summary, self.codec.change(obs, next_obs), second)
        return next_obs, reward, ended, uncertainty

    def outcome_losses(
        self, summary: tf.Tensor, change: tf.Tensor, reward: tf.Tensor, terminated: tf.Tensor
    ) -> list[tf.Tensor]:
        """Returns the [batch] losses of the reward and of the ending."""
        end_logits, reward_logits, if_ended = self._consequences(summary, change)
        ended = tf.one_hot(tf.cast(terminated, tf.int32), 2)
        pairs = (
            (two_hot(reward / self.unit, REWARD_BINS), reward_logits + ended[:, 1:] * if_ended),
            (ended, end_logits),
        )
        return [-tf.reduce_sum(truth * tf.nn.log_softmax(x), axis=1) for truth, x in pairs]

    def ending_log_prob(
        self, summary: tf.Tensor, change: tf.Tensor, terminated: tf.Tensor
    ) -> tf.Tensor:
        log_odds = tf.nn.log_softmax(self._consequences(summary, change)[0])
        return tf.where(terminated, log_odds[:, 1], log_odds[:, 0])

    def draw_outcome(
        self, summary: tf.Tensor, change: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns [batch] rewards and terminations."""
        end_logits, reward_logits, if_ended = self._consequences(summary, change)
        first, second = noise.split(seed, 2)
        ended = draw(likely(end_logits, self.evidence.least_odds), first) == 1
        reward_logits += tf.where(ended[:, None], if_ended, 0.0)
        return self.unit * self.evidence.draw_reward(reward_logits, second), ended

    @property
    def unit(self) -> Any:
        """The reward that counts as 1 in the bins."""
        return 1.0 if self.reward_unit is None else self.reward_unit.value

    def note_evidence(self, steps: int, rewards: Array) -> None:
        """Takes the count of real steps, and the rewards in replay."""
        self.evidence.note(steps, rewards / float(self.unit))

    def set_reward_unit(self, unit: float) -> None:
        """Moves the bins' logits with it, so that the predicted rewards stay.

        They stay exactly if the unit changes by a power of two.
        """
        assert self.reward_unit is not None
        shift = round(math.log2(unit / float(self.unit)))
        above = 1 + np.clip(np.arange(len(POWERS)) + shift, 0, len(POWERS) - 1)
        order = len(POWERS) + np.r_[-above[::-1], 0, above]
        for weight in (*self.outcome[-1].weights, *self.if_ended.weights):
            values = weight.numpy()
            values[..., : len(order)] = values[..., order]
            weight.assign(values)
        self.reward_unit.assign(unit)

    def _consequences(self, summary: tf.Tensor, change: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Returns the logits of the ending and of the reward, and what an ending adds to those."""
        hidden = tf.nn.relu(self.outcome[0](summary) + self.sequel(change))
        logits = self.outcome[1](hidden)
        return logits[:, -2:], logits[:, :-2], self.if_ended(hidden)
