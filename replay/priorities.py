"""Steps are drawn by the size of their TD errors. cpprb holds the tree that draws them."""

import dataclasses

import numpy as np

from ..settings.part import Part
from ..specs import Array

MIN_PRIORITY = 1e-3
_FOLLOWING = 0.05
REAL = Part(
    name="Prioritized replay",
    switch="prioritized_replay",
    stage="batch",
    line="draw real steps by |TD error|^{priority_alpha}, and weight them back",
    equation=rf"P_i \propto (|y_i - Q_i| + {MIN_PRIORITY})^\alpha, \quad "
    r"w_i \propto P_i^{-\beta}, \quad \beta = \beta_0 + (1 - \beta_0) \min(p / A, 1)",
    text="Errors are in reward units, and weights have a mean of 1 in each draw. A new step's "
    f"priority follows the greatest of each draw, at a rate of {_FOLLOWING}.",
    source="Schaul, Quan, Antonoglou and Silver (2016). Prioritized experience replay. ICLR.",
    symbols={"priority_alpha": r"\alpha", "priority_beta": r"\beta_0", "anneal_share": "A"},
)
IMAGINED = dataclasses.replace(
    REAL,
    name="Prioritized imagined replay",
    switch="prioritized_imagined",
    line=REAL.line.replace("real", "imagined"),
)


def of(errors: Array) -> Array:
    return np.asarray(np.abs(errors, dtype=np.float32) + np.float32(MIN_PRIORITY))


def for_new_steps(before: float, drawn: Array) -> float:
    """The greatest priority ever seen would make new rows crowd out all others."""
    return before + _FOLLOWING * (float(drawn.max()) - before)


def weights(odds: Array, beta: float) -> Array:
    """cpprb scales its own by the least priority in the whole buffer, which shrinks them all."""
    return np.asarray(odds**-beta / np.mean(odds**-beta), np.float32)
