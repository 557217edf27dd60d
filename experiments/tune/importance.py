"""Which settings mattered: how much of the trials' ranking each one explains alone.

Optuna's own measure, PED-ANOVA, looks only at the best few trials, which is too few in a search
of twenty.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ...specs import Array
from .ranges import Range
from .trials import Trial, ranks


def importances(ranges: Mapping[str, Range], trials: Sequence[Trial]) -> dict[str, float]:
    """Returns each setting's adjusted R squared, from 0 to 1, the greatest first."""
    places = np.array([*ranks(trials).values()], float)
    found = {
        name: _explained(each, [trial.params[name] for trial in trials], places)
        for name, each in ranges.items()
    }
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def _explained(values: Range, tried: Sequence[object], places: Array) -> float:
    """Fits a mean to each choice, or a parabola to a number, whose best may lie in the middle."""
    if values.kind == "choices":
        terms = np.array([[each == choice for choice in values.values] for each in tried], float)
    else:
        x = np.array(tried, float)
        x = np.log(x) if values.kind == "log" else x
        terms = np.vander((x - x.mean()) / (x.std() or 1), 3)
    weights, _, fitted, _ = np.linalg.lstsq(terms, places)
    if len(places) <= fitted or not places.var():
        return 0.0
    unexplained = np.sum((places - terms @ weights) ** 2) / (len(places) - fitted)
    return max(0.0, float(1 - unexplained / places.var(ddof=1)))
