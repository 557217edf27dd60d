"""Targets sum several rewards before they bootstrap."""

from typing import NamedTuple

import numpy as np

from ..settings.part import Part
from ..specs import Array

PART = Part(
    name="n-step returns",
    switch="n_step",
    stage="target",
    line="sum up to {n_step} rewards along the episode or rollout, and take s' from the last",
    equation=r"y = \sum_{i < k} \gamma^i r_i + \gamma^k (1 - d) \max_a Q^-(s_k, a), \quad "
    r"k = \min\big(n, \, m, \, \min\{i \ge 1 : V(s_i) - Q(s_i, a_i) > \tau\}\big)",
    text="Rewards reach earlier states sooner. Here m counts the steps that replay has of the rest "
    "of the episode or rollout. The sum also ends before an action that is more than tau reward "
    "units behind the best, as Q judged it when it was last stored or drawn. A tau of 0 is "
    "Watkins's cut, which among near ties leaves only single steps.",
    source="Watkins (1989). Learning from delayed rewards. PhD thesis, Cambridge.",
    symbols={"n_step": "n", "cut_tolerance": r"\tau"},
)


class Steps(NamedTuple):
    """Columns of a ring buffer."""

    rewards: Array
    successors: Array
    """How many places further on the episode's next step is, or 0."""
    regrets: Array


def follow(
    steps: Steps, firsts: Array, gamma: float, n_step: int | Array, tolerance: float | None
) -> tuple[Array, Array, Array]:
    """Returns the index of each return's last step, its rewards' sum, and its discount."""
    ends, reward = firsts, steps.rewards[firsts]
    discount, goes_on = np.full(len(firsts), gamma, np.float32), np.ones(len(firsts), bool)
    most = np.inf if tolerance is None else tolerance
    for taken in range(1, np.max(n_step)):
        following = (ends + steps.successors[ends]) % len(steps.rewards)
        goes_on &= (taken < n_step) & (following != ends) & (steps.regrets[following] <= most)
        ends = np.where(goes_on, following, ends)
        reward += goes_on * discount * steps.rewards[ends]
        discount[goes_on] *= gamma
    return ends, reward, discount
