"""A new step pushes out an old one from the same place, so that news is not outvoted."""

from collections import defaultdict, deque

import numpy as np

from ..settings.part import Part
from ..specs import Spec, Transitions

_CELL = 0.5  # in standard deviations
SCALED_BY = 256
"""The steps whose deviations size a vector's cells. Until then none is forgotten."""
PART = Part(
    name="Local forgetting",
    switch="local_forgetting",
    stage="batch",
    line="of the real steps with one action in one place, draw only the last {local_forgetting}",
    equation=r"P_i \leftarrow 0 \text{ if } \big|\{j > i : c(s_j) = c(s_i), \, a_j = a_i\}\big| "
    r"\ge N_L",
    text="When a game changes, old steps contradict new ones, and a short buffer would lose what "
    "was learned elsewhere. A place c is the observation, with each entry of a vector rounded "
    f"down to {_CELL} of its deviation. It holds for the model's batches and for the starts of "
    "rollouts too. The price is that chance is judged from those few steps.",
    source="After Rahimi-Kalahroudi, Rajendran, Momennejad, van Seijen and Chandar (2023). Replay "
    "buffer with local forgetting for adapting to local environment changes in deep model-based "
    "reinforcement learning. CoLLAs.",
    symbols={"local_forgetting": "N_L"},
)


class Forgetting:
    def __init__(self, spec: Spec, most: int, first: Transitions) -> None:
        self._spec, self._most = spec, most
        self._places = defaultdict[int, deque[int]](deque)
        parts = zip(spec.leaves, spec.split(first.obs), strict=True)
        self._cells = [_CELL * x.std(axis=0) if p.kind == "vector" else None for p, x in parts]

    def displaced(self, steps: Transitions, numbers: range) -> list[int]:
        """Takes in steps, by their numbers. Returns those of the earlier ones to be forgotten."""
        parts = [
            part if cell is None else np.floor(part / np.where(cell > 0, cell, 1))
            for part, cell in zip(self._spec.split(steps.obs), self._cells, strict=True)
        ]
        found = []
        for number, action, *place in zip(numbers, steps.action.tolist(), *parts, strict=True):
            others = self._places[hash((action, *(each.tobytes() for each in place)))]
            others.append(number)
            if len(others) > self._most:
                found.append(others.popleft())
        return found
