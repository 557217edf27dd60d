"""Model-based value expansion (Feinberg et al., 2018): the target looks ahead through the model.

dyna-dqn --game CartPole-v1 --method dyna_dqn.examples.value_expansion:ValueExpansion
"""

from dataclasses import dataclass

import tensorflow as tf

from dyna_dqn.agents.dyna import Dyna
from dyna_dqn.api import setting
from dyna_dqn.specs import Batch, Transitions


class ValueExpansion(Dyna):
    @dataclass(frozen=True)
    class Settings:
        expansion: int = setting(2, "greedy steps of the model in a target", least=0, off=0)

    def setup(self) -> None:
        self.expands = tf.Variable(False, trainable=False)  # the compiled target reads it

    def observe(self, transitions: Transitions) -> None:
        super().observe(transitions)
        self.expands.assign(self.model_ready)

    def td_target(self, batch: Batch) -> tf.Tensor:
        obs, reward, discount = batch.next_obs, batch.reward, batch.discount
        for _ in range(self.config.expansion):
            outcome = self.model_step(obs, tf.argmax(self.online.q_values(obs), axis=1))
            obs, reward = outcome.next_obs, reward + discount * outcome.reward
            discount = tf.where(outcome.terminated, 0.0, discount * self.config.gamma)
        longer = batch._replace(reward=reward, discount=discount, next_obs=obs)
        return tf.where(self.expands, super().td_target(longer), super().td_target(batch))
