"""How far a model's samples are from the game's, beyond the game's own noise.

With x and x' two samples of the model, and y and y' two of the game, the energy distance

    2 E d(x, y) - E d(x, x') - E d(y, y')

is zero exactly when the two distributions are the same (Szekely and Rizzo, 2013). The game gives
only one y. So its noise, E d(y, y'), is taken to be the model's own, but never more than steps that
did repeat have shown, or than a simple baseline's errors leave room for.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...specs import Array

_SIGMAS = 2.0  # how much of a gap may be chance
_UNSEEN = 4.0  # noise may lie in states that never repeat, in so many times the rare share of steps


class Distances(NamedTuple):
    """Each is [steps, groups]. A group, such as one channel of a grid, is judged on its own."""

    missed: Array  # d(x, y), the mean over both samples
    spread: Array  # d(x, x')
    spread_squared: Array  # the sum over a group's elements, of which `spread` is the plain sum
    baseline: Array  # d(b, y), for a prediction b that takes no skill
    repeated: Array  # d(y, y') for the steps that had been taken before, and 0 for the rest


@dataclass
class Discrepancy:
    """Running means of `Distances`, as lists, which a checkpoint's JSON can hold."""

    means: list[list[float]] = field(default_factory=list)
    repeats: float = 0.0  # the share of steps that had been taken before
    variance: float = 0.0  # of these means, for steps whose own variance is 1

    def add(self, distances: Distances, repeats: float, rate: float) -> None:
        latest = np.mean([*distances, distances.baseline > 0], axis=1)
        rate = rate if self.means else 1.0
        self.means = ((1 - rate) * np.array(self.means or latest) + rate * latest).tolist()
        self.repeats += rate * (repeats - self.repeats)
        self.variance = (1 - rate) ** 2 * self.variance + rate**2 / len(distances.missed)

    @property
    def is_noisy(self) -> bool:
        """Whether a step that was taken again has ever had another result."""
        return bool(self.means) and any(self.means[Distances._fields.index("repeated")])

    def error(self, rare: float, size: float | None = None) -> float:
        """Returns the worst group's distance, as a share of the baseline's.

        A group whose baseline errs in a share of steps below `rare` counts for less. `size` is
        that of such an error in a group that has had none; without it, that group is left out.
        """
        if not self.means:
            return 1.0
        missed, spread, spread_squared, baseline, repeated, events = np.array(self.means)
        usual = np.divide(baseline, events, out=np.full_like(events, size or 0), where=events > 0)
        noise = np.minimum(spread, 2 * baseline + _SIGMAS * np.sqrt(spread_squared * self.variance))
        if self.repeats:
            # With room for noise that so few repeats could have missed, or that is rare.
            unseen = np.where(spread > 0, np.maximum(usual, size or 0), 0) * self.variance
            most = repeated + _SIGMAS * np.sqrt(repeated * unseen) + _SIGMAS * unseen
            noise = np.minimum(noise, most / self.repeats + _UNSEEN * rare * usual)
        chance = _SIGMAS * np.sqrt(2 * spread_squared * self.variance)
        # The distance is of second order in noise that a model adds, which samples suffer in full.
        gap = np.maximum(np.abs(2 * missed - spread - noise), spread - noise)
        gap = np.maximum(gap - chance, 0)
        scale = np.maximum(2 * baseline - noise, baseline) + 2 * rare * usual
        return float(np.divide(gap, scale, out=np.zeros_like(gap), where=scale > 0).max())
