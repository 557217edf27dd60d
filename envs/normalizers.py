"""Gymnasium's NormalizeObservation and NormalizeReward, made the same in every copy of a game.

Left alone, each copy starts with no statistics, so the copies that score a policy would show it
other numbers than those that trained it.
"""

import copy
import itertools
import random
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from ..errors import UsageError
from . import wrappers
from .probes import Prober
from .wrappers import Env

STEPS = 1000
_STEPS_AN_EPISODE = 200
_STATISTICS = {
    gym.wrappers.NormalizeObservation: "obs_rms",
    gym.wrappers.NormalizeReward: "return_rms",
}
Statistics = list[tuple[str, RunningMeanStd]]
"""Each normalizer's attribute and its value, the outermost first."""


def are_in(env: Env) -> bool:
    return any(_running(env))


def measure(env: Env, prober: Prober) -> Statistics:
    """Plays the same random steps in any process. The caller restores the global generators."""
    random.seed(0)
    np.random.seed(0)
    found = [(name, getattr(layer, name)) for layer, name in _running(env)]
    priors = [each.count for _, each in found]
    episodes = (itertools.islice(prober.episode(env, s), _STEPS_AN_EPISODE) for s in range(STEPS))
    for _ in itertools.islice(itertools.chain.from_iterable(episodes), STEPS):
        pass
    for (_, each), prior in zip(found, priors, strict=True):
        # What has not varied yet keeps its scale, or its first change would be enormous.
        of_prior = (1 + each.mean**2) * prior / each.count
        each.var = np.where(each.var > 2 * of_prior, each.var, 1).astype(each.var.dtype)
    return found


def freeze(env: Env, statistics: Statistics) -> None:
    running = list(_running(env))
    if [name for _, name in running] != [name for name, _ in statistics]:
        env.close()
        raise UsageError("its normalizing wrappers are not those of the training game")
    for (layer, name), (_, each) in zip(running, statistics, strict=True):
        setattr(layer, name, copy.deepcopy(each))
        layer.update_running_mean = False


def show_the_same(first: Statistics, second: Statistics) -> bool:
    """Says whether the two give the same observations."""
    return all(
        np.allclose((one.mean, one.var), (other.mean, other.var), rtol=1e-4, atol=1e-6)
        for (name, one), (_, other) in zip(first, second, strict=True)
        if name == "obs_rms"
    )


def _running(env: Env) -> Iterator[tuple[Any, str]]:
    """A normalizer that its owner has frozen is left as it is."""
    for layer, (kind, name) in itertools.product(wrappers.layers(env), _STATISTICS.items()):
        if isinstance(layer, kind) and getattr(layer, "update_running_mean", False):
            yield layer, name
