"""Estimates with 95% intervals. The same values always give the same interval."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from scipy import stats

from ..specs import Array

_RESAMPLES = 5000
_BATCH_VALUES = 2_000_000  # bounds the memory that resampling takes


class Estimate(NamedTuple):
    """`low` and `high` are NaN where a single value gives no interval."""

    value: float
    low: float
    high: float


def mean(values: npt.ArrayLike) -> Estimate:
    return Estimate(*map(float, _bootstrap(np.asarray(values, float), np.mean)))


def interquartile_mean(values: npt.ArrayLike) -> Estimate:
    """The mean of the middle half (Agarwal et al., 2021): a quarter, rounded down, goes a side."""

    def middle(sample: Array, axis: int) -> Array:
        return np.asarray(stats.trim_mean(sample, 0.25, axis=axis))

    return Estimate(*map(float, _bootstrap(np.asarray(values, float), middle)))


def band(curves: Array) -> tuple[Array, Array, Array]:
    """[seeds, points] -> the mean at each point, and the ends of its interval."""
    return _bootstrap(curves.T, np.mean)


def proportion(successes: Sequence[bool]) -> Estimate:
    """Uses Wilson's interval, which keeps a width when every episode ends the same way."""
    result = stats.binomtest(sum(successes), len(successes))
    return Estimate(float(result.statistic), *map(float, result.proportion_ci(method="wilson")))


def first_reaching(steps: Array, scores: Array, threshold: float) -> float:
    """Returns the first step whose score is at least `threshold`, or infinity."""
    return float(min(steps[scores >= threshold], default=math.inf))


def align(curves: Sequence[tuple[Array, Array]], most: int = 200) -> tuple[Array, Array]:
    """Interpolates (x, y) curves over the range that all cover. Returns x and [curves, x]."""
    first, last = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
    grid = np.unique(np.concatenate([x for x, _ in curves]))
    grid = grid[(grid >= first) & (grid <= last)]
    if len(grid) > most:
        grid = np.linspace(first, last, most)
    return grid, np.array([np.interp(grid, x, y) for x, y in curves])


def _bootstrap(values: Array, statistic: Callable[..., Array]) -> tuple[Array, Array, Array]:
    """A percentile bootstrap over the last axis."""
    value = statistic(values, axis=-1)
    if values.shape[-1] < 2:
        return value, value * np.nan, value * np.nan
    result = stats.bootstrap(
        (values,),
        statistic,
        axis=-1,
        n_resamples=_RESAMPLES,
        batch=max(1, _BATCH_VALUES // values.size),
        method="percentile",
        rng=np.random.default_rng(0),
    )
    return value, result.confidence_interval.low, result.confidence_interval.high
