"""A run's world model, as users meet it."""

from typing import Any, NamedTuple

import numpy as np

from ..envs.simulator import Simulator, VectorSimulator
from ..errors import UsageError
from ..models.dynamics import LearnedDynamics
from ..specs import Array, Dynamics
from .policy import History, Masks, Policy

_ROWS_AT_ONCE = 4096


class Prediction(NamedTuple):
    next_obs: Any
    """An array of the game's own observations, or a list of them for a Dict or Tuple."""
    reward: Array
    terminated: Array


class Forecast(NamedTuple):
    """Means over many samples."""

    reward: Array
    terminated: Array
    uncertainty: Array


def forecast(
    dynamics: Dynamics, obs: Array, action: Array, samples: int, rng: np.random.Generator
) -> Forecast:
    totals = np.zeros((len(Forecast._fields), len(obs)))
    for first in range(0, count := len(obs) * samples, _ROWS_AT_ONCE):
        rows = np.arange(first, min(first + _ROWS_AT_ONCE, count)) // samples
        outcome = dynamics.step(obs[rows], action[rows], rng)
        for total, name in zip(totals, Forecast._fields, strict=True):
            np.add.at(total, rows, getattr(outcome, name))
    return Forecast(*totals / samples)


class Model:
    """Every method takes batches of the game's own observations and actions."""

    def __init__(self, policy: Policy, seed: int | None = None) -> None:
        self.game, self._policy, self._dynamics = policy.game, policy, policy.dynamics
        self.rng = np.random.default_rng(seed)

    def step(
        self,
        observations: Any,
        actions: Any,
        action_masks: Masks = None,
        *,
        history: History = None,
    ) -> Prediction:
        """Samples what follows."""
        obs, numbers = self._stored(observations, actions, action_masks, history)
        next_obs, reward, terminated, _ = self._dynamics.step(obs, numbers, self.rng)
        return Prediction(
            self.game.decode(self._policy.agent.spec.observed(next_obs), observations),
            reward,
            terminated,
        )

    def predict(
        self,
        observations: Any,
        actions: Any,
        action_masks: Masks = None,
        *,
        history: History = None,
        samples: int = 1024,
    ) -> Forecast:
        """Returns the mean reward, the chance of ending and the uncertainty, over `samples`."""
        if samples < 1:
            raise UsageError(f"samples must be at least 1, not {samples}")
        obs, numbers = self._stored(observations, actions, action_masks, history)
        return forecast(self._dynamics, obs, numbers, samples, self.rng)

    def log_prob(
        self,
        observations: Any,
        actions: Any,
        next_observations: Any,
        terminated: Any,
        *,
        history: History = None,
    ) -> Array:
        """Returns log p(next observation, ending | observation, action) for each transition."""
        if not isinstance(self._dynamics, LearnedDynamics):
            raise UsageError("log_prob needs a learned model, and this run has the true dynamics")
        obs, next_obs = self.game.encode(observations), self.game.encode(next_observations)
        numbers, ended = self.game.actions.numbers(actions), np.asarray(terminated, bool).ravel()
        _require_as_many(
            observations=obs, actions=numbers, next_observations=next_obs, endings=ended
        )
        obs, next_obs = self._policy.states(obs, history), self._policy.agent.spec.state(next_obs)
        return self._dynamics.log_prob(obs, numbers.astype(np.int32), next_obs, ended)[0]

    def as_env(self, max_episode_steps: int | None = None) -> Simulator:
        """Returns a Gymnasium environment that starts as the game does, and then is imagined."""
        return Simulator(self.as_vector_env(1, max_episode_steps))

    def as_vector_env(self, num_envs: int, max_episode_steps: int | None = None) -> VectorSimulator:
        """Returns a `VectorEnv` of those, which steps them all in one call of the model."""
        return VectorSimulator(
            self.game,
            self._dynamics,
            self._policy.agent.to_states,
            num_envs,
            max_episode_steps,
            self.rng.spawn(1)[0],
        )

    def _stored(
        self, observations: Any, actions: Any, masks: Masks, history: History
    ) -> tuple[Array, Array]:
        obs, numbers = self._policy.encode(observations, masks), self.game.actions.numbers(actions)
        _require_as_many(observations=obs, actions=numbers)
        return self._policy.states(obs, history), numbers


def _require_as_many(**batches: Array) -> None:
    if len({len(batch) for batch in batches.values()}) > 1:
        counts = (f"{len(batch)} {name}" for name, batch in batches.items())
        raise UsageError(f"there are {' and '.join(counts)}")
