"""Double DQN with prioritized replay: the model-free agent, and the base of Dyna."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np
import tensorflow as tf

from ..errors import NonFiniteError, RunError
from ..models.compiled import Batched
from ..replay.buffer import Replay
from ..specs import Array, Batch, Transitions
from .agent import Agent
from .exploration import Persistence
from .losses import action_gap, double_q_target, pick
from .novelty import Detours, Novelty
from .q_update import QUpdate
from .reward_scale import revised_unit


class DQN(Agent):
    hook_settings: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "choose_actions": ("novelty", "persistence"),
        "td_target": ("return_min", "return_max"),
        "loss": ("huber_delta", "huber_final"),
    }

    # Acting.

    def q_values(self, obs: Array) -> Array:
        """Returns the policy's [batch, actions] values, for stored observations."""
        self.beat()
        return self._q_values(obs)[0]

    def greedy_actions(self, obs: Array) -> Array:
        """Returns the actions that an evaluation scores."""
        if np.isnan(values := self.q_values(obs)).any():  # argmax would take NaN for the best
            raise NonFiniteError("q_values gave NaN")
        actions: Array = values.argmax(axis=1)
        return actions

    def choose_actions(self, obs: Array, epsilon: float) -> Array:
        """Returns the [batch] actions that a real explorer takes: epsilon-greedy ones."""
        config, actions = self.config, self.spec.random_actions(obs, self.rng)
        chance = self.rng.random(len(obs))
        if config.novelty:
            chance[self._detours.under_way(obs)] *= epsilon
        if (greedy := chance >= epsilon).any():
            actions[greedy] = self._exploit(obs[greedy])
        if (novel := chance < epsilon * config.novelty).any():
            actions[novel] = self._most_novel(obs[novel])
        self._guide(obs, actions, chance, epsilon)
        if config.persistence > 1:
            actions = self._persistence.extend(obs, actions, ~greedy, self.rng)
        if config.novelty:
            self._novelty.remember(obs, actions)
            self._detours.remember(obs, actions)
        return actions

    def end_episodes(self, envs: Array) -> None:
        """Says which of an explorer's environments start afresh at their next step."""
        if self.config.persistence > 1:
            self._persistence.stop(envs)

    def _exploit(self, obs: Array) -> Array:
        return self.greedy_actions(obs)

    def _most_novel(self, obs: Array) -> Array:
        return self._novelty.least_tried(obs, self.rng)

    def _guide(self, obs: Array, actions: Array, chance: Array, epsilon: float) -> None:
        """Lets a model choose some of the exploring actions, those with `chance` below epsilon."""

    # Learning.

    def count_steps(self, steps: int, episodes: int) -> None:
        """Counts steps of any real environment. They earn updates, and move the schedules on."""
        before = self.schedules.progress
        self.counters.real_steps += steps
        self.counters.episodes += episodes
        self.progress = self.schedules.progress
        self.schedules.lower_epsilon(before)
        self.limiter.earn_updates(steps)

    def observe(self, transitions: Transitions) -> None:
        """Takes in a chunk of real transitions."""
        self.checked_actions("observe", transitions.action, transitions.obs)
        self._check_bounds(transitions.reward[transitions.terminated])
        self.schedules.note_rewards(transitions, are_first=not len(self.replay))
        self.replay.add(transitions, self._regrets(transitions))
        self.online.observe(transitions)
        if self.config.normalize:
            unit = self.reward_unit
            if (revised := revised_unit(unit, transitions.reward, self.counters)) != unit:
                self.set_reward_unit(revised)

    def _regrets(self, steps: Transitions) -> Array | None:
        """Returns how far each step's action is behind the best, in the unit of priorities."""
        if self.schedules.n_step == 1 or not steps.size:  # nothing would read them
            return None
        q = self.q_values(steps.obs)
        return np.asarray((q.max(axis=1) - q[range(steps.size), steps.action]) / self.reward_unit)

    @property
    def reward_unit(self) -> float:
        """The reward that counts as 1 inside the networks. Hooks see the game's own rewards."""
        return 1.0 if self.online.reward_unit is None else float(self.online.reward_unit.numpy())

    def set_reward_unit(self, unit: float) -> None:
        for learner in (self.online, self.target, self.policy, self.model_trainer):
            if learner is not None:
                learner.set_reward_unit(unit)

    def learn(self) -> bool:
        """Makes the next updates that are owed, and says whether there were any."""
        if not (len(self.replay) and self.limiter.spend_updates(self.config.updates_per_call)):
            return False
        with self.metrics.timing("Time/learner_q"):
            self.update_q()
        return True

    def batch_sources(self) -> list[tuple[Replay, int, float]]:
        """Returns each buffer, its places in a batch, and the share kept for rewarded steps."""
        return [(self.replay, self.config.size_batch, self.config.rewarded_share)]

    def update_q(self) -> None:
        """Draws batches, trains Q on them, and makes the TD errors the new priorities."""
        config, count = self.config, self.config.updates_per_call
        beta, n_step = self.schedules.beta, self.schedules.n_step
        drawn = [
            (buffer, *buffer.sample(count * size, beta, config.gamma, n_step, rewarded))
            for buffer, size, rewarded in self.batch_sources()
            if size
        ]
        batches = _side_by_side([batch for _, batch, _ in drawn], count)
        lr, done = config.lr * self.schedules.lr_factor, self.counters.updates
        if config.huber_delta:
            self.online.huber_delta.assign(self.schedules.huber_delta)
        errors, regrets, logged = self.q_update(batches, lr, done, self.schedules.unfinished)
        found = np.stack([errors, regrets]) / self.reward_unit
        for buffer, _, indexes in drawn:
            own, found = np.split(found, [len(indexes) // count], axis=2)
            buffer.update_priorities(indexes, own[0].ravel())
            buffer.update_regrets(indexes, own[1].ravel())
        self.counters.updates += count
        self.metrics.means(logged.items())

    def td_target(self, batch: Batch) -> tf.Tensor:
        """Returns the [batch] values that Q(obs, action) is moved towards."""
        next_online, next_target = (n.q_values(batch.next_obs) for n in (self.online, self.target))
        target = double_q_target(batch.reward, batch.discount, next_online, next_target)
        low, high = self.config.return_min, self.config.return_max
        return tf.clip_by_value(
            target, -math.inf if low is None else low, math.inf if high is None else high
        )

    def loss(self, batch: Batch, target: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the number to minimise, and the [batch] TD errors."""
        outputs = self.online(batch.obs, training=True)
        q = tf.stop_gradient(self.online.narrowed(self.online.values(outputs), batch.obs))
        gap = self.online.gap
        widened = target - gap / (1 - gap) * action_gap(q, batch.action)
        losses = self.online.loss(pick(outputs, batch.action), widened)
        self.log("Q/mean", pick(q, batch.action))
        return tf.reduce_mean(batch.weight * losses), target - pick(q, batch.action)

    def status(self) -> dict[str, float]:
        """Returns the values that go into each line of metrics as they stand."""
        return {
            "Other/episodes": self.counters.episodes,
            "Other/updates": self.counters.updates,
            "Schedule/epsilon": self.counters.epsilon,
            "Schedule/lr": self.config.lr * self.schedules.lr_factor,
            "Schedule/priority_beta": self.schedules.beta,
            "Buffer/real": len(self.replay),
        }

    @cached_property
    def q_update(self) -> QUpdate:
        networks = self.online, self.target, self.policy
        return QUpdate(self.config, networks, self.trainable_variables(), self.td_target, self.loss)

    @cached_property
    def _novelty(self) -> Novelty:
        return Novelty(self.spec, self.policy.encoder.focus)

    @cached_property
    def _detours(self) -> Detours:
        return Detours(self.config.envs_per_explorer)

    @cached_property
    def _persistence(self) -> Persistence:
        return Persistence(self.spec, self.config.envs_per_explorer, self.config.persistence)

    @cached_property
    def _q_values(self) -> Batched:
        return Batched(lambda obs: [self.policy.q_values(obs)], xla=self.policy.xla)

    def _check_bounds(self, returns: Array) -> None:
        """A last reward is a whole return. Clipping those away would be a silent failure."""
        low, high = self.config.return_min, self.config.return_max
        for value in returns.tolist():
            if (low is not None and value < low - 1e-4) or (
                high is not None and value > high + 1e-4
            ):
                raise RunError(
                    f"an episode ended with a reward of {value:g}, outside return_min ({low}) to "
                    f"return_max ({high}): widen them, or set them to none"
                )


def _side_by_side(batches: list[Batch], count: int) -> Batch:
    """Deals each batch out over [count, batch, ...], so that every update has some of each."""
    return Batch(
        *(
            np.concatenate([part.reshape(count, -1, *part.shape[1:]) for part in parts], axis=1)
            for parts in zip(*batches, strict=True)
        )
    )
