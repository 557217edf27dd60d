"""The networks learn in the scale of the data, whatever its units."""

import numpy as np

from ...settings.part import Part
from ...specs import Array
from ..counters import Counters

_SLACK = 4.0  # every change of unit disturbs learning a little
PART = Part(
    name="Normalisation",
    switch="normalize",
    stage="network",
    line="standardise vectors, and learn rewards in a unit of their usual size",
    equation=r"\tilde s = (s - \mu) / \sigma, \quad Q = c \, \tilde Q",
    text="Q reads each entry of a vector in deviations from its running mean. The median size of "
    "the first non-zero rewards sets the unit c. It moves by a power of two when their root mean "
    f"square is more than {_SLACK:g} times off, and the last layers of Q and the model move with "
    "it, so that they keep what they have learned.",
    source="van Hasselt, Guez, Hessel, Mnih and Silver (2016). Learning values across many orders "
    "of magnitude. NeurIPS.",
)


def revised_unit(unit: float, rewards: Array, counters: Counters) -> float:
    """Counts real rewards in, and returns `unit` unless it is far from their usual size."""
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
