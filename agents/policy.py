"""A copy of the learner's networks that only acts."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..envs.game import Game
from ..errors import UsageError
from ..models.compiled import Batched, unflatten
from ..models.q_network import QNetwork
from ..specs import Array, Dynamics, Weights
from .planning import plan
from .world import LearnedDynamics


class Policy:
    """Chooses actions, greedily or by planning."""

    def __init__(self, game: Game) -> None:
        self.game = game
        self._network = network = QNetwork(game.spec, game.config)
        self._q = Batched(lambda obs: [network.values(network(obs))], xla=network.encoder.xla)

    def load(self, weights: Weights) -> None:
        unflatten(self._network.weights, weights.policy)
        if weights.model is not None:
            assert isinstance(self.dynamics, LearnedDynamics)
            unflatten(self.dynamics.model.weights, weights.model)

    @cached_property
    def dynamics(self) -> Dynamics:
        """The learned model, or the true dynamics for Dyna*."""
        config = self.game.config
        if config.learns_model:
            return LearnedDynamics(self.game.spec, config)
        dynamics = self.game.true_dynamics() if config.imagines else None
        if dynamics is None:
            raise UsageError("this run has no model to plan or imagine with")
        return dynamics

    def act(self, observations: Sequence[Any] | Array) -> Array:
        """Maps a batch of the game's own observations to greedy actions."""
        if not len(observations):
            return np.zeros(0, np.int64)
        return self.greedy(self.game.encode(observations)) + self.game.first_action

    def q_values(self, obs: Array) -> Array:
        """Returns [batch, actions] for encoded observations."""
        return self._q(obs)[0]

    def greedy(self, obs: Array) -> Array:
        actions: Array = self.q_values(obs).argmax(axis=1)
        return actions

    def plan(self, obs: Array, budget: int, rng: np.random.Generator) -> Array:
        """Searches with `budget` expansions for each encoded observation; 0 is greedy."""
        if not budget:
            return self.greedy(obs)
        spec, gamma = self.game.spec, self.game.config.gamma
        return plan(spec, self.dynamics, self.q_values, obs, budget=budget, gamma=gamma, rng=rng)
