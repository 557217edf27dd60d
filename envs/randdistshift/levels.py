"""Draws levels. A level depends on its settings and its seed alone."""

import random
from dataclasses import dataclass

import numpy as np

from ...specs import Array
from .rules import EMPTY, GOAL, KEY, LAVA, Rules

Point = tuple[int, int]
# For each split: the range of lava densities, and whether levels are transposed.
SPLITS = {
    "train": ((0.3, 0.4), False),
    "ood_0.25": ((0.2, 0.3), True),
    "ood_0.35": ((0.3, 0.4), True),
    "ood_0.45": ((0.4, 0.5), True),
    "ood_0.55": ((0.5, 0.6), True),
}
_TOWARDS = 0.65
_MAX_WALKS = 10_000


@dataclass(frozen=True)
class Levels:
    """A distribution of levels."""

    rules: Rules
    size: int
    density: tuple[float, float]
    transposed: bool

    def __post_init__(self) -> None:
        if not isinstance(self.size, int) or self.size < 4:
            raise ValueError(f"size must be a whole number of at least 4, not {self.size}")
        low, high = self.density
        most = 1 - 2 / self.size if self.size > 5 else 0.6
        if not 0 <= low <= high <= most:
            raise ValueError(f"density must be a range in [0, {most:.2f}], not {self.density}")

    def draw(self, seed: int) -> Array:
        """Returns a layout: uint8 [size, size] of class numbers, the agent among them."""
        rng, size = random.Random(seed), self.size
        column = rng.choice((0, size - 1))
        start, goal = (column, rng.randrange(size)), (size - 1 - column, rng.randrange(size))
        field = [(x, y) for x in range(1, size - 1) for y in range(size)]
        count = int(rng.uniform(*self.density) * len(field))
        key = rng.choice(field) if self.rules.key else None

        for _ in range(_MAX_WALKS):
            cleared = self._walk(start, goal, rng)
            if key:
                cleared |= self._walk(start, key, rng)
            remaining = [point for point in field if point not in cleared]
            if len(remaining) >= count:
                break
        else:
            raise ValueError(f"no walk leaves room for {count} lava cells: lower the density")

        layout = np.full((size, size), EMPTY, np.uint8)
        for point in rng.sample(remaining, count):
            layout[point] = LAVA
        layout[goal] = GOAL
        layout[start] = self.rules.agent + rng.randrange(4)
        if key:
            layout[key] = KEY
        return layout.T.copy() if self.transposed else layout

    def _walk(self, start: Point, end: Point, rng: random.Random) -> set[Point]:
        """Returns the cells of a random walk that drifts from `start` to `end`."""
        (x, y), last = start, self.size - 1
        visited = {start}
        while (x, y) != end:
            dx, dy = (end[0] > x) - (end[0] < x), (end[1] > y) - (end[1] < y)
            if dx and dy:
                towards, astray = [(dx, 0), (0, dy)], [(-dx, 0), (0, -dy)]
            else:
                towards, astray = [(dx, dy)], [(dy, dx), (-dy, -dx)]
            for _ in range(rng.randint(1, 3)):
                step_x, step_y = rng.choice(towards if rng.random() < _TOWARDS else astray)
                x, y = min(max(x + step_x, 0), last), min(max(y + step_y, 0), last)
                visited.add((x, y))
                if (x, y) == end:
                    break
        return visited
