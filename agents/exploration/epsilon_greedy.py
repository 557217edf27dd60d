"""Epsilon-greedy, and the one place where other ways to explore join it."""

from collections.abc import Callable, Sequence

import numpy as np

from ...specs import Array, Dynamics, Spec, Transitions


def epsilon_greedy(
    spec: Spec, obs: Array, greedy: Array, epsilon: float, rng: np.random.Generator
) -> Array:
    explore = rng.random(len(greedy)) < epsilon
    return np.where(explore, spec.random_actions(obs, rng), greedy).astype(np.int32)


class Choice:
    """The actions for a batch of observations, while they are being chosen.

    They start out random. Those that are not `exploring` in the end become greedy.
    """

    def __init__(
        self,
        spec: Spec,
        obs: Array,
        epsilon: float,
        model: Dynamics | None,
        rng: np.random.Generator,
    ) -> None:
        """`model` is None until there is one that has had its warm-up."""
        self.obs, self.epsilon, self.model, self.rng = obs, epsilon, model, rng
        self.actions = spec.random_actions(obs, rng)
        self.draws = rng.random(len(obs))

    def exploring(self, share: float = 1.0) -> Array:
        """Marks the rows that explore, or a random share of them."""
        return self.draws < self.epsilon * share

    def decide(self, rows: Array, actions: Array) -> None:
        self.actions[rows], self.draws[rows] = actions, -1

    def made(self, ways: Sequence["Way"], greedy: Callable[[Array], Array]) -> Array:
        for way in ways:
            way.revise(self)
        if (rest := ~self.exploring()).any():
            self.actions[rest] = greedy(self.obs[rest])
        for way in ways:
            way.remember(self.obs, self.actions)
        return self.actions


class Way:
    """A way to explore. An explorer's environments come to it in turn."""

    def revise(self, choice: Choice) -> None:
        raise NotImplementedError

    def remember(self, obs: Array, actions: Array) -> None:
        """Sees the actions that were taken."""

    def learn(self, steps: Transitions) -> None:
        """Sees how those went, a chunk at a time."""

    def recall(self, visits: Array) -> None:
        """Takes the counts of the steps that were made before this explorer started."""

    def end_episodes(self, envs: Array) -> None:
        """Learns which environments start afresh at their next step."""
