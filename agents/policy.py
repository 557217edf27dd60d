"""A trained agent, as evaluations and users meet it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..envs.game import Game
from ..errors import UsageError
from ..specs import Array, Dynamics, Weights
from . import weights
from .dqn import DQN
from .exploration.epsilon_greedy import epsilon_greedy
from .exploration.planning import plan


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

    def act(self, observations: Any, action_masks: Sequence[Any] | Array | None = None) -> Any:
        """Maps a batch of the game's own observations to its own actions, greedily."""
        if not len(observations):
            return np.zeros(0, np.int64)
        return self.game.actions.own_batch(self.greedy(self.encode(observations, action_masks)))

    def q_values(
        self, observations: Any, action_masks: Sequence[Any] | Array | None = None
    ) -> Array:
        """Returns [batch, actions] for the game's own observations, or for stored ones.

        A masked action has minus infinity.
        """
        spec = self.game.spec
        if not len(observations):
            return np.zeros((0, spec.num_actions), np.float32)
        stored = isinstance(observations, np.ndarray) and observations.dtype == spec.dtype
        if not (
            stored and observations.shape[1:] == spec.shape != self.game.observation_space.shape
        ):
            observations = self.encode(observations, action_masks)
        return np.where(
            spec.legal_actions(observations), self.agent.q_values(observations), -np.inf
        )

    def encode(self, observations: Any, masks: Sequence[Any] | Array | None = None) -> Array:
        """Returns stored observations, with any masks that the game gives beside them."""
        game = self.game
        if masks is not None and not game.spec.masked:
            raise UsageError("action_masks: this run was trained without them")
        if masks is None and game.mask.is_beside_observation:
            raise UsageError(
                f"this run was trained with the game's action masks (from {game.mask.source}), "
                "so give one for each observation, as action_masks=[...]"
            )
        return game.encode(observations, masks)

    def greedy(self, obs: Array) -> Array:
        return self.agent.checked_actions("greedy_actions", self.agent.greedy_actions(obs), obs)

    def scored(self, budget: int = 0) -> Callable[[Array], Array]:
        """Returns the policy that evaluations score, with a fresh, fixed random stream."""
        rng, epsilon = np.random.default_rng(0), self.config.eval_epsilon

        def act(obs: Array) -> Array:
            actions = self.plan(obs, budget, rng)
            return (
                epsilon_greedy(self.game.spec, obs, actions, epsilon, rng) if epsilon else actions
            )

        return act

    def plan(self, obs: Array, budget: int, rng: np.random.Generator) -> Array:
        """Searches with `budget` expansions for each observation; 0 is greedy."""
        if not budget:
            return self.greedy(obs)
        spec, gamma = self.game.spec, self.config.gamma
        return plan(
            spec, self.dynamics, self.agent.q_values, obs, budget=budget, gamma=gamma, rng=rng
        )
