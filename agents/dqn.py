"""DQN (Mnih et al., 2015): the model-free agent, and the base of Dyna.

For each chunk of real steps:

1. `choose_actions`  explorers act
2. `observe`         what they met enters replay
3. `learn`           Q moves towards `td_target` on batches from replay, by `loss`

`parts.py` lists each departure from the textbook.
"""

from functools import cached_property

import numpy as np
import tensorflow as tf

from ..errors import NonFiniteError
from ..models.heads import action_gap
from ..specs import Array, Batch, Transitions
from .agent import Agent
from .exploration import waiting, ways
from .exploration.epsilon_greedy import Choice, Way
from .losses import pick, regret
from .targets import agreement, clipping, double_q
from .targets.conservative import Conservatism
from .training import normalization
from .training.batches import Batches, Source
from .training.q_update import QUpdate


class DQN(Agent):
    # 1. Act.

    def greedy_actions(self, obs: Array) -> Array:
        """Returns the actions that an evaluation scores."""
        if np.isnan(values := self.q_values(obs)).any():  # argmax would take NaN for the best
            raise NonFiniteError("q_values gave NaN")
        return np.asarray(values.argmax(axis=1))

    def choose_actions(self, obs: Array, epsilon: float) -> Array:
        """Returns the [batch] actions that a real explorer takes: epsilon-greedy ones."""
        model = self.dynamics if self.model_ready else None
        choice = Choice(self.spec, obs, epsilon, model, self.rng)
        return choice.made(self.ways_to_explore, self.greedy_actions)

    def end_episodes(self, envs: Array) -> None:
        """Says which of an explorer's environments start afresh at their next step."""
        for way in self.ways_to_explore:
            way.end_episodes(envs)

    @cached_property
    def ways_to_explore(self) -> list[Way]:
        return list(ways.of(self.config, self.spec, self.q_values, self.policy.encoder.focus))

    # 2. Observe.

    def observe(self, transitions: Transitions) -> None:
        """Takes in a chunk of real transitions."""
        self.checked_actions("observe", transitions.action, transitions.obs)
        clipping.check(transitions.reward[transitions.terminated], self.config)
        waiting.note_rewards(self.counters, transitions, are_first=not len(self.replay))
        self.add_to_buffer(self.replay, transitions)
        self.show_networks(transitions)
        if self.config.normalize:
            unit = normalization.revised_unit(self.reward_unit, transitions.reward, self.counters)
            self.set_reward_unit(unit)

    # 3. Learn.

    def learn(self) -> bool:
        """Makes the next updates that are owed, and says whether there were any."""
        count = self.config.updates_per_call
        if not (len(self.replay) and self.limiter.spend_updates(count)):
            return False
        with self.metrics.timing("Time/learner_q"):
            sources = self.batch_sources()
            batches = Batches(sources, count, self.config.gamma, self.schedules)
            if self.config.conservative:
                weight = agreement.weight(self.config, self.counters.agreement)
                self.conservatism.weigh(weight * self.schedules.caution, sources[0].places)
            errors, regrets, logged = self.q_update(
                batches.rows, *self.schedules.pace, batches.histories
            )
            batches.revise(errors / self.reward_unit, regrets / self.reward_unit)
            if self.config.conservative and self.schedules.is_offline:
                self._note_agreement(batches.rows.obs, regrets, sources[0].places)
        self.counters.updates += count
        self.metrics.means(logged.items())
        return True

    def _note_agreement(self, obs: Array, regrets: Array, real: int) -> None:
        legal = self.spec.legal_actions(obs[:, :real].reshape(-1, *obs.shape[2:]))
        found = agreement.revised(self.counters.agreement, regrets[:, :real].ravel(), legal)
        self.counters.agreement = found
        self.metrics.mean("Q/agreement", found)

    def batch_sources(self) -> list[Source]:
        return [Source(self.replay, self.config.size_batch)]

    def td_target(self, batch: Batch) -> tf.Tensor:
        """Returns the [batch] values that Q(obs, action) is moved towards."""
        next_q = self.target.q_values(batch.next_obs)
        if self.config.double_q:
            value = double_q.value(self.online.q_values(batch.next_obs), next_q)
        else:
            value = tf.reduce_max(next_q, axis=1)
        return clipping.clipped(batch.reward + batch.discount * value, self.config)

    def loss(self, batch: Batch, target: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the number to minimise, and the [batch] TD errors."""
        outputs = self.online(batch.obs, training=True)
        values = self.online.values(outputs)
        q = tf.stop_gradient(self.online.narrowed(values, batch.obs))
        widened = action_gap.widened(target, regret(q, batch.action), self.online.gap)
        losses = self.online.loss(pick(outputs, batch.action), widened)
        if self.config.conservative:
            legal = self.online.masked(self.online.in_reward_units(values), batch.obs)
            losses += self.conservatism.losses(legal, batch.action)
        self.log("Q/mean", pick(q, batch.action))
        return tf.reduce_mean(batch.weight * losses), target - pick(q, batch.action)

    @cached_property
    def conservatism(self) -> Conservatism:
        with tf.init_scope():
            return Conservatism(self.config.size_batch)

    @cached_property
    def q_update(self) -> QUpdate:
        networks, trainable = (self.online, self.target, self.policy), self.trainable_variables()
        return QUpdate(
            self.config, networks, trainable, self.td_target, self.loss, self.memory_cell
        )
