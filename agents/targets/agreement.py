"""The narrower the logged data, the more cautious Q is."""

import numpy as np

from ...config import Config
from ...settings.part import Part
from ...specs import Array

_ROWS = 2000
PART = Part(
    name="Caution by agreement",
    switch="conservative_least",
    stage="update",
    line="scale that weight down to {conservative_least} where the data looks random",
    equation=r"\alpha_C \leftarrow \alpha_0 + (\alpha_C - \alpha_0) \max(k, 0), \quad "
    r"k = \frac{\bar h - \bar c}{1 - \bar c}",
    text="h is 1 where a real step took the greedy action, c is the chance of that for a random "
    f"policy, and bars are running means over about {_ROWS:,} sampled steps, until the offline "
    "updates end. In random data every action is tried, and the conservative loss is only noise. "
    "In an expert's, it alone keeps Q from actions whose outcomes nobody has seen.",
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
    most, least = config.conservative, config.conservative_least
    return most if least is None or least > most else least + (most - least) * max(agreement, 0)
