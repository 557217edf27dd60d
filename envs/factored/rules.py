"""Each game's rules, on batches. They serve as its environment and as its true dynamics.

In every game, a step has a small chance of jumping to the rewarding state, which takes exploration
out of the comparison. The reward depends on the state in which the step is taken.
"""

import functools
import itertools
import math
from collections import deque
from typing import Any

import numpy as np

from ...specs import Array, Outcome

MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])
PLAYER = 0
Rng = np.random.Generator
Cell = tuple[int, ...]


class Rules:
    shape: tuple[int, ...]
    actions = len(MOVES)
    jump: float

    def first(self, rng: Rng) -> Array:
        """Draws the first observation of an episode."""
        raise NotImplementedError

    def step(self, obs: Array, action: Array, rng: Rng) -> Outcome:
        raise NotImplementedError

    def best_actions(self, obs: Array) -> Array:
        """Marks the actions of the best policy, for one observation. It ignores the jumps."""
        raise NotImplementedError

    def _jumps(self, count: int, rng: Rng) -> Array:
        return rng.random(count) < self.jump


class PanFlute(Rules):
    """Lights rise through pipes of 1 to `pipes` cells. All tops lit at once pay 1."""

    def __init__(self, pipes: int = 9) -> None:
        _require(1 <= pipes <= 64, "pipes must be from 1 to 64")
        self.tops = np.cumsum(np.arange(1, pipes + 1)) - 1
        self.bottoms = self.tops - np.arange(pipes)
        self.shape, self.actions, self.jump = (int(self.tops[-1]) + 1,), pipes, 1 / pipes**2

    def first(self, rng: Rng) -> Array:
        return np.zeros(self.shape, np.uint8)

    def step(self, obs: Array, action: Array, rng: Rng) -> Outcome:
        following = np.roll(obs, 1, axis=1)
        following[:, self.bottoms] = action[:, None] == np.arange(self.actions)
        following[np.ix_(self._jumps(len(obs), rng), self.tops)] = 1
        return _outcome(following, obs[:, self.tops].all(axis=1), np.zeros(len(obs), bool))

    def best_actions(self, obs: Array) -> Array:
        """Goes on with the tune, from the longest pipe to the shortest, that is furthest along."""
        pipes = np.arange(self.actions)
        for pipe in pipes:  # in the end the longest, which needs nothing before it
            longer = pipes[pipe + 1 :]
            if obs[self.bottoms[longer] + longer - pipe - 1].all():
                break
        return np.asarray(pipes == pipe)


class ButtonGrid(Rules):
    """Planes: player, buttons on, buttons off. Entering a button toggles it. All on pay 1."""

    ON, OFF = 1, 2

    def __init__(self, size: int = 5, buttons: int = 3) -> None:
        _require(
            2 <= size <= 64 and 1 <= buttons <= size**2,
            "size must be from 2 to 64, with room for at least one button",
        )
        self.shape, self._buttons, self.jump = (size, size, 3), buttons, 1 / (10 * size**2)

    def first(self, rng: Rng) -> Array:
        planes = np.zeros(self.shape, np.uint8)
        cells = planes.reshape(-1, 3)
        cells[rng.choice(len(cells), self._buttons, replace=False), self.OFF] = 1
        cells[rng.integers(len(cells)), PLAYER] = 1
        return planes

    def step(self, obs: Array, action: Array, rng: Rng) -> Outcome:
        before = _places(obs[..., PLAYER])
        after = np.clip(before + MOVES[action], 0, self.shape[0] - 1)
        following = _with_player(obs, after)
        moved = np.flatnonzero((after != before).any(axis=1))
        entered = moved, *after[moved].T
        following[entered] = following[entered][:, [PLAYER, self.OFF, self.ON]]
        jumped = self._jumps(len(obs), rng)
        following[jumped, ..., self.ON] |= following[jumped, ..., self.OFF]
        following[jumped, ..., self.OFF] = 0
        paid = ~obs[..., self.OFF].any(axis=(1, 2))
        for place in np.flatnonzero(paid):
            following[place] = self.first(rng)
        return _outcome(following, paid, np.zeros(len(obs), bool))

    def best_actions(self, obs: Array) -> Array:
        buttons = tuple(map(tuple, np.argwhere(obs[..., self.ON] | obs[..., self.OFF]).tolist()))
        off = sum(1 << i for i, button in enumerate(buttons) if obs[(*button, self.OFF)])
        if not off:
            return np.ones(self.actions, bool)
        here = tuple(np.argwhere(obs[..., PLAYER])[0].tolist())
        steps = _button_distances(self.shape[0], buttons)
        left = np.array(
            [steps[_press(self.shape[0], buttons, here, off, m)] for m in MOVES.tolist()]
        )
        return np.asarray(left == left.min())


class ProcMaze(Rules):
    """Planes: player, goal, wall, open. Each step pays -1, and one taken on the goal ends it."""

    GOAL, WALL, OPEN = 1, 2, 3

    def __init__(self, size: int = 6) -> None:
        _require(2 <= size <= 64, "size must be from 2 to 64")
        self.shape = (size, size, 4)
        self.jump = 0.1 / ((size + 1) * math.ceil(size / 2) - size % 2)

    def first(self, rng: Rng) -> Array:
        """Carves by random depth-first search, opening only cells with one open neighbour."""
        size = self.shape[0]
        carved: set[Cell] = set()
        stack = [(int(rng.integers(size)), int(rng.integers(size)))]
        while stack:
            cell = stack.pop()
            around = _neighbours(cell, size)
            if cell not in carved and sum(each in carved for each in around) <= 1:
                carved.add(cell)
                stack += [around[i] for i in rng.permutation(len(around))]
        planes, cells = np.zeros(self.shape, np.uint8), np.array(sorted(carved))
        planes[(*cells.T, self.OPEN)] = 1
        planes[..., self.WALL] = 1 - planes[..., self.OPEN]
        for plane in (PLAYER, self.GOAL):
            planes[(*cells[rng.integers(len(cells))], plane)] = 1
        return planes

    def step(self, obs: Array, action: Array, rng: Rng) -> Outcome:
        before, goal = _places(obs[..., PLAYER]), self._goals(obs)
        after = np.clip(before + MOVES[action], 0, self.shape[0] - 1)
        blocked = self._walls(obs)[np.arange(len(obs)), *after.T] > 0
        ended = (before == goal).all(axis=1)
        after = np.where(blocked[:, None], before, after)
        after = np.where((self._jumps(len(obs), rng) | ended)[:, None], goal, after)
        return _outcome(_with_player(obs, after), np.full(len(obs), -1), ended)

    def best_actions(self, obs: Array) -> Array:
        size, walls = self.shape[0], self._walls(obs[None])[0]
        goal, here = (
            tuple(each[0].tolist())
            for each in (self._goals(obs[None]), _places(obs[None, ..., PLAYER]))
        )
        steps, frontier = {goal: 0}, deque([goal])
        while frontier:
            cell = frontier.popleft()
            fresh = [
                each for each in _neighbours(cell, size) if each not in steps and not walls[each]
            ]
            steps |= dict.fromkeys(fresh, steps[cell] + 1)
            frontier += fresh
        left = np.array(
            [steps.get((here[0] + dx, here[1] + dy), steps[here]) for dx, dy in MOVES.tolist()]
        )
        return np.asarray((left == left.min()) | (here == goal))

    def _goals(self, obs: Array) -> Array:
        return _places(obs[..., self.GOAL])

    def _walls(self, obs: Array) -> Array:
        return obs[..., self.WALL]


class OpenGrid(ProcMaze):
    """One plane, the player, and the goal in the far corner. There is nothing to generalise."""

    def __init__(self, size: int = 12) -> None:
        super().__init__(size)
        self.shape, self.jump = (size, size, 1), 0.1 / size

    def first(self, rng: Rng) -> Array:
        planes = np.zeros(self.shape, np.uint8)
        planes.flat[rng.integers(planes.size)] = 1
        return planes

    def _goals(self, obs: Array) -> Array:
        return np.full((len(obs), 2), self.shape[0] - 1)

    def _walls(self, obs: Array) -> Array:
        return np.zeros(obs.shape[:3], bool)


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _outcome(following: Array, reward: Any, ended: Array) -> Outcome:
    return Outcome(following, reward.astype(np.float32), ended, np.zeros(len(ended), np.float32))


def _places(planes: Array) -> Array:
    """[batch, width, height], each with one cell set -> [batch, 2]."""
    return np.stack(
        np.divmod(planes.reshape(len(planes), -1).argmax(axis=1), planes.shape[2]), axis=1
    )


def _with_player(obs: Array, places: Array) -> Array:
    moved = obs.copy()
    moved[..., PLAYER] = 0
    moved[np.arange(len(obs)), *places.T, PLAYER] = 1
    return moved


def _neighbours(cell: Cell, size: int) -> list[Cell]:
    x, y = cell
    around = (x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)
    return [each for each in around if min(each) >= 0 and max(each) < size]


def _press(
    size: int, buttons: tuple[Cell, ...], here: Cell, off: int, move: list[int]
) -> tuple[Cell, int]:
    """Returns the player's cell after a move, and the bits of the buttons that are then off."""
    there = here[0] + move[0], here[1] + move[1]
    if there not in _neighbours(here, size):
        return here, off
    return there, off ^ (1 << buttons.index(there) if there in buttons else 0)


@functools.lru_cache(maxsize=256)
def _button_distances(size: int, buttons: tuple[Cell, ...]) -> dict[tuple[Cell, int], int]:
    """Returns the steps from each state to all buttons on, by a search backwards from there."""
    steps = {(cell, 0): 0 for cell in itertools.product(range(size), repeat=2)}
    frontier = deque(steps)
    while frontier:
        cell, off = state = frontier.popleft()
        before = off ^ (1 << buttons.index(cell) if cell in buttons else 0)
        for earlier in ((each, before) for each in _neighbours(cell, size)):
            if earlier not in steps:
                steps[earlier] = steps[state] + 1
                frontier.append(earlier)
    return steps
