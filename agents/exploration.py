"""Ways to explore."""

import math

import numpy as np

from ..specs import Array, Dynamics, Spec

_MEMORY = 1024  # observations


def epsilon_greedy(
    spec: Spec, obs: Array, greedy: Array, epsilon: float, rng: np.random.Generator
) -> Array:
    explore = rng.random(len(greedy)) < epsilon
    return np.where(explore, spec.random_actions(obs, rng), greedy).astype(np.int32)


class Curiosity:
    """Episodic novelty, after Badia et al. (2020), for observations made of categories.

    A random walk finds a sparse reward rarely, because it keeps returning to where it was. Steps
    that end the episode are not avoided: they teach the danger, and bring a fresh level.
    """

    def __init__(self, spec: Spec) -> None:
        self._spec, self._actions, main = spec, spec.num_actions, spec.main
        # Of a grid with an agent, only the objects count: colours may be mere noise.
        self._channels = 1 if main.has_agent else main.frame.shape[-1]
        self._seen = np.zeros((math.prod(main.shape[:-1]) * self._channels, _MEMORY), main.dtype)
        self._count = 0

    def remember(self, obs: Array) -> None:
        places = (self._count + np.arange(len(obs))) % _MEMORY
        self._seen[:, places] = self._compared(obs).reshape(len(obs), -1).T
        self._count += len(obs)

    def choose(self, dynamics: Dynamics, obs: Array, rng: np.random.Generator) -> Array:
        """Returns each observation's most novel action."""
        tried = np.tile(np.arange(self._actions), len(obs))
        outcome = dynamics.step(np.repeat(obs, self._actions, axis=0), tried, rng)
        seen = self._seen[:, : self._count]
        novelty = np.array(
            [
                (seen != o.reshape(-1, 1)).sum(axis=0, dtype=np.uint16).min()
                for o in self._compared(outcome.next_obs)
            ]
        )
        appeal = novelty + rng.random(len(tried))
        appeal[~self._spec.legal_actions(obs).ravel()] = -np.inf
        actions: Array = appeal.reshape(len(obs), -1).argmax(axis=1)
        return actions

    def _compared(self, obs: Array) -> Array:
        return self._spec.split(obs)[0][..., : self._channels]


class Persistence:
    """Temporally extended exploration (Dabney et al., 2021): an exploring action is kept up.

    It lasts n steps with odds of 1 / n ** 2, so most are brief and a few go far, but never
    beyond its episode.
    """

    def __init__(self, spec: Spec, envs: int, longest: int) -> None:
        self._spec, self._turn = spec, 0
        self._actions, self._left = np.zeros(envs, int), np.zeros(envs, int)
        odds = np.arange(1.0, longest + 1) ** -2
        self._odds = odds / odds.sum()

    def stop(self, envs: Array) -> None:
        self._left[envs] = 0

    def extend(
        self, obs: Array, actions: Array, exploring: Array, rng: np.random.Generator
    ) -> Array:
        """Returns `actions`, except where an earlier one goes on. Environments come in turn."""
        envs = (self._turn + np.arange(len(obs))) % len(self._left)
        self._turn += len(obs)
        legal = self._spec.legal_actions(obs)[np.arange(len(obs)), self._actions[envs]]
        goes_on = (self._left[envs] > 0) & legal
        fresh = exploring * rng.choice(len(self._odds), len(obs), p=self._odds)
        self._left[envs] = np.where(goes_on, self._left[envs] - 1, fresh)
        self._actions[envs] = np.where(goes_on, self._actions[envs], actions)
        return self._actions[envs]
