"""New grids from old ones, so that rollouts can start in levels that the game never dealt."""

import itertools

import numpy as np

from ...settings.part import Part
from ...specs import Array, Spec

_MOVES = 3
_BITS = 22  # of a neighbourhood's hash
PART = Part(
    name="Rearranged starts",
    switch="rearranged_starts",
    stage="imagine",
    line="first mirror and shuffle a share {rearranged_starts} of the grids s",
    equation=r"s \leftarrow T(s) \text{ if } \mathrm{patches}\big(T(s)\big) \subseteq "
    r"\mathrm{patches}(\mathcal{D})",
    text="A few hundred levels are too few for Q to learn a maze from, and enough for a model. T "
    f"is each mirroring, with a chance of a half, and then {_MOVES} moves of a thing that is alone "
    "of its kind. No symmetry is assumed: a change stands only if real grids have had each class "
    "in its new cell, and each new 3x3 patch. So a ball keeps its trail.",
    source="After Pitis, Creager, Mandlekar and Garg (2022). MoCoDA: model-based counterfactual "
    "data augmentation. NeurIPS.",
)


class Rearranger:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._classes = spec, spec.main.classes
        self._known = np.zeros(2**_BITS, bool)  # the neighbourhoods of the real grids so far
        self._codes = np.random.default_rng(0).integers(2**32, size=sum(self._classes) + 9)
        self._codes = self._codes.astype(np.uint32) | 1

    def __call__(self, obs: Array, share: float, rng: np.random.Generator) -> Array:
        """Returns the real observations `obs`, with a share of their grids rearranged."""
        if not self._spec.plain_grid:
            return obs
        (grids, *others), classes = self._spec.split(obs), self._classes
        starts = np.cumsum([0, *classes[:-1]])
        planes = grids.reshape(len(obs), -1, len(classes)) + starts  # [batch, cells, channels]
        cells = np.arange(planes.shape[1]).reshape(grids.shape[1:3])
        seen = np.zeros((cells.size, sum(classes)), bool)
        seen[cells.reshape(-1, 1), planes] = True
        self._known[self._neighbourhoods(planes)] = True
        places = planes + sum(classes) * np.arange(len(obs))[:, None, None]
        counts = np.bincount(places.ravel(), minlength=len(obs) * sum(classes))
        lone = counts.reshape(len(obs), -1).max(axis=0) == 1

        new = planes[: round(share * len(obs))]
        for order in (cells[::-1], cells[:, ::-1], *[cells.T] * (cells.shape == cells.T.shape)):
            mirrored = new[:, order.ravel()]
            fits = seen[cells.reshape(-1, 1), mirrored].all(axis=(1, 2))
            self._adopt(new, mirrored, fits & (rng.random(len(new)) < 0.5))
        for _ in range(_MOVES):
            moved = _moved(new, lone, seen, rng)
            self._adopt(new, moved, (moved != new).any(axis=(1, 2)))
        return self._spec.join(
            [(planes - starts).astype(grids.dtype).reshape(grids.shape), *others]
        )

    def _adopt(self, planes: Array, changed: Array, wanted: Array) -> None:
        rows = np.flatnonzero(wanted)
        rows = rows[self._known[self._neighbourhoods(changed[rows])].all(axis=(1, 2))]
        planes[rows] = changed[rows]

    def _neighbourhoods(self, planes: Array) -> Array:
        """Returns a hash for each cell, as [batch, width, height]."""
        width, height = self._spec.main.shape[:2]
        cells = self._codes[planes].sum(axis=2, dtype=np.uint32).reshape(-1, width, height)
        padded = np.pad(cells, ((0, 0), (1, 1), (1, 1)))
        hashes = np.zeros_like(cells)
        for code, (x, y) in zip(
            self._codes[-9:], itertools.product(range(3), repeat=2), strict=True
        ):
            hashes += code * padded[:, x : x + width, y : y + height]
        return np.asarray(hashes >> (32 - _BITS))


def _moved(planes: Array, lone: Array, seen: Array, rng: np.random.Generator) -> Array:
    """In each grid, one thing that is alone of its kind swaps with a cell that is most like it."""
    rows, things = np.arange(len(planes)), np.asarray(lone[planes].any(axis=2))
    source = (things + rng.random(things.shape)).argmax(axis=1)
    thing = planes[rows, source]
    fits = seen.T[thing].all(axis=1) & seen[source[:, None, None], planes].all(axis=2) & ~things
    unlike = (planes != thing[:, None]).sum(axis=2) + rng.random(things.shape)
    target = np.where(fits, unlike, np.inf).argmin(axis=1)
    target = np.where(things[rows, source] & fits[rows, target], target, source)
    moved = planes.copy()
    moved[rows, source], moved[rows, target] = planes[rows, target], thing
    return moved
