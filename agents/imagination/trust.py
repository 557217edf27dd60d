"""Measures the model on real steps that it has not trained on, and decides how far to use it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ...settings.groups import DynaSettings
from ...settings.part import Part
from ...specs import BOX, KIND, Array, Dynamics, Outcome, Spec, Transitions, reach
from . import uncertainty_cut

TESTED, TESTED_IMAGES = 1 / 2, 1 / 16  # the shares of real steps on which a model is tested
_WINDOW = 1000  # tested steps
_REMEMBERED_BYTES = 20e6
_ROLLOUT_ERROR, _WORST = 0.5, 2.0
_RARE, _RARE_REWARD, _NEAR = 0.01, 0.0002, 0.05
PART = Part(
    name="Trust in the model",
    switch="max_model_error",
    stage="batch",
    line="shorten rollouts as the model's error e grows, and use none from e = {max_model_error}",
    equation=r"e_x = \frac{\big|\bar m - \min(\bar v, \bar g, 2 \bar b)\big| - "
    r"\sqrt{8 \, \overline{v^2} / n}}{\bar b + \lambda c}, \quad "
    r"\rho \leftarrow \rho \max\Big(0, 1 - \frac{e_s + e_r + e_d}{e_{\max}}\Big), \quad "
    rf"H \le \frac{{{_ROLLOUT_ERROR}}}{{e_s}}",
    text=f"The model is sampled twice on {TESTED:.0%} of the real steps ({TESTED_IMAGES:.0%} of "
    "images) before it trains on them. For x the reward, the ending, or an observation's worst "
    "channel, m is a sample's squared distance from the real x, v that between the two samples, "
    "and b that of a guess: no change, the median reward, no ending. For a step that was taken "
    "before, g is that between the game's two outcomes, and otherwise it is v. A right model has "
    "m = v = g <= 2b on average, however noisy the game, and the root is what chance explains. "
    f"Bars are running means over about n = {_WINDOW} steps, each e is kept between 0 and "
    f"{_WORST:g}, and lambda is {_RARE}, or {_RARE_REWARD} for rewards. c is the mean b of the "
    "steps at which the guess errs, or else the mean square of x, or else 1. Rewards within "
    f"{_NEAR:.0%} of each other count as equal.",
    source="The spread-error relation of ensemble forecasts: Fortin, Abaza, Anctil and Turcotte "
    "(2014). Why should ensemble spread match the RMSE of the ensemble mean? Journal of "
    "Hydrometeorology.",
    symbols={"max_model_error": r"e_{\max}"},
)


@dataclass
class Trust:
    """Checkpoints hold these fields. A list has the reward, the ending, and then each channel."""

    rows: int = 0
    means: list[list[float]] = field(default_factory=list)  # of m, v, v^2, g, b, b > 0 and x^2
    variance: float = 0.0  # of those means, for steps whose own is 1
    errors: list[float] = field(default_factory=lambda: [0.0, 0.0, 1.0])
    usual_uncertainty: float = 0.0

    def __post_init__(self) -> None:
        self.past: dict[int, Transitions] = {}
        """The latest tested step for each observation and action."""

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """An earlier release measured other things, so its run's model is tested anew."""
        return cls(**stored) if "means" in stored else cls()

    @property
    def error(self) -> float:
        """0 for a right model of any game, and about 1 for each thing that it wholly misses."""
        reward, ending, *channels = self.errors
        return reward + ending + max(channels)

    @property
    def observation_error(self) -> float:
        """The squared error of the model's mean, noise included, as a share of copying's."""
        if not self.rows:
            return 1.0
        missed, spread, _, _, guessed, *_ = np.divide(self.means, self._sizes)[:, 2:].sum(axis=1)
        return float(max(missed - spread / 2, 0) / max(guessed, 1e-12))

    def horizon(self, config: DynaSettings) -> int:
        """Returns how many steps a rollout may take. Only observations' errors compound."""
        if config.max_model_error is None:
            return config.horizon
        return int(np.clip(_ROLLOUT_ERROR / max(*self.errors[2:], 1e-9), 1, config.horizon))

    def reliance(self, config: DynaSettings) -> float:
        """Returns the factor, from 0 to 1, on the share of imagined transitions in a batch."""
        return max(0.0, 1 - self.error / (config.max_model_error or math.inf))

    def measure(
        self, spec: Spec, dynamics: Dynamics, fresh: Transitions, rng: np.random.Generator
    ) -> Outcome:
        """Takes in fresh real steps, and returns one sample of the model for them."""
        first, second = (sampled(spec, dynamics, fresh, rng) for _ in range(2))
        real, spec = spec.observed_steps(fresh), spec.observation
        usual = np.full(real.size, np.median(real.reward))
        guess = Outcome(_copied_on(spec, real.obs), usual, np.zeros(real.size, bool), usual)
        missed = (_distances(spec, first, real) + _distances(spec, second, real)) / 2
        spread, guessed = _distances(spec, first, second), _distances(spec, guess, real)
        square = _distances(spec, Transitions.empty(spec, real.size), real)
        earlier, repeated = self._earlier(real)
        noise = np.where(repeated[:, None], _distances(spec, earlier, real), spread)

        self.rows += real.size
        rate = min(1.0, real.size / min(_WINDOW, self.rows / 4))  # a young model changes fast
        latest = np.mean([missed, spread, spread**2, noise, guessed, guessed > 0, square], axis=1)
        self.means = (rate * latest + (1 - rate) * np.array(self.means or 0)).tolist()
        self.variance = (1 - rate) ** 2 * self.variance + rate**2 / real.size
        self.errors = self._errors().tolist()
        uncertainty = float(np.quantile(first.uncertainty, uncertainty_cut.QUANTILE))
        self.usual_uncertainty += rate * (uncertainty - self.usual_uncertainty)
        return first

    def _earlier(self, steps: Transitions) -> tuple[Transitions, Array]:
        """Returns each step as it went the last time, and whether there was such a time."""
        if len(self.past) * (2 * steps.obs[0].nbytes + 1000) > _REMEMBERED_BYTES:
            self.past.clear()
        earlier, repeated = [], []
        for row in range(steps.size):
            key, step = (
                hash((steps.obs[row].tobytes(), int(steps.action[row]))),
                steps.take(np.array([row])),
            )
            repeated.append(key in self.past)
            earlier.append(self.past.get(key, step))
            self.past[key] = step
        return Transitions.join(earlier), np.array(repeated)

    @property
    def _sizes(self) -> Array:
        *_, guessed, erring, square = np.array(self.means)
        return np.asarray(
            np.divide(guessed, erring, out=np.where(square, square, 1), where=guessed > 0)
        )

    def _errors(self) -> Array:
        missed, spread, spread_squared, noise, guessed, *_ = np.array(self.means)
        gap = np.abs(missed - np.min([spread, noise, 2 * guessed], axis=0))
        chance = np.sqrt(8 * spread_squared * self.variance)
        rare = np.r_[_RARE_REWARD, [_RARE] * (len(gap) - 1)]
        return np.asarray(np.clip((gap - chance) / (guessed + rare * self._sizes), 0, _WORST))


def sampled(spec: Spec, dynamics: Dynamics, rows: Transitions, rng: np.random.Generator) -> Outcome:
    """Returns the model's outcomes for some steps, without any memory, and with 0 for overflows."""
    outcome = dynamics.step(rows.obs, rows.action, rng)
    next_obs, reward = (np.nan_to_num(x, posinf=0, neginf=0) for x in outcome[:2])
    return outcome._replace(next_obs=spec.observed(next_obs), reward=reward)


def _copied_on(spec: Spec, obs: Array) -> Array:
    """Predicts that nothing changes. Of pixels, older frames shift along."""
    parts = zip(spec.leaves, spec.split(obs), strict=True)
    return spec.join(
        [np.concatenate([x[:, 1:], x[:, -1:]], 1) if p.kind == "pixels" else x for p, x in parts]
    )


def _distances(spec: Spec, one: Outcome | Transitions, other: Outcome | Transitions) -> Array:
    """Returns [steps, 2 + channels]. Two classes are 1 apart, and an image is one channel."""
    gap = np.subtract(one.reward, other.reward, dtype=float)
    columns = [
        gap**2 * (np.abs(gap) > _NEAR * np.abs(other.reward)),
        one.terminated != other.terminated,
    ]
    for part, a, b in zip(
        spec.leaves, *map(spec.split, (one.next_obs, other.next_obs)), strict=True
    ):
        if part.kind == "objects":
            columns.append(_between_sets(part, a, b))
            continue
        channels = 1 if part.kind == "pixels" else part.frame.shape[-1]
        if part.kind != "pixels":  # the newest frame
            a, b = a[..., :channels], b[..., :channels]
        gaps = a != b if part.classes else np.subtract(a, b, dtype=float) ** 2
        columns.append(gaps.reshape(len(a), -1, channels).sum(axis=1))
    return np.column_stack(columns)


def _between_sets(spec: Spec, one: Array, other: Array) -> Array:
    """The squared maximum mean discrepancy (Gretton et al., 2012), which no order changes."""
    width = reach(spec.high) / 8

    def overlap(a: Array, b: Array) -> Array:
        row, i, j = np.nonzero((a[:, :, None, KIND] == b[:, None, :, KIND]) & (a[..., :1] > 0))
        gap = (a[row, i, BOX] - b[row, j, BOX]) / width
        return np.bincount(row, np.exp(-(gap**2).sum(axis=1) / 2), len(a))

    return np.asarray(overlap(one, one) + overlap(other, other) - 2 * overlap(one, other))
