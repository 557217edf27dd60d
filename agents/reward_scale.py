"""Chooses the unit in which the networks learn rewards."""

import numpy as np

from ..specs import Array
from .schedules import Counters

_SLACK = 4.0  # every change of unit disturbs learning a little


def revised_unit(unit: float, rewards: Array, counters: Counters) -> float:
    """Counts real rewards in, and returns `unit` unless it is far from their usual size.

    That size is the root mean square of the rewards that are not zero. A new unit is the latest
    typical reward times a power of two, so that the model's bins can hold that reward exactly.
    """
    sizes = np.abs(rewards[rewards != 0], dtype=float)
    if not len(sizes):
        return unit
    counters.rewards_seen += len(sizes)
    counters.reward_squares += float(sizes @ sizes)
    usual = np.sqrt(counters.reward_squares / counters.rewards_seen)
    if 1 / _SLACK <= usual / unit <= _SLACK:
        return unit
    typical = np.sort(sizes)[len(sizes) // 2]
    return float(typical * 2 ** np.round(np.log2(usual / typical)))
