"""Rollouts that stop where an ensemble disagrees, and ever sooner as they get longer.

dyna-dqn --method dyna_dqn.examples.disagreement_cut:DisagreementCut --size_ensemble 3

A limit that is the same at every depth is built in, as --uncertainty_limit.
"""

from dataclasses import dataclass

from dyna_dqn.agents.dyna import Dyna
from dyna_dqn.api import UsageError, setting
from dyna_dqn.specs import Array, Outcome


class DisagreementCut(Dyna):
    @dataclass(frozen=True)
    class Settings:
        tolerance: float = setting(1.0, "the disagreement that a first step may have", least=0)

    def setup(self) -> None:
        if self.config.size_ensemble < 2:
            raise UsageError("DisagreementCut needs a size_ensemble of 2 or more")

    def stop_rollouts(self, obs: Array, action: Array, outcome: Outcome, depth: int) -> Array:
        stop: Array = outcome.uncertainty > self.config.tolerance / (1 + depth)
        self.log("Cut/share", stop)
        return stop
