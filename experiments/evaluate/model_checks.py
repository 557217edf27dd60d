"""Sets a model beside fresh real steps: its error by rollout depth, and its calibration."""

import itertools
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from ...agents.exploration.epsilon_greedy import epsilon_greedy
from ...agents.policy import Policy
from ...agents.trained_model import forecast
from ...envs.collection import Collector, Watch
from ...envs.game import Arguments
from ...specs import Array, Dynamics, Spec, Transitions

STEPS, EPSILON, DEPTH, SAMPLES, BINS = 2000, 0.3, 10, 64, 10


def measure(policy: Policy, arguments: Arguments, levels: Sequence[int]) -> dict[str, Any]:
    game, rng, seeds = policy.game, np.random.default_rng(0), itertools.cycle(levels)
    spec, to_states = policy.agent.spec, policy.agent.to_states

    def act(obs: Array) -> Array:
        return epsilon_greedy(spec, obs, policy.greedy(obs), EPSILON, rng)

    watch = Watch(policy.config.stall_timeout)
    real = Collector(game, 1, lambda: {"seed": next(seeds)}, arguments, watch, to_states)
    with closing(real):
        steps = real.collect(act, STEPS, STEPS)[0]
    expected = forecast(policy.dynamics, steps.obs, steps.action, SAMPLES, rng)
    return {
        "by_depth": by_depth(spec, policy.dynamics, steps, rng),
        "ending": calibration(expected.terminated, steps.terminated),
        "reward": calibration(expected.reward, steps.reward),
    }


def by_depth(
    spec: Spec, dynamics: Dynamics, steps: Transitions, rng: np.random.Generator
) -> list[dict[str, float]]:
    """Rolls the model forward twice from every real step, with the actions that really followed."""
    scales = [part.std(axis=0) for part in spec.split(steps.next_obs)]

    def apart(first: Array, second: Array) -> float:
        parts = zip(spec.leaves, spec.split(first), spec.split(second), scales, strict=True)
        gaps = [
            (a != b if leaf.classes else abs(a - b.astype(np.float32)) / np.where(s, s, 1)).mean()
            for leaf, a, b, s in parts
            if not leaf.constant
        ]
        return float(np.mean(gaps))

    rows, found = np.arange(steps.size), []
    start = one = other = steps.obs
    for depth in range(1, DEPTH + 1):
        drawn = [dynamics.step(x, steps.action[rows], rng) for x in (one, other)]
        one, other = (each.next_obs for each in drawn)
        real = steps.next_obs[rows]
        found.append(
            {"depth": depth, "rollouts": len(rows), "error": apart(one, real)}
            | {"spread": apart(one, other), "unchanged": apart(start, real)}
        )
        going = (steps.successor[rows] > 0) & ~drawn[0].terminated & ~drawn[1].terminated
        if not going.any():
            break
        rows = (rows + steps.successor[rows])[going]
        start, one, other = start[going], one[going], other[going]
    return found


def calibration(predicted: Array, real: Array) -> list[dict[str, float]]:
    """Groups steps by what was predicted, in bins of equal width, and gives both means of each."""
    bins = np.digitize(predicted, np.linspace(predicted.min(), predicted.max(), BINS + 1)[1:-1])
    return [
        {"predicted": float(predicted[own].mean()), "real": float(real[own].mean())}
        | {"steps": int(own.sum())}
        for own in (bins == each for each in np.unique(bins))
    ]
