"""Dyna's imagination (Sutton, 1990): rollouts through a model, from real observations."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..envs.collection import epsilon_greedy
from ..specs import Array, Dynamics, Spec, Transitions


class Rollouts(NamedTuple):
    rows: Transitions
    dropped: int  # rows that were invalid, or that the model doubted too much


def imagine(
    spec: Spec,
    dynamics: Dynamics,
    q_values: Callable[[Array], Array],
    starts: Array,
    *,
    horizon: int,
    epsilon: float,
    uncertainty_limit: float,
    rng: np.random.Generator,
) -> Rollouts:
    """Rolls every start forward until it terminates, goes wrong or reaches the horizon."""
    steps: list[Transitions] = []
    obs, dropped = starts, 0
    parents = np.zeros(0, int)  # for each of `obs`, its row in the step before
    for depth in range(horizon):
        action = epsilon_greedy(q_values(obs).argmax(axis=1), epsilon, spec.num_actions, rng)
        next_obs, reward, terminated, doubt = dynamics.step(obs, action, rng)
        valid = spec.valid(next_obs)
        if spec.kind == "vector":  # a game may end by leaving its bounds
            valid |= terminated & np.isfinite(next_obs).all(axis=1)
        sound = valid & np.isfinite(reward) & (doubt <= uncertainty_limit)
        dropped += int((~sound).sum())
        truncated = ~terminated & (depth == horizon - 1)
        successor = np.zeros(len(obs), np.int32)
        step = Transitions(obs, action, reward, next_obs, terminated, truncated, successor)
        step = step.take(sound)
        if steps:
            parents = parents[sound]
            steps[-1].successor[parents] = steps[-1].size - parents + np.arange(step.size)
        steps.append(step)
        parents = np.flatnonzero(~step.terminated)
        obs = step.next_obs[parents]
        if not len(obs):
            break
    return Rollouts(Transitions.join(steps), dropped)
