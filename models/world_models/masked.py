"""Adds the mask of legal actions to what any world model predicts."""

import keras
import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import Spec
from .. import noise
from ..inputs import action_columns, join, split
from ..plugin import Network
from .base import WorldModel
from .sampling import draw, likely

_WIDTH = 128


class MaskedModel(WorldModel):
    """The next mask is read off the next observation, so that the two always belong together."""

    def __init__(self, spec: Spec, config: Config, inner: WorldModel) -> None:
        Network.__init__(self, spec, config)  # the inner model has the heads
        self.inner, self.xla = inner, inner.xla
        hidden = [layers.Dense(_WIDTH, "relu") for _ in range(2)]
        self.legality = keras.Sequential([*hidden, layers.Dense(spec.num_actions)])

    def call(self, obs: tf.Tensor, action: tf.Tensor) -> object:  # type: ignore[override]
        seen, mask = split(self.spec, obs)
        return self.inner(seen, action), self._logits(mask, action, seen)

    def observe(self, obs: tf.Tensor, next_obs: tf.Tensor) -> None:
        self.inner.observe(split(self.spec, obs)[0], split(self.spec, next_obs)[0])

    def row_losses(
        self,
        obs: tf.Tensor,
        action: tf.Tensor,
        reward: tf.Tensor,
        next_obs: tf.Tensor,
        terminated: tf.Tensor,
    ) -> tf.Tensor:
        (seen, mask), (following, next_mask) = split(self.spec, obs), split(self.spec, next_obs)
        logits = self._logits(mask, action, following)
        own = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(next_mask, tf.float32), logits)
        losses = self.inner.row_losses(seen, action, reward, following, terminated)
        return losses + tf.reduce_sum(own, axis=1, keepdims=True) * [1.0, 0.0, 0.0]

    def log_prob(
        self, obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor, terminated: tf.Tensor
    ) -> tf.Tensor:
        """The next mask is not scored."""
        seen, following = split(self.spec, obs)[0], split(self.spec, next_obs)[0]
        return self.inner.log_prob(seen, action, following, terminated)

    def sample(self, obs: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        seen, mask = split(self.spec, obs)
        theirs, ours = noise.split(seed, 2)
        following, *rest = self.inner.sample(seen, action, theirs)
        following = tf.cast(following, seen.dtype)
        logits = self._logits(mask, action, following)
        logits = tf.stack([tf.zeros_like(logits), logits], axis=-1)
        next_mask = draw(likely(logits, self.inner.evidence.least_odds), ours)
        return join([following, next_mask]), *rest

    def _logits(self, mask: tf.Tensor, action: tf.Tensor, following: tf.Tensor) -> tf.Tensor:
        """The last mask and action tell of anything that the observation hides."""
        before = tf.cast(mask, tf.float32), action_columns(self.spec, action)
        return self.legality(tf.concat([self.inner.codec.digest(following), *before], axis=1))
