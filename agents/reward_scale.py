"""Chooses the unit in which the networks learn rewards."""

import numpy as np

from ..specs import Array
from .schedules import Counters

_SLACK = 4.0  # every change of unit disturbs learning a little


def revised_unit(unit: float, rewards: Array, counters: Counters) -> float:
    """Counts real rewards in, and returns `unit` unless it is far from their usual size.

    That size is the root mean square of the rewards that are not zero. The first rewards set the
    unit, so that nothing depends on the game's scale. It then moves by powers of two, which keep
    the model's bins where they were.
    """
    sizes = np.abs(rewards[rewards != 0], dtype=float)
    if not len(sizes):
        return unit
    is_first = not counters.rewards_seen and unit == 1  # or it came with loaded weights
    counters.rewards_seen += len(sizes)
    counters.reward_squares += float(sizes @ sizes)
    usual = np.sqrt(counters.reward_squares / counters.rewards_seen)
    if is_first:
        unit = float(np.sort(sizes)[len(sizes) // 2])
    if 1 / _SLACK <= usual / unit <= _SLACK:
        return unit
    return float(unit * 2 ** np.round(np.log2(usual / unit)))
