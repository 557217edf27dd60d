"""Steps with an unusual reward are drawn more often."""

from collections.abc import Callable

import numpy as np

from ..settings.part import Part
from ..specs import Array

Odds = Callable[[Array | slice], Array]
"""Gives the relative chances with which some steps are drawn."""
_GLANCE = 256  # rewards, of which the median is the usual one
PART = Part(
    name="Rewarded steps",
    switch="rewarded_share",
    stage="batch",
    line="draw a share {rewarded_share} of the real steps from those with an unusual reward",
    equation=r"P_i \leftarrow (1 - \lambda) P_i + \lambda \, [i \in R] \, / \, |R|, \quad "
    r"w_i \propto P_i^{-\beta}, \quad \beta = \beta_0 + (1 - \beta_0) \min(p / A, 1)",
    text="R holds the steps whose reward is not the median one. The model's batches are drawn so "
    "too. Imagined rewards get no such favour, as it would repeat a young model's mistakes.",
    source="After Jaderberg et al. (2017). Reinforcement learning with unsupervised auxiliary "
    "tasks. ICLR.",
    symbols={"rewarded_share": r"\lambda", "priority_beta": r"\beta_0", "anneal_share": "A"},
)


def favour(
    indexes: Array, odds: Odds, rewards: Array, share: float, rng: np.random.Generator
) -> Odds:
    """Replaces about `share` of the indexes, which were drawn by `odds`.

    Returns every step's odds now, on the same scale.
    """
    if not share:
        return odds
    usual = np.median(rewards[:: len(rewards) // _GLANCE + 1])
    every = odds(slice(len(rewards)))
    if not len(candidates := np.flatnonzero((rewards != usual) & (every > 0))):
        return odds
    replaced = rng.random(len(indexes)) < share
    indexes[replaced] = rng.choice(candidates, replaced.sum())
    each = every.sum() / len(candidates)
    return lambda rows: (1 - share) * odds(rows) + share * each * (rewards[rows] != usual)
