"""Ways to explore."""

import numpy as np

from ..specs import Array, Dynamics, Spec

_MEMORY = 1024  # observations


def epsilon_greedy(
    greedy: Array, epsilon: float, num_actions: int, rng: np.random.Generator
) -> Array:
    explore = rng.random(len(greedy)) < epsilon
    return np.where(explore, rng.integers(num_actions, size=len(greedy)), greedy).astype(np.int32)


class Curiosity:
    """Episodic novelty, after Badia et al. (2020), for observations made of categories.

    A random walk finds a sparse reward rarely, because it keeps returning to where it was. Steps
    that end the episode are not avoided: they teach the danger, and bring a fresh level.
    """

    def __init__(self, spec: Spec) -> None:
        self._actions = spec.num_actions
        # Of a grid with an agent, only the objects count: colours may be mere noise.
        self._part = np.s_[..., :1] if spec.has_agent else np.s_[...]
        self._seen = np.zeros((np.empty(spec.shape)[self._part].size, _MEMORY), spec.dtype)
        self._count = 0

    def remember(self, obs: Array) -> None:
        places = (self._count + np.arange(len(obs))) % _MEMORY
        self._seen[:, places] = obs[self._part].reshape(len(obs), -1).T
        self._count += len(obs)

    def choose(self, dynamics: Dynamics, obs: Array, rng: np.random.Generator) -> Array:
        """Returns each observation's most novel action. A reward beats any novelty."""
        tried = np.tile(np.arange(self._actions), len(obs))
        outcome = dynamics.step(np.repeat(obs, self._actions, axis=0), tried, rng)
        seen = self._seen[:, : self._count]
        novelty = np.array(
            [
                (seen != o.reshape(-1, 1)).sum(axis=0, dtype=np.uint16).min()
                for o in outcome.next_obs[self._part]
            ]
        )
        appeal = novelty + rng.random(len(tried))
        appeal[outcome.reward > 0] = np.inf
        actions: Array = appeal.reshape(len(obs), -1).argmax(axis=1)
        return actions
