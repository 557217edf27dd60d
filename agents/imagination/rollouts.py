"""Gathers the steps of imagined rollouts into one chunk of linked transitions."""

import numpy as np

from ...settings.part import Part
from ...specs import Array, Outcome, Spec, Transitions

PART = Part(
    name="Multi-step rollouts",
    switch="horizon",
    stage="imagine",
    line="go on from each s' that did not terminate, for up to {horizon} steps",
    equation=r"(s_{i+1}, r_i, d_i) \sim P_\phi(\cdot \mid s_i, a_i), \quad 0 \le i < H",
    text="One step from a real state teaches little that replay could not. Further steps reach "
    "states that no explorer has been in.",
    source="Holland, Talvitie and Bowling (2018). The effect of planning shape on Dyna-style "
    "planning in high-dimensional state spaces. arXiv:1806.01825.",
    symbols={"horizon": "H"},
)


class Rollouts:
    def __init__(self, spec: Spec, count: int) -> None:
        self._spec = spec
        self._steps: list[Transitions] = []
        self.going = np.arange(count)
        """The rollouts that go on, by the places of their starts."""
        self._parents = self.going  # and by their places in the last step
        self.dropped = 0
        """The steps that were stopped, or that the game could not have produced."""

    @property
    def transitions(self) -> Transitions:
        """In the types of replay, whichever ones a model returned."""
        blank = Transitions.empty(self._spec)
        pairs = zip(Transitions.join([blank, *self._steps]), blank, strict=True)
        return Transitions(*(column.astype(each.dtype, copy=False) for column, each in pairs))

    def extend(
        self, obs: Array, action: Array, outcome: Outcome, stop: Array, *, last: bool
    ) -> Array:
        """Adds one step of each rollout. Returns the observations of those that go on."""
        next_obs, reward, terminated, _ = outcome
        kept = self._spec.valid(next_obs) & np.isfinite(reward) & ~stop
        self.dropped += int((~kept).sum())
        unlinked = np.zeros(len(obs), np.int32)
        step = Transitions(obs, action, reward, next_obs, terminated, ~terminated & last, unlinked)
        step = step.take(kept)
        if self._steps:
            before, parents = self._steps[-1], self._parents[kept]
            before.successor[parents] = before.size - parents + np.arange(step.size)
        self._steps.append(step)
        self._parents = np.flatnonzero(~step.terminated)
        self.going = self.going[kept][self._parents]
        return step.next_obs[self._parents]
