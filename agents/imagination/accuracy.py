"""How near a model's samples came to what real steps did."""

import numpy as np

from ...specs import Array, Outcome, Spec, Transitions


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


def copied_on(spec: Spec, obs: Array) -> Array:
    """Predicts that nothing changes. Of pixels, older frames shift along."""
    parts = zip(spec.leaves, spec.split(obs), strict=True)
    return spec.join(
        [np.concatenate([x[:, 1:], x[:, -1:]], 1) if p.kind == "pixels" else x for p, x in parts]
    )


def misses(spec: Spec, first: Array, second: Array, real: Transitions) -> tuple[float, float]:
    """Returns the miss of the model and that of copying, summed over an observation's parts."""
    model = copying = 0.0
    batches = first, second, copied_on(spec, real.obs), real.next_obs
    for part, *own in zip(spec.leaves, *map(spec.split, batches), strict=True):
        one, other, copied, truth = (
            x[..., : part.frame.shape[-1]] for x in own
        )  # the newest frame
        ours, theirs = (
            _miss(part, *pair, copied, truth) for pair in ((one, other), (copied, copied))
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


def drifts(spec: Spec, predicted: Array, real: Transitions) -> Array:
    """For each class of a grid: how much more often than in the game its count changes."""
    classes = spec.main.frame.classes
    starts = np.arange(real.size)[:, None] * sum(classes) + np.cumsum([0, *classes[:-1]])

    def counts(obs: Array) -> Array:
        cells = spec.split(obs)[0][..., : len(classes)].astype(int)
        places = cells.clip(0, np.subtract(classes, 1)) + starts[:, None, None]
        return np.bincount(places.ravel(), minlength=real.size * sum(classes)).reshape(len(obs), -1)

    before, ours, theirs = map(counts, (real.obs, predicted, real.next_obs))
    return np.asarray((ours != before).mean(axis=0) - (theirs != before).mean(axis=0))
