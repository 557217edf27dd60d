"""Rollouts go on exploring after real explorers have mostly stopped."""

from ...config import Config
from ...settings.part import Part

PART = Part(
    name="Exploring rollouts",
    switch="epsilon_imagined",
    stage="imagine",
    line="act with an epsilon of at least {epsilon_imagined}",
    equation=r"\hat\varepsilon = \max(\varepsilon, \varepsilon_I)",
    text="An imagined mistake costs nothing, and tells Q the value of an action that the policy "
    "seldom takes. Offline nothing explores, so the real epsilon counts as 0.",
    symbols={"epsilon_imagined": r"\varepsilon_I"},
)


def of(config: Config, real_epsilon: float) -> float:
    return max(real_epsilon, config.epsilon_imagined)
