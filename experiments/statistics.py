"""Estimates with 95% intervals. The same values always give the same interval.

The estimates across games are those of Agarwal et al. (2021), "Deep reinforcement learning at the
edge of the statistical precipice". Their percentile intervals are too narrow with few seeds, so
these allow for that. `benchmarks/coverage.py` measures how often each holds the truth.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from scipy import special, stats

from ..specs import Array

_UPPER = 0.975
_RESAMPLES = 2000

Games = Sequence[npt.ArrayLike]
"""For each game, a score for each seed. Games count equally, however many seeds they have."""


class Estimate(NamedTuple):
    """`low` and `high` are NaN where a single seed gives no interval."""

    value: float
    low: float
    high: float

    def within(self, least: float, most: float) -> "Estimate":
        """Drops the part of the interval in which the truth cannot lie."""
        return Estimate(self.value, *map(float, np.clip([self.low, self.high], least, most)))


def mean(values: npt.ArrayLike) -> Estimate:
    """Uses Student's t interval."""
    return Estimate(*map(float, band(np.asarray(values, float))))


def difference(ours: npt.ArrayLike, theirs: npt.ArrayLike) -> Estimate:
    """The first mean less the second, with Welch's t interval."""
    sides = _arrays([ours, theirs])
    value = float(sides[0].mean() - sides[1].mean())
    shares = np.array([_variance_of_mean(side) for side in sides])
    if not shares.sum() > 0:  # a side has one seed, or no seeds differ
        return Estimate(value, float(value - shares.sum()), float(value + shares.sum()))
    spread = sum(share**2 / (len(side) - 1) for share, side in zip(shares, sides, strict=True))
    margin = math.sqrt(shares.sum()) * _t(shares.sum() ** 2 / spread)
    return Estimate(value, value - margin, value + margin)


def band(curves: Array) -> tuple[Array, Array, Array]:
    """[seeds, points] -> the mean at each point, and the ends of its t interval."""
    seeds, value = len(curves), curves.mean(axis=0)
    error = curves.std(axis=0, ddof=1) / math.sqrt(seeds) if seeds > 1 else np.nan
    margin = _t(seeds - 1) * error
    return value, value - margin, value + margin


def interquartile_mean(games: Games) -> Estimate:
    """The mean of the middle half of all runs: a quarter, rounded down, goes from each side.

    A bootstrap that redraws each game's seeds gives the standard error. The interval is a t
    interval around the estimate, with Satterthwaite's degrees of freedom.
    """
    scores = _arrays(games)
    value, seeds = float(pooled_interquartile_mean(scores)), np.array([len(s) for s in scores])
    if seeds.min() < 2:
        return Estimate(value, math.nan, math.nan)
    redrawn = pooled_interquartile_mean(resample(scores))
    # Redrawing n of n seeds understates a variance by (n - 1) / n.
    error = redrawn.std() * math.sqrt(np.mean(seeds / (seeds - 1)))
    quartiles = np.quantile(np.concatenate(scores), [0.25, 0.75])
    shares = np.array([np.clip(each, *quartiles).var(ddof=1) for each in scores]) / seeds
    spread = np.sum(shares**2 / (seeds - 1))
    margin = float(error * _t(shares.sum() ** 2 / spread if spread else seeds.min() - 1))
    return Estimate(value, value - margin, value + margin)


def resample(games: Sequence[Array]) -> list[Array]:
    """The stratified bootstrap: for each game, [resamples, seeds] drawn from its own seeds."""
    rng = np.random.default_rng(0)
    return [rng.choice(scores, (_RESAMPLES, len(scores))) for scores in games]


def pooled_interquartile_mean(games: Sequence[Array]) -> Array:
    """[..., seeds] for each game -> [...]. With equal seeds, it is the plain one of all runs."""
    scores = np.concatenate(games, axis=-1)
    weights = np.concatenate([np.full(each.shape[-1], 1 / each.shape[-1]) for each in games])
    order = scores.argsort(axis=-1)
    cut = len(weights) // 4 / len(weights)
    kept_so_far = np.clip(weights[order].cumsum(axis=-1) / len(games), cut, 1 - cut)
    kept = np.diff(kept_so_far, axis=-1, prepend=cut)
    return np.asarray(np.average(np.take_along_axis(scores, order, -1), axis=-1, weights=kept))


def probability_of_improvement(ours: Games, theirs: Games) -> Estimate:
    """The chance that a run of ours beats one of theirs on a game drawn at random.

    A tie counts half. The variance is DeLong's, game by game.
    """
    chances, variances, seeds = [], [], []
    for x, y in zip(_arrays(ours), _arrays(theirs), strict=True):
        wins = (np.sign(x[:, None] - y) + 1) / 2
        chances.append(wins.mean())
        variances.append(sum(_variance_of_mean(wins.mean(axis)) for axis in (0, 1)))
        seeds.append(min(wins.shape))
    return Estimate(*map(float, _mean_share(np.array(chances), np.array(variances), seeds)))


def performance_profile(games: Games, thresholds: Array) -> tuple[Array, Array, Array]:
    """Returns the share of runs that score above each threshold, and the ends of its interval."""
    above = [scores[:, None] > thresholds for scores in _arrays(games)]
    shares = np.array([each.mean(axis=0) for each in above])
    variances = np.array([_variance_of_mean(each) for each in above])
    return _mean_share(shares, variances, [len(each) for each in above])


def proportion(successes: Sequence[bool]) -> Estimate:
    """Uses Wilson's interval, which keeps a width when every episode ends the same way."""
    result = stats.binomtest(sum(successes), len(successes))
    return Estimate(float(result.statistic), *map(float, result.proportion_ci(method="wilson")))


def first_reaching(steps: Array, scores: Array, threshold: float) -> float:
    """Returns the first step whose score is at least `threshold`, or infinity."""
    return float(steps[scores >= threshold].min()) if (scores >= threshold).any() else math.inf


def align(curves: Sequence[tuple[Array, Array]], most: int = 200) -> tuple[Array, Array]:
    """Interpolates (x, y) curves over the range that all cover. Returns x and [curves, x]."""
    first, last = max(x[0] for x, _ in curves), min(x[-1] for x, _ in curves)
    grid = np.unique(np.concatenate([x for x, _ in curves]))
    grid = grid[(grid >= first) & (grid <= last)]
    if len(grid) > most:
        grid = np.linspace(first, last, most)
    return grid, np.array([np.interp(grid, x, y) for x, y in curves])


def _mean_share(
    shares: Array, variances: Array, seeds: Sequence[int]
) -> tuple[Array, Array, Array]:
    """Averages the games' shares. The interval is Wilson's, with the variance within games.

    Unlike a bootstrap's, it keeps a width when the few seeds of every game agree.
    """
    games, value = len(seeds), shares.mean(axis=0)
    runs = games**2 / sum(1 / count for count in seeds)
    z = float(special.ndtri(_UPPER))
    pull = z**2 / runs
    centre = (value + pull / 2) / (1 + pull)
    margin = np.sqrt(z**2 * variances.sum(axis=0) / games**2 + pull**2 / 4) / (1 + pull)
    return value, np.clip(centre - margin, 0, value), np.clip(centre + margin, value, 1)


def _variance_of_mean(values: Array) -> Array:
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    return np.asarray(values.var(axis=0, ddof=1) / len(values))


def _t(degrees_of_freedom: float) -> float:
    return float(special.stdtrit(degrees_of_freedom, _UPPER))


def _arrays(games: Games) -> list[Array]:
    return [np.asarray(scores, float) for scores in games]
