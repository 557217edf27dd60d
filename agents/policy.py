"""A trained agent, as evaluations and users meet it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..envs.game import Game
from ..envs.trails import Trail
from ..errors import UsageError
from ..specs import Array, Dynamics, Weights
from . import weights
from .dqn import DQN
from .exploration.epsilon_greedy import epsilon_greedy
from .exploration.planning import plan

Masks = Sequence[Any] | Array | None
History = Sequence[tuple[Any, Any]] | None
"""For each row of a batch, its episode's earlier observations, and the action taken at each."""


class Policy:
    """`act` and `q_values` take the game's own observations, and the rest take stored states."""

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

    def actor(self) -> "Actor":
        return Actor(self)

    def act(self, observations: Any, action_masks: Masks = None, *, history: History = None) -> Any:
        """Maps a batch of the game's own observations to its own actions, greedily."""
        if not len(observations):
            return np.zeros(0, np.int64)
        states = self.states(self.encode(observations, action_masks), history)
        return self.game.actions.own_batch(self.greedy(states))

    def q_values(
        self, observations: Any, action_masks: Masks = None, *, history: History = None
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
        values = self.agent.q_values(self.states(observations, history))
        return np.where(spec.legal_actions(observations), values, -np.inf)

    def states(self, obs: Array, history: History) -> Array:
        """Returns the agent's states for stored observations."""
        if not (self.config.remembers or (self.config.last_action and history is not None)):
            return self.agent.spec.state(obs)
        if history is None:
            raise UsageError(
                f"this run has a memory ({self.config.memory}), so an observation alone is not "
                "enough. Play with policy.actor(), which has reset() and act(observation). Or give "
                "history=[(earlier observations, their actions), ...], a pair for each observation"
            )
        if len(history) != len(obs):
            raise UsageError(f"there are {len(obs)} observations and {len(history)} histories")
        trails = [Trail(self.agent.to_states) for _ in history]
        for trail, (observations, actions) in zip(trails, history, strict=True):
            if len(observations) != len(actions):
                raise UsageError(
                    f"a history has {len(observations)} observations and {len(actions)} actions"
                )
            if not len(actions):  # the episode has just begun
                continue
            earlier = self.game.encode(observations)
            for seen, action in zip(earlier, self.game.actions.numbers(actions), strict=True):
                trail.see(seen[None])
                trail.took(int(action))
        return Trail.see_each(trails, obs) if trails else self.agent.spec.state(obs)

    def encode(self, observations: Any, masks: Masks = None) -> Array:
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
                epsilon_greedy(self.agent.spec, obs, actions, epsilon, rng) if epsilon else actions
            )

        return act

    def plan(self, obs: Array, budget: int, rng: np.random.Generator) -> Array:
        """Searches with `budget` expansions for each observation; 0 is greedy."""
        if not budget:
            return self.greedy(obs)
        spec, gamma = self.agent.spec, self.config.gamma
        return plan(
            spec, self.dynamics, self.agent.q_values, obs, budget=budget, gamma=gamma, rng=rng
        )


class Actor:
    """Plays one episode at a time, and keeps its memory of it."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self.reset()

    def reset(self) -> None:
        """Forgets. Call it whenever the game is reset."""
        self._trail = Trail(self._policy.agent.to_states)

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """Returns the greedy action, and takes it that the next observation follows from that."""
        policy, masks = self._policy, None if action_mask is None else [action_mask]
        (action,) = policy.greedy(self._trail.see(policy.encode([observation], masks))).tolist()
        self._trail.took(action)
        return policy.game.actions.own(action)
