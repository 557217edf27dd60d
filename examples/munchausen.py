"""Munchausen DQN (Vieillard et al., 2020): the policy's own log-probability joins the reward.

dyna-dqn --game CartPole-v1 --method dyna_dqn.examples.munchausen:Munchausen --tau 0.1
"""

from dataclasses import dataclass

import tensorflow as tf

from dyna_dqn.agents.dqn import DQN
from dyna_dqn.agents.losses import pick
from dyna_dqn.api import setting
from dyna_dqn.specs import Batch


class Munchausen(DQN):
    """Subclass `Dyna` in place of `DQN`, and imagined transitions get the same target."""

    @dataclass(frozen=True)
    class Settings:
        tau: float = setting(0.03, "the temperature of the softmax policy", above=0)
        alpha: float = setting(0.9, "the weight of the log-policy bonus", least=0, most=1)

    def td_target(self, batch: Batch) -> tf.Tensor:
        tau = self.config.tau
        log_policy = tf.nn.log_softmax(self.target.q_values(batch.obs) / tau)
        bonus = self.config.alpha * tf.maximum(tau * pick(log_policy, batch.action), -1.0)
        soft_value = tau * tf.reduce_logsumexp(self.target.q_values(batch.next_obs) / tau, axis=1)
        self.log("Munchausen/bonus", bonus)
        return batch.reward + bonus + batch.discount * soft_value
