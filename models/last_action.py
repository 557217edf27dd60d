"""The simplest memory: the action that led to an observation."""

import numpy as np

from ..settings.part import Part
from ..specs import START, Array, Spec, States, Transitions

PART = Part(
    name="The last action",
    switch="last_action",
    stage="network",
    line="s is the observation and the action that led to it",
    equation=r"s_t = \big(o_t, \, \mathrm{onehot}(a_{t-1})\big)",
    text="Where a control acts late, or sticks, a frame does not say what the next action will do. "
    "Q and the model read it as they would a memory. Where it is unknown, as at an episode's "
    "start, it is all zeros, which they take for the average action.",
    source="Katsikopoulos and Engelbrecht (2003). Markov decision processes with delays and "
    "asynchronous cost collection. IEEE Transactions on Automatic Control.",
)


class LastAction(States):
    """It learns nothing, so replay can keep whole states."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec.with_memory(spec.num_actions))

    def following(self, states: Array, action: Array, obs: Array) -> Array:
        return self.spec.state(obs, action[:, None] == np.arange(self.spec.num_actions))

    def of_logged(self, steps: Transitions) -> Transitions:
        before, places = np.full(steps.size, START), np.arange(steps.size) + steps.successor
        linked = (steps.successor > 0) & (places < steps.size)
        before[places[linked]] = steps.action[linked]
        return steps._replace(
            obs=self.following(steps.obs, before, steps.obs),
            next_obs=self.following(steps.obs, steps.action, steps.next_obs),
        )
