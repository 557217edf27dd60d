"""A trained agent, as evaluations and users meet it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..envs.game import Game
from ..errors import UsageError
from ..specs import Array, Dynamics, Weights
from . import weights
from .dqn import DQN
from .dyna import Dyna


class Policy:
    """`act` and `q_values` take the game's own observations, and the rest take stored ones."""

    def __init__(self, game: Game, agent: DQN) -> None:
        self.game, self.agent, self.config = game, agent, agent.config

    def load(self, published: Weights) -> None:
        weights.load(self.agent, published)

    @property
    def dynamics(self) -> Dynamics:
        """The learned model, or the true dynamics for Dyna*."""
        if self.agent.dynamics is None:
            raise UsageError("this run has no model to plan or imagine with")
        return self.agent.dynamics

    def act(self, observations: Sequence[Any] | Array) -> Array:
        """Maps a batch of the game's own observations to greedy actions."""
        if not len(observations):
            return np.zeros(0, np.int64)
        return self.greedy(self.game.encode(observations)) + self.game.first_action

    def q_values(self, observations: Sequence[Any] | Array) -> Array:
        """Returns [batch, actions] for the game's own observations, or for stored ones."""
        spec = self.game.spec
        if not len(observations):
            return np.zeros((0, spec.num_actions), np.float32)
        stored = isinstance(observations, np.ndarray) and observations.dtype == spec.dtype
        if stored and np.shape(observations)[1:] == spec.shape != self.game.observation_space.shape:
            return self.agent.q_values(np.asarray(observations))
        return self.agent.q_values(self.game.encode(observations))

    def greedy(self, obs: Array) -> Array:
        return self.agent.checked_actions("greedy_actions", self.agent.greedy_actions(obs), obs)

    def plan(self, obs: Array, budget: int, rng: np.random.Generator) -> Array:
        """Searches with `budget` expansions for each observation; 0 is greedy."""
        if budget and self.dynamics and isinstance(self.agent, Dyna):
            return self.agent.plan(obs, budget, rng)
        return self.greedy(obs)
