"""An environment is sent exploring when the policy goes round in circles there."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from ...settings.part import Part
from ...specs import Array
from .counts import hashes
from .epsilon_greedy import Choice, Way

_LOOP_STEPS = 8
_LONGEST_DETOUR = 128
_SHORTER = 0.92
_MOST_ESCAPES = 0.04  # the share of repeated steps that may end differently
PART = Part(
    name="Escaping from loops",
    switch="detours",
    stage="act",
    line="after the policy repeats a step, take only exploring actions for L steps",
    equation=rf"L \leftarrow \min(2 L, {_LONGEST_DETOUR}) \text{{ after a loop, or else }} "
    rf"\max({_SHORTER} L, 1)",
    text=f"A loop is a transition that the policy also made in its last {_LOOP_STEPS} steps. So a "
    "policy that knows nothing hardly acts, and one with a flaw is only helped past it. There are "
    f"no escapes in a game where over {_MOST_ESCAPES:.0%} of repeated steps end differently, since "
    "waiting may pay there.",
)


class Detours(Way):
    def __init__(self, envs: int) -> None:
        self._walks = deque(_Walk() for _ in range(envs))
        self._repeats = self._escapes = 0

    def revise(self, choice: Choice) -> None:
        choice.draws[self.under_way(choice.obs)] *= choice.epsilon

    def under_way(self, obs: Array) -> Array:
        """Says which environments are on a detour at this step. They come in turn."""
        return np.array([self._arrive(slot) for slot in hashes(obs).tolist()], bool)

    def remember(self, obs: Array, actions: Array) -> None:
        steps = zip(hashes(obs).tolist(), actions.tolist(), strict=True)
        for walk, step in zip(reversed(self._walks), reversed([*steps]), strict=False):
            walk.last = step

    def _arrive(self, slot: int) -> bool:
        self._walks.rotate(-1)
        walk = self._walks[-1]
        if (before := dict(walk.recent).get(walk.last)) is not None:
            self._repeats, self._escapes = self._repeats + 1, self._escapes + (before != slot)
        walk.recent.append((walk.last, slot))
        if walk.left:
            walk.left, walk.own_steps = walk.left - 1, 0
            return True
        circling = before == slot and (walk.last, slot) in [*walk.recent][-walk.own_steps - 1 : -1]
        if circling and self._escapes <= _MOST_ESCAPES * self._repeats:
            walk.left, walk.length = int(walk.length) - 1, min(2 * walk.length, _LONGEST_DETOUR)
            walk.own_steps = 0
            return True
        walk.length, walk.own_steps = max(_SHORTER * walk.length, 1), walk.own_steps + 1
        return False


@dataclass
class _Walk:
    """One environment's latest steps, each an observation's slot and an action."""

    last: tuple[int, int] = (-1, -1)
    recent: deque[tuple[tuple[int, int], int]] = field(
        default_factory=lambda: deque(maxlen=_LOOP_STEPS)
    )  # and where each led
    own_steps: int = 0  # since its last detour
    left: int = 0  # of its detour
    length: float = 1.0  # of its next one
