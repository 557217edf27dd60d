"""Dyna (Sutton, 1990): DQN that also learns from transitions that a model imagines.

For each chunk of real steps:

1. `observe`           the model is tested on the chunk, which then enters replay
2. `rollout_starts`    observations are drawn from replay
3. `imagine`           the model is rolled forward from them, until `stop_rollouts`
4. `observe_imagined`  what it made enters a second buffer
5. `learn`             the model trains on real transitions, and Q on both kinds
"""

import numpy as np
import tensorflow as tf

from ..errors import UsageError
from ..models.dynamics import LearnedDynamics
from ..specs import Array, Outcome, Transitions
from .agent import checked
from .dqn import DQN
from .exploration.epsilon_greedy import epsilon_greedy
from .imagination import pessimism
from .imagination.model_user import ModelUser
from .imagination.rollouts import Rollouts
from .targets import agreement
from .training.batches import Source


class Dyna(ModelUser, DQN):
    # 1. Observe.

    def observe(self, transitions: Transitions) -> None:
        """Tests the model on some of the fresh transitions, and only then lets it train on them."""
        if not self.reads_logged:
            self.test_model(transitions)
        super().observe(transitions)
        if self.model_learning:
            self.model_learning.note_evidence()

    # 2. Choose where to imagine.

    def rollout_starts(self, count: int) -> Array:
        """Returns `count` observations for rollouts to start from. The learning half calls it."""
        obs, share = self.replay.sample_uniform(count).obs, self.config.rearranged_starts
        return self.rearranger(obs, share, self.rng) if share and self.model_learning else obs

    # 3. Imagine.

    def imagine(self, starts: Array, horizon: int, epsilon: float) -> Rollouts:
        """Rolls every start forward until it terminates, is stopped or reaches the horizon."""
        assert self.dynamics
        rollouts, obs = Rollouts(self.spec, len(starts)), starts
        ahead = self.rolled_ahead(starts, horizon, epsilon, self.rng)
        for depth in range(horizon):
            if ahead:
                action, outcome = ahead.at(depth, rollouts.going)
            else:
                action = self.rollout_actions(obs, epsilon)
                action = self.checked_actions("rollout_actions", action, obs)
                outcome = self.dynamics.step(obs, action, self.rng)
            self.log("Dyna/uncertainty", outcome.uncertainty)
            stop = self.stop_rollouts(obs, action, outcome, depth)
            stop = checked("stop_rollouts", stop, action.shape, bool)
            if self.halting_reward is not None:
                outcome = pessimism.halted(obs, outcome, stop, self.halting_reward)
                self.log("Dyna/halted_share", stop)
                stop = np.zeros_like(stop)
            obs = rollouts.extend(obs, action, outcome, stop, last=depth == horizon - 1)
            if not len(obs):
                break
        return rollouts

    def rollout_actions(self, obs: Array, epsilon: float) -> Array:
        """Returns the [batch] actions that rollouts take."""
        return epsilon_greedy(self.spec, obs, self.greedy_actions(obs), epsilon, self.rng)

    def stop_rollouts(self, obs: Array, action: Array, outcome: Outcome, depth: int) -> Array:
        """Returns [batch] booleans: where to drop this imagined step, and end its rollout."""
        return ~(outcome.uncertainty <= self.uncertainty_limit)

    # 4. Keep what was imagined.

    def observe_imagined(self, transitions: Transitions, dropped: int) -> None:
        self.checked_actions("observe_imagined", transitions.action, transitions.obs)
        made = transitions.size + dropped
        if not self.reliance:  # what it imagined before may be as wrong, as after a change
            self.imagined_replay.clear()
            transitions = transitions.take(slice(0))
        self.add_to_buffer(self.imagined_replay, transitions)
        self.limiter.spend_imagination(made)
        self.counters.imagined_steps += made
        self.counters.dropped_steps += made - transitions.size
        self.metrics.mean("Dyna/dropped_share", 1 - transitions.size / made, made)

    # 5. Learn.

    def learn(self) -> bool:
        return bool(self.model_learning and self.model_learning.learn()) or super().learn()

    def model_step(self, obs: tf.Tensor, action: tf.Tensor) -> Outcome:
        """Returns one sample of the learned model as tensors, for `td_target` and `loss`."""
        if not isinstance(self.dynamics, LearnedDynamics):
            raise UsageError("model_step needs a learned model, and learn_dyna_model is 0")
        # A compiled update draws from `rng` only once, so the count of updates varies the seed.
        seed = [
            tf.cast(self.q_update.optimizer.iterations, tf.int32),
            int(self.rng.integers(2**30)),
        ]
        return self.dynamics.sample(obs, action, tf.stack(seed))

    def batch_sources(self) -> list[Source]:
        config, usable = self.config, bool(len(self.imagined_replay))
        share = config.imagined_share * self.reliance * self.schedules.unfinished * usable
        share *= agreement.need_of_a_model(config, self.counters.agreement, self.schedules.caution)
        imagined = round(config.size_batch * share)
        self.counters.imagined_used += imagined * config.updates_per_call
        self.metrics.mean("Dyna/imagined_share", imagined / config.size_batch)
        real = Source(self.replay, config.size_batch - imagined)
        return [real, Source(self.imagined_replay, imagined)]
