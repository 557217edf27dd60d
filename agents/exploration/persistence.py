"""An exploring action is kept up for several steps."""

import numpy as np

from ...settings.part import Part
from ...specs import Array, Spec
from .epsilon_greedy import Choice, Way

PART = Part(
    name="Temporally extended epsilon-greedy",
    switch="persistence",
    stage="act",
    line="repeat an exploring action for n <= {persistence} steps, with odds of 1 / n^2",
    equation=r"P(n) \propto n^{-2}, \quad 1 \le n \le n_{\max}",
    text="An exploring action lasts n steps, so most are brief and a few go far. It ends early "
    "with its episode, or where it is masked. Counts, where there are any, choose in its place "
    "while it lasts.",
    source="Dabney, Ostrovski and Barreto (2021). Temporally-extended epsilon-greedy exploration. "
    "ICLR.",
    symbols={"persistence": r"n_{\max}"},
)


class Persistence(Way):
    def __init__(self, spec: Spec, envs: int, longest: int) -> None:
        self._spec, self._turn = spec, 0
        self._actions, self._left = np.zeros(envs, int), np.zeros(envs, int)
        odds = np.arange(1.0, longest + 1) ** -2
        self._odds = odds / odds.sum()

    def revise(self, choice: Choice) -> None:
        rows = np.arange(len(choice.obs))
        envs = (self._turn + rows) % len(self._left)
        self._turn += len(rows)
        legal = self._spec.legal_actions(choice.obs)[rows, self._actions[envs]]
        goes_on = (self._left[envs] > 0) & legal
        fresh = choice.exploring() * choice.rng.choice(len(self._odds), len(rows), p=self._odds)
        self._left[envs] = np.where(goes_on, self._left[envs] - 1, fresh)
        choice.decide(goes_on, self._actions[envs][goes_on])
        self._actions[envs] = choice.actions

    def end_episodes(self, envs: Array) -> None:
        self._left[envs] = 0
