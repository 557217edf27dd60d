"""Exploring actions go where the model predicts something unlike the recent past."""

import math

import numpy as np

from ...settings.part import Part
from ...specs import Array, Dynamics, Spec
from .epsilon_greedy import Choice, Way

_MEMORY = 1024  # observations
PART = Part(
    name="Episodic novelty",
    switch="curiosity",
    stage="act",
    line="a share {curiosity} of the exploring actions go furthest from recent observations",
    equation=r"a = \arg\max_a \; \min_{m \in \mathcal{M}} \, \mathrm{Hamming}(s', m)",
    text=f"M holds an explorer's last {_MEMORY} observations, which must be made of categories, "
    "and s' is the model's sample for (s, a). A random walk finds a sparse reward rarely, because "
    "it keeps returning to where it was. Steps that end an episode are not avoided: they teach the "
    "danger, and bring a fresh level. Its share of the exploring actions comes first out "
    "of those that counts would choose.",
    source="After Badia et al. (2020). Never give up: learning directed exploration strategies. "
    "ICLR.",
)


class Curiosity(Way):
    def __init__(self, spec: Spec, share: float) -> None:
        self._spec, self._share, self._actions, main = spec, share, spec.num_actions, spec.main
        # Of a grid with an agent, only the objects count: colours may be mere noise.
        self._channels = 1 if main.has_agent else main.frame.shape[-1]
        self._seen = np.zeros((math.prod(main.shape[:-1]) * self._channels, _MEMORY), main.dtype)
        self._count = 0

    def revise(self, choice: Choice) -> None:
        if choice.model:
            self._keep(choice.obs)
            if (rows := choice.exploring(self._share)).any():
                choice.actions[rows] = self._choose(choice.model, choice.obs[rows], choice.rng)

    def _keep(self, obs: Array) -> None:
        places = (self._count + np.arange(len(obs))) % _MEMORY
        self._seen[:, places] = self._compared(obs).reshape(len(obs), -1).T
        self._count += len(obs)

    def _choose(self, dynamics: Dynamics, obs: Array, rng: np.random.Generator) -> Array:
        """Returns each observation's most novel action."""
        tried = np.tile(np.arange(self._actions), len(obs))
        outcome = dynamics.step(np.repeat(obs, self._actions, axis=0), tried, rng)
        seen = self._seen[:, : self._count]
        novelty = np.array(
            [
                (seen != o.reshape(-1, 1)).sum(axis=0, dtype=np.uint16).min()
                for o in self._compared(outcome.next_obs)
            ]
        )
        appeal = novelty + rng.random(len(tried))
        appeal[~self._spec.legal_actions(obs).ravel()] = -np.inf
        actions: Array = appeal.reshape(len(obs), -1).argmax(axis=1)
        return actions

    def _compared(self, obs: Array) -> Array:
        return self._spec.split(obs)[0][..., : self._channels]
