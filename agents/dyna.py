"""Dyna (Sutton, 1990): DQN that also learns from transitions that a model imagines.

For each chunk of real steps:

1. `choose_actions`    explorers act, some of the time towards what the model finds novel
2. `observe`           the model is tested on the chunk, which then enters replay
3. `rollout_starts`    observations are drawn from replay, and some grids are rearranged
4. `imagine`           the model is rolled forward from them, until `stop_rollouts`
5. `observe_imagined`  what it made enters a second buffer
6. `learn`             the model trains on real transitions, and Q on both kinds
"""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..replay.buffer import Replay
from ..specs import Array, Outcome, Transitions
from .agent import Parts, checked
from .dqn import DQN
from .exploration import Curiosity, epsilon_greedy
from .novelty import MOST_ACTIONS_ASKED
from .planning import plan
from .rearranging import Rearranger
from .rollouts import Rollouts
from .trust import Trust

_TESTED, _TESTED_IMAGES = 1 / 2, 1 / 16  # the shares of real steps on which a model is tested


class Dyna(DQN):
    imagines = True
    hook_settings: ClassVar[Mapping[str, tuple[str, ...]]] = {
        **DQN.hook_settings,
        "choose_actions": (*DQN.hook_settings["choose_actions"], "curiosity", "plan_explore"),
        "rollout_starts": ("rearranged_starts",),
        "stop_rollouts": ("uncertainty_limit",),
    }

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self.model_ready = not self.config.learn_dyna_model or not self.config.model_warmup
        self.trust = Trust()
        self.uncertainty_limit = np.inf
        """The setting of that name, or else a limit that follows the model's usual uncertainty."""
        self.latest_prediction: tuple[Transitions, Outcome] | None = None

    # 1. Act.

    def _exploit(self, obs: Array) -> Array:
        return self.plan(obs, self.config.plan_budget * self.config.plan_explore * self.model_ready)

    def _most_novel(self, obs: Array) -> Array:
        if self.model_ready and self.dynamics and self.spec.num_actions <= MOST_ACTIONS_ASKED:
            return self._novelty.least_visited(self.dynamics, obs, self.rng)
        return super()._most_novel(obs)

    def _guide(self, obs: Array, actions: Array, chance: Array, epsilon: float) -> None:
        """Of the exploring actions in `choose_actions`, the model picks a share for novelty."""
        if self.config.curiosity and self.model_ready and self.dynamics:
            self._curiosity.remember(obs)
            if (curious := chance < epsilon * self.config.curiosity).any():
                actions[curious] = self._curiosity.choose(self.dynamics, obs[curious], self.rng)

    def plan(self, obs: Array, budget: int, rng: np.random.Generator | None = None) -> Array:
        """Searches the model with `budget` expansions for each observation; 0 is greedy."""
        if not (budget and self.dynamics):
            return self.greedy_actions(obs)
        rng, gamma = rng or self.rng, self.config.gamma
        return plan(
            self.spec, self.dynamics, self.q_values, obs, budget=budget, gamma=gamma, rng=rng
        )

    # 2. Observe.

    def observe(self, transitions: Transitions) -> None:
        """Tests the model on some of the fresh transitions, and only then lets it train on them."""
        if self.model_trainer:
            with self.metrics.timing("Time/learner_model"):
                self.trust.note_rewards(transitions.reward)
                share = _TESTED_IMAGES if self.spec.main.kind == "pixels" else _TESTED
                self._test_model(transitions.take(slice(int(transitions.size * (1 - share)), None)))
            effort = self.trust.effort(self.schedules.settling) if self.model_ready else 1.0
            self.limiter.earn_model_updates(transitions.size, effort)
        if self.model_ready and self.schedules.unfinished:
            self.limiter.earn_imagination(transitions.size)
        super().observe(transitions)
        if self.model_trainer:
            self.model_trainer.note_evidence(self.counters.real_steps, self.replay.rewards)

    # 3. Choose where to imagine.

    def rollout_starts(self, count: int) -> Array:
        """Returns `count` observations for rollouts to start from. The learning half calls it."""
        obs, share = self.replay.sample_uniform(count).obs, self.config.rearranged_starts
        return self._rearranger(obs, share, self.rng) if share and self.model_trainer else obs

    @property
    def horizon(self) -> int:
        """The steps that a rollout may take: fewer while the model is poor."""
        return self.trust.horizon(self.config) if self.model_trainer else self.config.horizon

    # 4. Imagine.

    def imagine(self, starts: Array, horizon: int, epsilon: float) -> Rollouts:
        """Rolls every start forward until it terminates, is stopped or reaches the horizon."""
        assert self.dynamics
        rollouts, obs = Rollouts(self.spec), starts
        for depth in range(horizon):
            action = self.rollout_actions(obs, epsilon)
            action = self.checked_actions("rollout_actions", action, obs)
            outcome = self.dynamics.step(obs, action, self.rng)
            self.log("Dyna/uncertainty", outcome.uncertainty)
            stop = self.stop_rollouts(obs, action, outcome, depth)
            stop = checked("stop_rollouts", stop, action.shape, bool)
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

    # 5. Keep what was imagined.

    def observe_imagined(self, transitions: Transitions, dropped: int) -> None:
        self.checked_actions("observe_imagined", transitions.action, transitions.obs)
        made = transitions.size + dropped
        if not self.reliance:
            transitions = transitions.take(slice(0))
        self.imagined_replay.add(transitions, self._regrets(transitions))
        self.limiter.spend_imagination(made)
        self.counters.imagined_steps += made
        self.counters.dropped_steps += made - transitions.size
        self.metrics.mean("Dyna/dropped_share", 1 - transitions.size / made, made)

    # 6. Learn.

    def learn(self) -> bool:
        if not (len(self.replay) and self.limiter.spend_model_updates(self._model_updates)):
            return super().learn()
        with self.metrics.timing("Time/learner_model"):
            self.update_model()
        return True

    def update_model(self) -> None:
        assert self.model_trainer
        config, count = self.config, self._model_updates
        size, lr = count * config.size_batch_model, config.lr_model * self.schedules.lr_factor
        batch, weight, indexes = self.replay.sample_for_model(
            size, config.prioritized_model, config.rewarded_share, self.schedules.beta
        )
        losses, logged = self.model_trainer.update(batch, lr, count, weight)
        self.replay.update_surprises(indexes, losses)
        self.metrics.means(logged.items())
        self.trust.note_training(logged["Loss/model_reward"])
        self.counters.model_updates += count
        self.model_ready = self.counters.model_updates >= config.model_warmup

    @property
    def _model_updates(self) -> int:
        """In one call. A model's update takes a few times as long as Q's."""
        return max(self.config.updates_per_call // 2, 1)

    @property
    def reliance(self) -> float:
        """The factor, from 0 to 1, on the imagined share of a batch."""
        return self.trust.reliance(self.config) if self.model_trainer else 1.0

    def batch_sources(self) -> list[tuple[Replay, int, float]]:
        """Only real rewards are favoured: among imagined ones, a young model's mistakes abound."""
        config, usable = self.config, bool(len(self.imagined_replay))
        share = config.imagined_share * self.reliance * self.schedules.unfinished * usable
        imagined = round(config.size_batch * share)
        self.counters.imagined_used += imagined * config.updates_per_call
        self.metrics.mean("Dyna/imagined_share", imagined / config.size_batch)
        real = self.replay, config.size_batch - imagined, config.rewarded_share
        return [real, (self.imagined_replay, imagined, 0.0)]

    def status(self) -> dict[str, float]:
        values = super().status() | {
            "Buffer/imagined": len(self.imagined_replay),
            "Dyna/imagined_steps": self.counters.imagined_steps,
            "Dyna/env_steps": self.counters.dyna_env_steps,
            "Dyna/horizon": self.horizon,
        }
        if self.model_trainer:
            values["Other/model_updates"] = self.counters.model_updates
            values["Model/error"] = self.trust.error
            values["Model/observation_error"] = self.trust.observation_error
        return values

    def _test_model(self, fresh: Transitions) -> None:
        assert self.dynamics
        predicted, accuracy = self.trust.measure(self.spec, self.dynamics, fresh, self.rng)
        self.latest_prediction = fresh, predicted
        self.uncertainty_limit = self.trust.uncertainty_limit(self.config)
        for name, share in accuracy.items():
            self.metrics.mean(f"Model/accuracy_{name}", share, fresh.size)

    @cached_property
    def _rearranger(self) -> Rearranger:
        return Rearranger(self.spec)

    @cached_property
    def _curiosity(self) -> Curiosity:
        return Curiosity(self.spec)
