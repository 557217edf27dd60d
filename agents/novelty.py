"""Exploring by counts: where to go, and when a policy needs the help."""

import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..specs import HEADINGS, Array, Dynamics, Spec

_COUNTS = 2**23  # one for each slot and action; things that share a slot are counted together
MOST_ACTIONS_ASKED = 32
"""With more, asking a model about each would cost more than learning does."""
# These three are in visits to an observation.
_SITUATIONS = 4.0  # the weight of the logarithm of a situation's visits
_STAYING = 6.0  # the cost of an action that changes nothing
_UNTRIED = 20.0  # the worth of an action never tried in such surroundings, whatever a model says

_LOOP_STEPS = 8
_LONGEST_DETOUR = 128
_SHORTER = 0.92
_MOST_ESCAPES = 0.04  # the share of repeated steps that may end differently


class Novelty:
    """Counts visits to each observation, and to each situation, and steers to the least visited.

    A grid's situation is where the controlled object is, and which classes are in view. It carries
    over between levels, so a door that is seldom open stays worth opening in a new room.
    """

    def __init__(self, spec: Spec, focus: Callable[[Array], Array]) -> None:
        """`focus` marks the controlled object's cells in a batch of grids."""
        self._spec, self._focus = spec, focus
        self._tried = np.zeros((_COUNTS // spec.num_actions, spec.num_actions), np.uint32)

    def remember(self, obs: Array, actions: Array) -> None:
        np.add.at(self._tried, (self._places(obs), actions), 1)

    def least_tried(self, obs: Array, rng: np.random.Generator) -> Array:
        """Needs no model."""
        tries = self._tried[self._places(obs)]
        return self._least(obs, _wear(tries), tries, rng)

    def least_visited(self, dynamics: Dynamics, obs: Array, rng: np.random.Generator) -> Array:
        """Asks a model where each action leads."""
        count = self._spec.num_actions
        before = obs.repeat(count, axis=0)
        outcome = dynamics.step(before, np.tile(range(count), len(obs)), rng)
        tries = self._tried[self._places(np.concatenate([obs, outcome.next_obs]))]
        wear = _wear(tries[:, len(obs) :].sum(axis=2))
        wear += _STAYING * (outcome.next_obs == before).reshape(len(before), -1).all(axis=1)
        return self._least(obs, wear.reshape(-1, count), tries[:, : len(obs)], rng)

    def _least(self, obs: Array, wear: Array, tries: Array, rng: np.random.Generator) -> Array:
        wear = wear - _UNTRIED / (1.0 + tries[2]) ** 2 + 0.1 * rng.random(wear.shape)
        return np.asarray(np.where(self._spec.legal_actions(obs), wear, np.inf).argmin(axis=1))

    def _places(self, obs: Array) -> Array:
        """Returns [3, batch]: where each observation, situation and surroundings are counted."""
        views = [obs, *self._views(obs)] if self._spec.main.kind == "grid" else [obs] * 3
        slots = [_slots(view, salt) % len(self._tried) for salt, view in enumerate(views)]
        return np.array(slots)

    def _views(self, obs: Array) -> tuple[Array, Array]:
        """Surroundings are the classes in view, and the cell faced, or else the four beside."""
        main, (cells, place, present) = self._spec.main, self._read(obs)
        steps = np.array(HEADINGS)[place[:, 2:] if main.has_agent else None]
        near = np.clip(place[:, None, :2] + steps, 0, np.subtract(main.shape[:2], 1))
        beside = cells[np.arange(len(obs))[:, None], near[..., 0], near[..., 1]]
        return np.hstack([place, present]), np.hstack([beside.reshape(len(obs), -1), present])

    def _read(self, obs: Array) -> tuple[Array, Array, Array]:
        """Returns the newest cells, the object's (x, y, heading), and which classes are in view."""
        main, grids, rows = self._spec.main, self._spec.split(obs)[0], np.arange(len(obs))
        # Of a grid with an agent, only the objects count: colours may be mere noise.
        classes = main.classes[:1] if main.has_agent else main.frame.classes
        cells = grids[..., : len(classes)]
        present = np.zeros((len(obs), sum(classes)), bool)
        present[rows[:, None, None, None], cells + np.cumsum([0, *classes[:-1]])] = True
        held = cells[..., 0] >= main.first_agent_class if main.has_agent else self._focus(grids)
        x, y = np.divmod(held.reshape(len(obs), -1).argmax(axis=1), main.shape[1])
        heading = np.zeros_like(x)
        if main.has_agent:
            heading = np.maximum(cells[rows, x, y, 0].astype(int) - main.first_agent_class, 0)
            present = present[:, : main.first_agent_class]
        return cells, np.column_stack([x, y, heading]), present


class Detours:
    """Sends an environment exploring when the policy goes round in circles there.

    Each loop doubles the length of the next detour, and each other step shortens it. So a policy
    that knows nothing hardly acts, and one with a flaw is only helped past it. In a game where the
    same step often ends differently, waiting may pay, and there are no detours.
    """

    def __init__(self, envs: int) -> None:
        self._walks = deque(_Walk() for _ in range(envs))
        self._repeats = self._escapes = 0

    def under_way(self, obs: Array) -> Array:
        """Says which environments are on a detour at this step. They come in turn."""
        return np.array([self._arrive(slot) for slot in _slots(obs).tolist()], bool)

    def remember(self, obs: Array, actions: Array) -> None:
        steps = zip(_slots(obs).tolist(), actions.tolist(), strict=True)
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


def _wear(visits: Array) -> Array:
    return np.asarray(visits[0] + _SITUATIONS * np.log1p(visits[1]))


def _slots(batch: Array, salt: int = 0) -> Array:
    start = zlib.crc32(bytes([salt]))  # a start of 1 would give class 0 the slot of class 1
    return np.array([zlib.crc32(each.tobytes(), start) for each in batch], int)
