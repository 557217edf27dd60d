"""Exploring actions go where the explorer has been least."""

import zlib
from collections.abc import Callable

import numpy as np

from ...settings.part import Part
from ...specs import HEADINGS, Array, Dynamics, Spec
from .epsilon_greedy import Choice, Way

_COUNTS = 2**23  # one for each slot and action; things that share a slot are counted together
_MOST_ACTIONS_ASKED = 32  # with more, asking a model about each would cost more than learning
# These three are in visits to an observation.
_SITUATIONS = 4.0  # the weight of the logarithm of a situation's visits
_IDLE = 6.0  # the cost of an idle step
_UNTRIED = 20.0  # the worth of an action never tried in such surroundings, whatever a model says

PART = Part(
    name="Count-based exploration",
    switch="novelty",
    stage="act",
    line="a share {novelty} of the exploring actions go where the counts are lowest",
    equation=rf"a = \arg\min_a \; N(s') + {_SITUATIONS:g} \log\big(1 + N(\phi(s'))\big) + "
    rf"{_IDLE:g} \, [\text{{idle}}] - \frac{{{_UNTRIED:g}}}{{\big(1 + N(\psi(s), a)\big)^2}}",
    text="N counts an explorer's visits, and those in replay when it started, by a hash, and s' is "
    "the model's sample for (s, a). A step is idle if it changes nothing, or ends the episode "
    "without a gain. In a "
    "grid, phi is the controlled object's place and heading, and psi the cell that it faces, or "
    "else the four beside it. Both add which classes are in view, and carry over between levels. "
    "Elsewhere both are the observation. Without a model, with a memory or the last action, or "
    f"with more than {_MOST_ACTIONS_ASKED} actions, the first two counts are of (s, a), and the "
    "third term goes.",
    source="Thrun (1992). Efficient exploration in reinforcement learning. Technical report "
    "CMU-CS-92-102. The hashing is from Tang et al. (2017). #Exploration: a study of count-based "
    "exploration for deep reinforcement learning. NeurIPS.",
)


class Counts(Way):
    def __init__(self, spec: Spec, share: float, focus: Callable[[Array], Array]) -> None:
        """`focus` marks the controlled object's cells in a batch of grids."""
        self._spec, self._share, self._focus = spec, share, focus
        self._tried = np.zeros((_COUNTS // spec.num_actions, spec.num_actions), np.uint32)

    def revise(self, choice: Choice) -> None:
        if not (rows := choice.exploring(self._share)).any():
            return
        # Where part of the game is hidden, a sample of what comes into view is new by chance.
        if choice.model and self._spec.num_actions <= _MOST_ACTIONS_ASKED and not self._spec.memory:
            choice.actions[rows] = self.least_visited(choice.model, choice.obs[rows], choice.rng)
        else:
            choice.actions[rows] = self.least_tried(choice.obs[rows], choice.rng)

    def remember(self, obs: Array, actions: Array) -> None:
        np.add.at(self._tried, (self._places(obs), actions), 1)

    @property
    def visits(self) -> Array:
        """[2, n]: the place and size of each count that is not zero."""
        places = np.flatnonzero(self._tried)
        return np.array([places, self._tried.flat[places]], np.int32)

    def recall(self, visits: Array) -> None:
        self._tried.flat[visits[0]] = visits[1]

    def least_tried(self, obs: Array, rng: np.random.Generator) -> Array:
        """Needs no model."""
        tries = self._tried[self._places(obs)]
        return self._least(obs, _wear(tries), tries, rng)

    def least_visited(self, dynamics: Dynamics, obs: Array, rng: np.random.Generator) -> Array:
        """Asks a model where each action leads."""
        count, seen = self._spec.num_actions, self._spec.observed
        before = obs.repeat(count, axis=0)
        outcome = dynamics.step(before, np.tile(range(count), len(obs)), rng)
        tries = self._tried[self._places(np.concatenate([obs, outcome.next_obs]))]
        wear = _wear(tries[:, len(obs) :].sum(axis=2))
        stays = (seen(outcome.next_obs) == seen(before)).reshape(len(before), -1).all(axis=1)
        wear += _IDLE * (stays | (outcome.terminated & (outcome.reward <= 0)))
        return self._least(obs, wear.reshape(-1, count), tries[:, : len(obs)], rng)

    def _least(self, obs: Array, wear: Array, tries: Array, rng: np.random.Generator) -> Array:
        wear = wear - _UNTRIED / (1.0 + tries[2]) ** 2 + 0.1 * rng.random(wear.shape)
        return np.asarray(np.where(self._spec.legal_actions(obs), wear, np.inf).argmin(axis=1))

    def _places(self, obs: Array) -> Array:
        """Returns [3, batch]: where each observation, situation and surroundings are counted."""
        seen = self._spec.observed(obs)
        views = [seen, *self._views(obs)] if self._spec.main.kind == "grid" else [seen] * 3
        slots = [hashes(view, salt) % len(self._tried) for salt, view in enumerate(views)]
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


def _wear(visits: Array) -> Array:
    return np.asarray(visits[0] + _SITUATIONS * np.log1p(visits[1]))


def hashes(batch: Array, salt: int = 0) -> Array:
    start = zlib.crc32(bytes([salt]))  # a start of 1 would give class 0 the slot of class 1
    return np.array([zlib.crc32(each.tobytes(), start) for each in batch], int)
