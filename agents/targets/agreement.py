"""The narrower the logged data, the more cautious Q is, and the more it needs a model."""

import numpy as np

from ...config import Config
from ...settings.part import Part
from ...specs import Array

_ROWS = 2000
PART = Part(
    name="Caution by agreement",
    switch="conservative_least",
    stage="update",
    line="on data that looks random, lower that weight to {conservative_least} and imagine less",
    equation=r"\alpha_C \leftarrow \alpha_0 + (\alpha_C - \alpha_0) k, \quad "
    r"\rho \leftarrow \rho \, \big(1 - \kappa (1 - k)\big), \quad "
    r"k = \max\Big(0, \frac{\bar h - \bar c}{1 - \bar c}\Big)",
    text="h is 1 where a real step took the greedy action, c is the chance of that for a random "
    f"policy, and bars are running means over about {_ROWS:,} sampled steps, until the offline "
    "updates end. In random data every action is tried, so the conservative loss is only noise, "
    "and imagined steps outvote the few real rewards. In an expert's, that loss alone keeps Q from "
    "actions whose outcomes nobody has seen.",
    symbols={"conservative_least": r"\alpha_0"},
)


def revised(agreement: float, regrets: Array, legal: Array) -> float:
    """Takes some real steps' regrets, and their [steps, actions] flags."""
    choices = legal.sum(axis=1)
    if not (free := choices > 1).any():
        return agreement
    chance = np.mean(1 / choices[free])
    latest = (np.mean(regrets[free] == 0) - chance) / (1 - chance)
    return float(agreement + min(free.sum() / _ROWS, 1) * (latest - agreement))


def weight(config: Config, agreement: float) -> float:
    most, least = config.conservative, config.conservative_least or 0.0
    return least + (most - least) * max(agreement, 0) if _is_on(config) else most


def need_of_a_model(config: Config, agreement: float, caution: float) -> float:
    """Returns what multiplies the imagined share."""
    return 1 - caution * (1 - max(agreement, 0)) if _is_on(config) else 1.0


def _is_on(config: Config) -> bool:
    return config.conservative_least is not None and config.conservative_least < config.conservative
