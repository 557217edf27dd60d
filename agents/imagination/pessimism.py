"""Where the model cannot tell what follows, an agent without a game expects the worst."""

import numpy as np

from ...settings.part import Part
from ...specs import Array, Outcome

PART = Part(
    name="Pessimistic halting",
    switch="pessimism",
    stage="imagine",
    line="in place of dropping a step, end the episode there with the worst logged return",
    equation=r"(r, d) \leftarrow \big(\min(0, \, \min_t G_t), \, 1\big)",
    text="G is the discounted return from a logged step to the end of its episode. A dropped step "
    "teaches Q nothing, and a halted one teaches it to keep to where the ensemble agrees. It lasts "
    "while offline, and for the first anneal_share of any real steps.",
    source="Kidambi, Rajeswaran, Netrapalli and Joachims (2020). MOReL: model-based offline "
    "reinforcement learning. NeurIPS.",
)


def halted(obs: Array, outcome: Outcome, stop: Array, reward: float) -> Outcome:
    next_obs = np.where(stop.reshape(-1, *[1] * (obs.ndim - 1)), obs, outcome.next_obs)
    rewards = np.where(stop, reward, outcome.reward)
    return Outcome(next_obs, rewards, outcome.terminated | stop, outcome.uncertainty)


def worst_return(rewards: Array, successors: Array, gamma: float) -> float:
    """Takes those columns of `Transitions`, in order."""
    returns = rewards.astype(float)
    for row in np.flatnonzero(successors)[::-1]:
        returns[row] += gamma * returns[row + successors[row]]
    return float(returns.min(initial=0))
