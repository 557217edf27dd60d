"""A run ends on single real steps, so that no shortcut's bias is left in Q."""

from ...settings.part import Part

PART = Part(
    name="A real finish",
    switch="real_finish",
    stage="batch",
    line="in the last {real_finish} of the run, turn to single real steps and a current target",
    equation=r"u = \min\big(1, \max(0, \, 2 (1 - p) / F - 1)\big)",
    text="Imagined steps have the model's errors, n-step returns count exploring actions, and "
    "slow copies of the weights remember both. So u multiplies the imagined share of a batch, "
    "n_step - 1, target_every and average_over. Nothing is imagined once it is 0.",
    symbols={"real_finish": "F"},
)


def unfinished(finish: float, progress: float) -> float:
    return min(max(2 * (1 - progress) / finish - 1, 0.0), 1.0) if finish else 1.0
