"""Measures the model on real steps that it has not trained on, and decides how far to use it."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ...settings.groups import DynaSettings
from ...settings.part import Part
from ...specs import Array, Dynamics, Outcome, Spec, Transitions
from . import uncertainty_cut
from .accuracy import accuracy, copied_on, drifts, misses
from .discrepancy import Discrepancy, Distances

TESTED, TESTED_IMAGES = 1 / 2, 1 / 16  # the shares of real steps on which a model is tested
_MEMORY_STEPS = 1000  # the running averages cover about this many real steps
_REMEMBERED_BYTES = 20e6  # of past steps, among which repeats show the game's own noise
_ROLLOUT_ERROR = 0.5  # a rollout may add up this much error
_WORST = 2.0  # a guess that needs no skill may be exact, as after a reward has vanished
_SAMPLED_TWICE = 2000  # steps, at the most, behind a final `observation_error`
_REWARD_TOLERANCE = 0.05
_RETRIES = 16  # more samples of a step whose reward was missed
# Below these shares of steps, an event that the model misses counts for less. Rewards are what
# the agent is after, however rare they are.
_RARE_CHANGE, _RARE_ENDING, _RARE_REWARD = 0.05, 0.01, 0.0002
PART = Part(
    name="Trust in the model",
    switch="max_model_error",
    stage="batch",
    line="shorten rollouts as the model's error e grows, and use none from e = {max_model_error}",
    equation=r"e_x = \frac{2 E\,\delta(\hat x, x) - E\,\delta(\hat x, \hat x') - "
    r"E\,\delta(x, x')}{2 E\,\delta(b, x) - E\,\delta(x, x')}, \quad "
    r"\rho \leftarrow \rho \max\Big(0, 1 - \frac{e_s + e_r + e_d}{e_{\max}}\Big), \quad "
    rf"H \le \frac{{{_ROLLOUT_ERROR}}}{{e_s}}",
    text=f"The model is sampled twice on {TESTED:.0%} of the real steps ({TESTED_IMAGES:.0%} of "
    "images) before it trains on them. For x the observation, reward or ending, e is the energy "
    "distance from those samples to the game's, as a share of that from an unskilled guess b: no "
    f"change, the usual reward, no ending. The means cover about {_MEMORY_STEPS} steps, a gap that "
    "chance explains counts for nothing, and an observation's worst channel counts. No e is "
    f"above {_WORST:g}. The game's own "
    "noise is taken to be the model's, but no more than repeated steps have shown. For H, a grid's "
    "error is at least how much more often than the game the model changes the count of a class.",
    source="After Szekely and Rizzo (2013). Energy statistics. Journal of "
    "Statistical Planning and Inference.",
    symbols={"max_model_error": r"e_{\max}"},
)
Result = tuple[Array, Array, Array]
"""Next observations, rewards and terminations."""
Judging = tuple[Callable[[Array, Array], Array], float, float | None]
"""The distance between two elements, and the arguments of `Discrepancy.error`."""


@dataclass
class Trust:
    """Running averages of the model's performance. Checkpoints hold these fields."""

    rows: int = 0
    model_miss: float = 0.0
    copy_miss: float = 0.0  # the miss of predicting that nothing changes
    reward_miss: float = 0.0
    termination_miss: float = 0.0
    largest_reward: float = 0.0
    usual_uncertainty: float = 0.0
    reward_loss: float = 0.0  # on its own batches, where a rare reward counts for more
    discrepancies: list[Discrepancy] = field(default_factory=list)  # reward, ending, each part
    errors: list[float] = field(default_factory=lambda: [0.0, 0.0, 1.0])  # likewise
    drifts: list[float] = field(default_factory=list)  # for each class of a grid

    def __post_init__(self) -> None:
        self._past: dict[int, tuple[bytes, float, bool]] = {}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        fields = dict(stored)
        fields.setdefault("usual_uncertainty", fields.pop("usual_doubt", 0.0))
        fields["discrepancies"] = [Discrepancy(**each) for each in stored.get("discrepancies", ())]
        return cls(**fields)

    @property
    def observation_error(self) -> float:
        """0 for a perfect model of a deterministic game; 1 for copying the last observation."""
        return max(self.model_miss, 0.0) / max(self.copy_miss, 1e-12) if self.rows else 1.0

    @property
    def error(self) -> float:
        """0 for a right model of any game, and about 1 for each thing that it wholly misses."""
        reward, ending, *parts = self.errors
        return reward + ending + max(parts)

    def horizon(self, config: DynaSettings) -> int:
        """Returns how many steps a rollout may take. Only observations' errors compound.

        A model may have every cell's odds right and still lose or double objects, so drift counts.
        """
        if config.max_model_error is None:
            return config.horizon
        worst = max(*self.errors[2:], *self.drifts, 1e-9)
        return int(np.clip(_ROLLOUT_ERROR / worst, 1, config.horizon))

    def reliance(self, config: DynaSettings) -> float:
        """Returns the factor, from 0 to 1, on the share of imagined transitions in a batch."""
        return max(0.0, 1 - self.error / (config.max_model_error or math.inf))

    def forget_steps(self) -> None:
        """A logged step that is drawn again shows nothing of the game's noise."""
        self._past.clear()

    def note_rewards(self, rewards: Array) -> None:
        self.largest_reward = max(self.largest_reward, float(np.abs(rewards).max()))

    def note_training(self, reward_loss: float) -> None:
        self.reward_loss += 0.5 * (reward_loss - self.reward_loss)

    def measure(
        self, spec: Spec, dynamics: Dynamics, fresh: Transitions, rng: np.random.Generator
    ) -> tuple[Outcome, dict[str, float]]:
        """Takes in fresh real rows. Returns what the model made of them, and its accuracy."""
        first, second = (_observed(spec, dynamics, fresh, rng) for _ in range(2))
        asked, fresh, spec = fresh, spec.observed_steps(fresh), spec.observation
        self.rows += fresh.size
        self.note_rewards(fresh.reward)
        # Early on the model improves fast, so the averages are short.
        rate = min(1.0, fresh.size / min(_MEMORY_STEPS, self.rows / 4))
        model_miss, copy_miss = misses(spec, first.next_obs, second.next_obs, fresh)
        latest = {
            "model_miss": model_miss,
            "copy_miss": copy_miss,
            "reward_miss": np.abs(first.reward - fresh.reward).mean(),
            "termination_miss": (first.terminated != fresh.terminated).mean(),
            "usual_uncertainty": np.quantile(first.uncertainty, uncertainty_cut.QUANTILE),
        }
        for name, value in latest.items():
            setattr(self, name, float(getattr(self, name) + rate * (value - getattr(self, name))))
        lucky = np.zeros(fresh.size, bool)
        # Only a model of discrete observations is cheap enough to ask again.
        if spec.main.kind == "discrete" and any(d.is_noisy for d in self.discrepancies[:2]):
            lucky = _missed_by_luck(dynamics, first, second, asked, rng)
        self._compare(spec, first, second, fresh, rate, lucky)
        if spec.main.kind == "grid":
            now = drifts(spec, first.next_obs, fresh)
            self.drifts = ((1 - rate) * np.array(self.drifts or now) + rate * now).tolist()
        return first, accuracy(spec, first, fresh, self.largest_reward or 1.0)

    def _compare(
        self,
        spec: Spec,
        first: Outcome,
        second: Outcome,
        fresh: Transitions,
        rate: float,
        lucky: Array,
    ) -> None:
        real = fresh.next_obs, fresh.reward, fresh.terminated
        earlier, repeats = self._earlier(spec, fresh)
        unskilled = (
            copied_on(spec, fresh.obs),
            np.full(fresh.size, np.median(fresh.reward)),
            np.zeros(fresh.size, bool),
        )
        columns = (
            _columns(spec, result) for result in (first[:3], second[:3], real, unskilled, earlier)
        )
        kinds: list[Judging] = [
            (_reward_gap, _RARE_REWARD, self.largest_reward or 1.0),
            (np.not_equal, _RARE_ENDING, 1.0),
        ]
        kinds += [_of_part(part) for part in spec.leaves]
        self.discrepancies = self.discrepancies or [Discrepancy() for _ in kinds]
        self.errors = []
        for (gap, rare, size), running, (x, other, y, base, past) in zip(
            kinds, self.discrepancies, zip(*columns, strict=True), strict=True
        ):
            spread = gap(x, other).astype(float)
            missed = (gap(x, y).astype(float) + gap(other, y)) / 2
            varying = spread**2 + (missed**2 * lucky[:, None, None] if gap is _reward_gap else 0)
            each = missed, spread, varying, gap(base, y), gap(past, y)
            running.add(Distances(*(np.sum(d, axis=1, dtype=float) for d in each)), repeats, rate)
            self.errors.append(min(running.error(rare, size), _WORST))

    def _earlier(self, spec: Spec, fresh: Transitions) -> tuple[Result, float]:
        """Returns what followed each step the last time, or else now, and the share of repeats."""
        next_obs, reward, ended = (
            fresh.next_obs.copy(),
            fresh.reward.copy(),
            fresh.terminated.copy(),
        )
        repeats = 0
        for i in range(fresh.size if spec.main.kind != "pixels" else 0):
            key = hash((fresh.obs[i].tobytes(), int(fresh.action[i])))
            now = next_obs[i].tobytes(), reward[i], ended[i]
            if past := self._past.pop(key, None):
                next_obs[i].flat, reward[i], ended[i] = (
                    np.frombuffer(past[0], spec.dtype),
                    *past[1:],
                )
                repeats += 1
            self._past[key] = now
        most = int(_REMEMBERED_BYTES / (spec.nbytes + 200))
        if len(self._past) > most:
            self._past = dict(list(self._past.items())[most // 2 :])
        return (next_obs, reward, ended), repeats / fresh.size


def _observed(
    spec: Spec, dynamics: Dynamics, rows: Transitions, rng: np.random.Generator
) -> Outcome:
    outcome = dynamics.step(rows.obs, rows.action, rng)
    return outcome._replace(next_obs=spec.observed(outcome.next_obs))


def _missed_by_luck(
    dynamics: Dynamics,
    first: Outcome,
    second: Outcome,
    fresh: Transitions,
    rng: np.random.Generator,
) -> Array:
    """Says where both samples missed a reward that the model does give now and then.

    A rare reward is judged on a handful of steps, so one such miss would end all trust.
    """
    lucky = np.zeros(fresh.size, bool)
    missed = _reward_gap(first.reward, fresh.reward) * _reward_gap(second.reward, fresh.reward) > 0
    if missed.any():
        again = fresh.take(np.flatnonzero(missed).repeat(_RETRIES))
        gaps = _reward_gap(dynamics.step(again.obs, again.action, rng).reward, again.reward)
        lucky[missed] = (gaps.reshape(-1, _RETRIES) == 0).any(axis=1)
    return lucky


def _columns(spec: Spec, result: Any) -> Iterator[Array]:
    """Yields reward, termination and each part, as [steps, elements, groups]."""
    next_obs, reward, terminated = result
    yield from (reward[:, None, None], terminated[:, None, None])
    for part, batch in zip(spec.leaves, spec.split(next_obs), strict=True):
        if part.kind == "pixels":  # all of it, since planes that are no stack are not shifted
            yield batch.reshape(len(batch), -1, 1)
        else:
            groups = part.frame.shape[-1]
            yield batch[..., :groups].reshape(len(batch), -1, groups)


def _of_part(part: Spec) -> Judging:
    if part.classes:
        return np.not_equal, _RARE_CHANGE, 1.0
    if part.kind == "pixels":
        return lambda a, b: np.subtract(a, b, dtype=np.float32) ** 2, _RARE_CHANGE, None
    return lambda a, b: np.abs(np.subtract(a, b, dtype=float)), _RARE_CHANGE, None


def _reward_gap(first: Array, second: Array) -> Array:
    gap = np.abs(np.subtract(first, second, dtype=float))
    return np.where(gap > _REWARD_TOLERANCE * np.maximum(np.abs(first), np.abs(second)), gap, 0)


def appraise(
    spec: Spec, dynamics: Dynamics, rows: Transitions, rng: np.random.Generator
) -> dict[str, float]:
    """Returns a model's accuracy and its `observation_error` on one set of real rows."""
    some = slice(None, None, math.ceil(rows.size / _SAMPLED_TWICE))
    first, second = (_observed(spec, dynamics, each, rng) for each in (rows, rows.take(some)))
    rows, spec = spec.observed_steps(rows), spec.observation
    right = accuracy(spec, first, rows, float(np.abs(rows.reward).max()) or 1.0)
    missed, copying = misses(spec, first.next_obs[some], second.next_obs, rows.take(some))
    trust = Trust(rows=rows.size, model_miss=missed, copy_miss=copying)
    return right | {"observation_error": trust.observation_error, "transitions": rows.size}
