"""Lets any world model read a memory."""

import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import Spec
from ..inputs import apart, standardised
from ..plugin import Network
from .base import WorldModel

_READINGS = 32
_GAIN = 0.3  # at full size, a memory's many entries drown the action's one


class InformedModel(WorldModel):
    """Takes states, and draws observations. The memory reaches the model as columns of `action`.

    So does the action's own reading of it. Without that, a reward that depends on both, such as
    for naming an earlier card, gives neither a gradient at first.
    """

    def __init__(self, spec: Spec, config: Config, inner: WorldModel) -> None:
        Network.__init__(self, spec, config)  # the inner model has the heads
        self.inner, self.xla = inner, inner.xla
        self.readings = layers.Dense(spec.num_actions * _READINGS, use_bias=False)

    def call(self, obs: tf.Tensor, action: tf.Tensor) -> object:  # type: ignore[override]
        return self.inner(*self._told(obs, action))

    def observe(self, obs: tf.Tensor, next_obs: tf.Tensor) -> None:
        self.inner.observe(apart(self.spec, obs)[0], apart(self.spec, next_obs)[0])

    def row_losses(
        self,
        obs: tf.Tensor,
        action: tf.Tensor,
        reward: tf.Tensor,
        next_obs: tf.Tensor,
        terminated: tf.Tensor,
    ) -> tf.Tensor:
        following = apart(self.spec, next_obs)[0]
        return self.inner.row_losses(*self._told(obs, action), reward, following, terminated)

    def log_prob(
        self, obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor, terminated: tf.Tensor
    ) -> tf.Tensor:
        following = apart(self.spec, next_obs)[0]
        return self.inner.log_prob(*self._told(obs, action), following, terminated)

    def sample(self, obs: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return self.inner.sample(*self._told(obs, action), seed)

    def _told(self, states: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        obs, memory = apart(self.spec, states)
        taken, memory = tf.one_hot(action, self.spec.num_actions), _GAIN * standardised(memory)
        each = tf.reshape(self.readings(memory), (-1, self.spec.num_actions, _READINGS))
        return obs, tf.concat([taken, memory, tf.reduce_sum(each * taken[..., None], axis=1)], 1)
