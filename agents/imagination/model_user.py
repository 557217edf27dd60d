"""What an agent with a model has, beyond what every agent has."""

import math
from functools import cached_property

import numpy as np

from ...models.dynamics import LearnedDynamics
from ...models.rolling import Rolled, Roller
from ...specs import Array, Transitions
from ..agent import Agent, Equipment
from . import rollout_epsilon
from .model_learning import ModelLearning
from .rearranging import Rearranger

_ACTING_HOOKS = {"rollout_actions", "greedy_actions", "q_values"}


class ModelUser(Agent):
    imagines = True

    def __init__(self, given: Equipment) -> None:
        super().__init__(given)
        self.model_ready = not self.config.learn_dyna_model or not self.config.model_warmup
        trainer = self.model_trainer if self.is_learner else None
        self.model_learning = ModelLearning(self, trainer) if trainer else None
        """None in the copies that act, and with the true dynamics."""
        self.uncertainty_limit = math.inf
        """The setting of that name, or else a limit that follows the model's usual uncertainty."""
        self.halting_reward: float | None = None
        """With `pessimism`, what a step pays that would have been dropped."""

    def test_model(self, steps: Transitions) -> None:
        """Scores the model on steps, which earn its updates and imagined steps."""
        if self.model_learning:
            self.model_learning.test(steps)
            self.uncertainty_limit = self.model_learning.uncertainty_limit
        if self.model_ready and self.schedules.unfinished:
            self.limiter.earn_imagination(steps.size)
        cautious = self.config.pessimism and self.schedules.caution
        self.halting_reward = self.counters.worst_return if cautious else None

    def revisit(self, steps: int) -> None:
        if self.model_learning:  # a logged step that is drawn again shows none of the game's noise
            self.model_learning.trust.past.clear()
        self.test_model(self.replay.sample_uniform(steps))
        super().revisit(steps)

    @property
    def reliance(self) -> float:
        """The factor, from 0 to 1, on the imagined share of a batch."""
        return self.model_learning.trust.reliance(self.config) if self.model_learning else 1.0

    @property
    def horizon(self) -> int:
        """The steps that a rollout may take."""
        learning = self.model_learning
        return learning.trust.horizon(self.config) if learning else self.config.horizon

    @property
    def rollout_epsilon(self) -> float:
        real = 0.0 if self.schedules.is_offline else self.counters.epsilon
        return rollout_epsilon.of(self.config, real)

    def rolled_ahead(
        self, starts: Array, horizon: int, epsilon: float, rng: np.random.Generator
    ) -> Rolled | None:
        """Returns every step of these rollouts, if one compiled call can make them."""
        self.beat()
        fits = len(starts) == self.config.rollouts_per_order and horizon <= self.config.horizon
        return self._roller(starts, horizon, epsilon, rng) if fits and self._roller else None

    @cached_property
    def _roller(self) -> Roller | None:
        model, policy = self.dynamics, self.policy
        if type(model) is not LearnedDynamics or self.overridden_hooks() & _ACTING_HOOKS:
            return None
        compiles = model.xla and policy.xla
        return Roller(policy, model, self.config.horizon) if compiles else None

    @cached_property
    def rearranger(self) -> Rearranger:
        return Rearranger(self.spec)

    def status(self) -> dict[str, float]:
        values = super().status() | {
            "Buffer/imagined": len(self.imagined_replay),
            "Dyna/imagined_steps": self.counters.imagined_steps,
            "Dyna/env_steps": self.counters.dyna_env_steps,
            "Dyna/horizon": self.horizon,
        }
        return values | (self.model_learning.status() if self.model_learning else {})
