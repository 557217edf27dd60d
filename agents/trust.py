"""Measures the model on real steps that it has not trained on, and decides how far to use it."""

from dataclasses import dataclass

import numpy as np

from ..settings.groups import DynaSettings
from ..specs import Array, Dynamics, Outcome, Spec, Transitions

_MEMORY_ROWS = 1000  # the running averages cover about this many real steps
_ROLLOUT_ERROR = 0.5  # a rollout may add up this much error
_MIN_UNCERTAINTY_LIMIT = 0.5
_ACCURATE = 0.02  # below this error the model trains less and less
_LEAST_EFFORT = 0.2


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

    @property
    def observation_error(self) -> float:
        """0 for a perfect model of a deterministic game; 1 for copying the last observation."""
        return max(self.model_miss, 0.0) / max(self.copy_miss, 1e-12) if self.rows else 1.0

    @property
    def error(self) -> float:
        reward_error = self.reward_miss / (self.largest_reward or 1.0)
        return self.observation_error + reward_error + self.termination_miss

    def horizon(self, config: DynaSettings) -> int:
        """Returns how many steps a rollout may take."""
        return int(np.clip(_ROLLOUT_ERROR / max(self.error, 1e-9), 1, config.horizon))

    def reliance(self, config: DynaSettings) -> float:
        """Returns the factor, from 0 to 1, on the share of imagined rows in a batch."""
        return max(0.0, 1 - self.error / config.max_model_error)

    def effort(self) -> float:
        """Returns the factor on the number of model updates."""
        return float(np.clip(max(self.error, self.reward_loss) / _ACCURATE, _LEAST_EFFORT, 1))

    def note_training(self, reward_loss: float) -> None:
        self.reward_loss += 0.1 * (reward_loss - self.reward_loss)

    def uncertainty_limit(self, config: DynaSettings) -> float:
        """Returns the uncertainty above which the model is taken to be away from its data."""
        if config.uncertainty_limit is not None:
            return config.uncertainty_limit
        return max(2 * self.usual_uncertainty, _MIN_UNCERTAINTY_LIMIT)

    def measure(
        self, spec: Spec, dynamics: Dynamics, fresh: Transitions, rng: np.random.Generator
    ) -> tuple[Outcome, dict[str, float]]:
        """Takes in fresh real rows. Returns what the model made of them, and its accuracy."""
        first, second = (dynamics.step(fresh.obs, fresh.action, rng) for _ in range(2))
        self.rows += fresh.size
        self.largest_reward = max(self.largest_reward, float(np.abs(fresh.reward).max()))
        # Early on the model improves fast, so the averages are short.
        rate = min(1.0, fresh.size / min(_MEMORY_ROWS, self.rows / 4))
        model_miss, copy_miss = _misses(spec, first.next_obs, second.next_obs, fresh)
        latest = {
            "model_miss": model_miss,
            "copy_miss": copy_miss,
            "reward_miss": np.abs(first.reward - fresh.reward).mean(),
            "termination_miss": (first.terminated != fresh.terminated).mean(),
            "usual_uncertainty": np.quantile(first.uncertainty, 0.95),
        }
        for name, value in latest.items():
            setattr(self, name, float(getattr(self, name) + rate * (value - getattr(self, name))))
        return first, accuracy(spec, first, fresh, self.largest_reward or 1.0)


def appraise(
    spec: Spec, dynamics: Dynamics, rows: Transitions, rng: np.random.Generator
) -> dict[str, float]:
    """Returns a model's accuracy and its `observation_error` on one set of real rows."""
    trust = Trust()
    _, right = trust.measure(spec, dynamics, rows, rng)
    return right | {"observation_error": trust.observation_error, "transitions": rows.size}


def accuracy(spec: Spec, predicted: Outcome, real: Transitions, scale: float) -> dict[str, float]:
    """Returns the share of rows that are right: in each part, and `exact` in all at once."""
    right = {
        "reward": np.isclose(predicted.reward, real.reward, rtol=0.05, atol=1e-3 * scale),
        "termination": predicted.terminated == real.terminated,
    }
    if spec.categorical:  # numbers and pixels are never exactly right
        right["observation"] = (predicted.next_obs == real.next_obs).reshape(real.size, -1).all(1)
        right["exact"] = right["observation"] & right["reward"] & right["termination"]
    return {name: float(rows.mean()) for name, rows in right.items()}


def _misses(spec: Spec, first: Array, second: Array, real: Transitions) -> tuple[float, float]:
    """Returns the miss of the model and that of copying, summed over an observation's parts."""
    model = copying = 0.0
    columns = (spec.split(batch) for batch in (first, second, real.obs, real.next_obs))
    for part, *batches in zip(spec.leaves, *columns, strict=True):
        if part.frames > 1:  # only the newest frame is predicted
            batches = [batch[..., : part.frame.shape[-1]] for batch in batches]
        one, other, before, truth = batches
        copied = before
        if part.kind == "pixels":  # older frames shift along, and the newest is repeated
            copied = np.concatenate([before[:, 1:], before[:, -1:]], axis=1)
        ours, theirs = (
            _miss(part, *pair, before, truth) for pair in ((one, other), (copied, copied))
        )
        scale = max(theirs, 1.0) if spec.parts and part.kind == "pixels" else 1.0
        model, copying = model + ours / scale, copying + theirs / scale
    return model, copying


def _miss(spec: Spec, first: Array, second: Array, before: Array, truth: Array) -> float:
    """Estimates the squared error of a model's mean prediction from two of its samples.

    The product of the two samples' errors leaves out the model's own sampling noise, so a
    stochastic game's model is not blamed for it. Classes count as one-hot vectors.
    """
    if spec.classes:
        wrong = np.count_nonzero(first != truth) + np.count_nonzero(second != truth)
        return float(wrong - np.count_nonzero(first != second)) / len(truth)
    if spec.kind == "pixels":
        truth = truth.astype(np.float32)
        return float(np.mean((first - truth) * (second - truth)))
    truth = truth.astype(float)  # the squares of tiny or huge units are beyond float32
    change = np.mean((truth - before) ** 2, axis=0)
    moving = change > 0  # each entry counts the same, whatever its unit
    errors = np.mean((first - truth) * (second - truth), axis=0)[moving] / change[moving]
    return float(errors.sum())
