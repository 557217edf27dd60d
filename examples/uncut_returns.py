"""Imagined n-step returns that run on through exploring actions, while real ones are cut.

dyna-dqn --method dyna_dqn.examples.uncut_returns:UncutReturns --game ButtonGrid-v0

They are biased towards what exploring does. --cut_tolerance none does this to both kinds.
"""

from dyna_dqn.agents.dyna import Dyna


class UncutReturns(Dyna):
    def setup(self) -> None:
        if self.is_learner:
            self.imagined_replay.cut_tolerance = None
