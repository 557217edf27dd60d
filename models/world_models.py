"""The base of all world models, and one model for each kind of observation."""

import math

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from ..config import Config
from ..specs import Spec
from .codecs import CODECS, draw, likely
from .scales import two_hot

# Zero and the powers of two are bins, so the usual rewards are predicted exactly.
_POWERS = 2.0 ** np.arange(-6, 17)
REWARD_BINS = np.concatenate([-_POWERS[::-1], [0], _POWERS]).astype(np.float32)


class WorldModel(layers.Layer):
    """Predicts the next observation, the reward and termination.

    A subclass writes `transition`. This class scores and samples its predictions.
    """

    xla = False
    """Whether to compile with XLA. On a CPU it speeds dense layers up and slows convolutions."""

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(autocast=False)
        self.spec = spec
        self.codec = CODECS[spec.kind](spec)
        self.outcome = keras.Sequential(
            [layers.Dense(max(config.size_model, 64), "relu"), layers.Dense(len(REWARD_BINS) + 2)]
        )

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Maps `inputs.features` and one-hot actions to a prediction and a summary.

        The prediction has the shape of `inputs`, but `self.codec.width` on its last axis.
        Reward and termination are read from the summary, which is [batch, features].
        """
        raise NotImplementedError

    def build(self, obs_shape: tuple[int, ...]) -> None:
        """The layers build themselves in the first call."""

    def call(self, obs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        one_hot = tf.one_hot(action, self.spec.num_actions)
        prediction, summary = self.transition(self.codec.inputs(obs), one_hot)
        logits = self.outcome(summary)
        return prediction, logits[:, :-2], logits[:, -2:]

    def row_losses(
        self,
        obs: tf.Tensor,
        action: tf.Tensor,
        reward: tf.Tensor,
        next_obs: tf.Tensor,
        terminated: tf.Tensor,
    ) -> tf.Tensor:
        """Returns [batch, 3]: the losses of observation, reward and termination."""
        prediction, reward_logits, end_logits = self(obs, action)
        ended = tf.one_hot(tf.cast(terminated, tf.int32), 2)
        losses = (
            self.codec.loss(prediction, obs, next_obs),
            tf.nn.softmax_cross_entropy_with_logits(two_hot(reward, REWARD_BINS), reward_logits),
            tf.nn.softmax_cross_entropy_with_logits(ended, end_logits),
        )
        return tf.stack(losses, axis=1)

    def sample(self, obs: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Draws the fields of an `Outcome`."""
        prediction, reward_logits, end_logits = self(obs, action)
        seeds = tf.unstack(tf.random.experimental.stateless_split(seed, 3))
        next_obs, doubt = self.codec.sample(prediction, obs, seeds[0])
        # A reward between two bins is shared by both, so average around the bin drawn. The
        # mean over all bins would be a little above zero at every step.
        chances = likely(reward_logits)
        near = tf.abs(tf.range(len(REWARD_BINS)) - draw(chances, seeds[1])[:, None]) <= 1
        chances = tf.where(near, chances, 0.0)
        reward = tf.reduce_sum(chances * REWARD_BINS, axis=1) / tf.reduce_sum(chances, axis=1)
        return next_obs, reward, draw(likely(end_logits), seeds[2]) == 1, doubt


class GridModel(WorldModel):
    """Predicts each cell from its 3x3 neighbourhood, the action, and which classes are in view.

    Every rule is shared by all cells, so it holds on levels unlike those it was learned on.
    """

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.neighbourhood = layers.Conv2D(config.size_model, 3, padding="same", use_bias=False)
        self.context = layers.Dense(config.size_model)
        self.mix = layers.Dense(config.size_model, "relu")
        self.classes = layers.Dense(self.codec.width)

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        present = tf.reduce_max(inputs, axis=(1, 2))  # tells, for one, whether a key is held
        context = self.context(tf.concat([action, present], axis=1))[:, None, None]
        cells = self.mix(tf.nn.relu(self.neighbourhood(inputs) + context))
        return self.classes(cells), tf.reduce_max(cells, axis=(1, 2))


class FlatModel(WorldModel):
    """A multilayer perceptron over the whole observation."""

    xla = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        shape = (*spec.shape[:-1], self.codec.width)
        self.flatten = layers.Flatten()
        self.body = keras.Sequential([layers.Dense(config.size_model, "silu") for _ in range(2)])
        self.head = keras.Sequential([layers.Dense(math.prod(shape)), layers.Reshape(shape)])

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        summary = self.body(tf.concat([self.flatten(inputs), action], axis=1))
        return self.head(summary), summary


class PixelModel(WorldModel):
    """A small encoder-decoder with a skip connection, scaled at both levels by the action."""

    _PATCH = 4

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        width, patch = config.size_model, self._PATCH
        self.fine = layers.Conv2D(width, 2 * patch, patch, "same", activation="relu")
        self.coarse = layers.Conv2D(2 * width, 3, 2, "same", activation="relu")
        self.mix = layers.Conv2D(width, 3, padding="same", activation="relu")
        self.gains = [layers.Dense(width, bias_initializer="ones") for _ in range(2)]
        self.scene = layers.Dense(2 * width, "relu")
        self.merge = layers.Conv2D(2 * width, 1, activation="relu")
        # From zero: the untrained model copies the last frame.
        self.patches = layers.Conv2D(patch**2 * self.codec.width, 1, kernel_initializer="zeros")

    def transition(self, inputs: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        fine = self.fine(inputs)
        coarse = self.mix(self.coarse(fine))
        summary = self.scene(tf.concat([tf.reduce_max(coarse, axis=(1, 2)), action], axis=1))
        fine *= self.gains[0](summary)[:, None, None]
        coarse *= self.gains[1](summary)[:, None, None]
        spread = tf.nn.depth_to_space(tf.tile(coarse, (1, 1, 1, 4)), 2)
        spread = spread[:, : fine.shape[1], : fine.shape[2]]
        patches = self.patches(self.merge(tf.concat([fine, spread], axis=-1)))
        change = tf.nn.depth_to_space(patches, self._PATCH)
        return change[:, : inputs.shape[1], : inputs.shape[2]], summary
