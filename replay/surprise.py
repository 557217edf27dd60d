"""The model trains most on the steps that it gets wrong."""

import numpy as np

from ..settings.part import Part
from ..specs import Array

NEW, _LEAST, _MOST = 1.0, 1e-3, 20.0  # in nats
PART = Part(
    name="Prioritized model batches",
    switch="prioritized_model",
    stage="model",
    line="give half of a step's odds by the model's last loss on it, and weight that back",
    equation=r"P_i \propto 1 + L_i / \bar L, \quad w_i \propto 1 / P_i",
    text=f"So a door that opened once is seen often. A loss L is kept between {_LEAST} and "
    f"{_MOST:g} nats, and a new step's is {NEW:g}.",
    source="After Katharopoulos and Fleuret (2018). Not all samples are created equal: deep "
    "learning with importance sampling. ICML.",
)


def of(losses: Array) -> Array:
    return np.asarray(np.clip(losses, _LEAST, _MOST))


def draw(
    surprises: Array, kept: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Returns indexes, and every step's odds, whose mean is 1 among those `kept`."""
    odds = kept * (surprises / surprises[kept].mean() + 1) / 2
    mass = np.cumsum(odds, dtype=float)
    return np.searchsorted(mass, rng.random(count) * mass[-1], "right"), odds
