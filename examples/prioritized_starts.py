"""Rollouts that start where the TD error is large, after Moore and Atkeson (1993).

dyna-dqn --method dyna_dqn.examples.prioritized_starts:PrioritizedStarts --start_exponent 2
"""

from dataclasses import dataclass

from dyna_dqn.agents.dyna import Dyna
from dyna_dqn.api import setting
from dyna_dqn.specs import Array


class PrioritizedStarts(Dyna):
    @dataclass(frozen=True)
    class Settings:
        start_exponent: float = setting(1.0, "the exponent on TD errors; 0 is uniform", least=0)

    def rollout_starts(self, count: int) -> Array:
        errors = self.replay.priorities.astype(float)
        odds = errors**self.config.start_exponent
        chosen = self.rng.choice(len(odds), count, p=odds / odds.sum())
        self.log("Starts/td_error", errors[chosen])
        return self.replay.get(chosen).obs
