"""Epsilon stays high until there is something to be greedy about."""

from ...config import Config
from ...settings.part import Part
from ...specs import Transitions
from ..counters import Counters

PART = Part(
    name="Waiting for a reward",
    switch="epsilon_unrewarded",
    stage="act",
    line="until two real rewards have differed, keep epsilon at {epsilon_unrewarded} or above",
    equation=r"\varepsilon \ge \varepsilon_0 \text{ while } r_1 = r_2 = \dots = r_t",
    text="Every policy is as good until two rewards have differed. An ending counts as a reward "
    "of 0. Afterwards epsilon falls at its usual pace.",
    symbols={"epsilon_unrewarded": r"\varepsilon_0"},
)


def note_rewards(counters: Counters, steps: Transitions, *, are_first: bool) -> None:
    if steps.size and are_first:
        counters.first_reward = float(steps.reward[0])
    first = counters.first_reward
    counters.rewarded |= bool((steps.reward != first).any() or (first and steps.terminated.any()))


def least_epsilon(config: Config, counters: Counters) -> float:
    return 0.0 if counters.rewarded else config.epsilon_unrewarded
