"""The model trains less once it has little left to learn."""

import numpy as np

from ...config import Config
from ...settings.part import Part
from .trust import Trust

_ACCURATE, _LEAST = 0.02, 0.2
PART = Part(
    name="Thinning of model updates",
    switch="thin_model_updates",
    stage="model",
    line=f"make as few as {_LEAST} of these updates, as the model gets exact or settles",
    equation=rf"w = \max\Big({_LEAST}, \min\big(1, \, m / {_ACCURATE}, \, "
    r"\max(T_M / t, \, 2 e_r + 2 e_d)\big)\Big)",
    text="To save time, w multiplies the model's updates after its warm-up. Here t counts real "
    "steps, and m is how far the model's "
    "samples miss fresh real steps, noise included, or its loss on rewards if that is greater. "
    "The last terms are its errors on rewards and endings, which put a settled model back to work. "
    "Without model_settles it never settles.",
    symbols={"model_settles": "T_M"},
)


def effort(config: Config, trust: Trust, real_steps: int) -> float:
    """Returns the factor on the number of model updates."""
    if not config.thin_model_updates:
        return 1.0
    steps = max(real_steps, 1)
    settled = max((config.model_settles or steps) / steps, _LEAST)
    reward_miss = trust.reward_miss / (trust.largest_reward or 1.0)
    missed = trust.observation_error + reward_miss + trust.termination_miss
    most = min(max(settled, 2 * sum(trust.errors[:2])), 1)
    return float(np.clip(max(missed, trust.reward_loss) / _ACCURATE, _LEAST, most))
