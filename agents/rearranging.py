"""New grids from old ones, so that rollouts can start in levels that the game never dealt."""

import numpy as np

from ..specs import Array, Spec

_MOVES = 3


def rearranged(spec: Spec, obs: Array, share: float, rng: np.random.Generator) -> Array:
    """Returns `obs`, with a share of its grids mirrored, and with their lone things moved.

    A class goes only to cells in which some real grid of the batch has it. So walls that are
    always in one place stay there, and a game with gravity is not turned upside down. No symmetry
    of the rules is assumed: the model says what follows from the new grid.
    """
    if not spec.plain_grid:
        return obs
    (grids, *others), classes = spec.split(obs), spec.main.classes
    starts = np.cumsum([0, *classes[:-1]])
    planes = grids.reshape(len(obs), -1, len(classes)) + starts  # [batch, cells, channels]
    cells = np.arange(planes.shape[1]).reshape(grids.shape[1:3])
    seen = np.zeros((cells.size, sum(classes)), bool)
    seen[cells.reshape(-1, 1), planes] = True
    places = planes + sum(classes) * np.arange(len(obs))[:, None, None]
    counts = np.bincount(places.ravel(), minlength=len(obs) * sum(classes)).reshape(len(obs), -1)

    new = planes[: round(share * len(obs))]
    for order in (cells[::-1], cells[:, ::-1], *[cells.T] * (cells.shape == cells.T.shape)):
        mirrored = new[:, order.ravel()]
        fits = seen[cells.reshape(-1, 1), mirrored].all(axis=(1, 2))
        chosen = fits & (rng.random(len(new)) < 0.5)
        new[chosen] = mirrored[chosen]
    for _ in range(_MOVES):
        _move(new, counts.max(axis=0) == 1, seen, rng)
    return spec.join([(planes - starts).astype(grids.dtype).reshape(grids.shape), *others])


def _move(planes: Array, lone: Array, seen: Array, rng: np.random.Generator) -> None:
    """In each grid, one thing that is alone of its kind swaps with a cell that is most like it."""
    rows, things = np.arange(len(planes)), np.asarray(lone[planes].any(axis=2))
    source = (things + rng.random(things.shape)).argmax(axis=1)
    thing = planes[rows, source]
    fits = seen.T[thing].all(axis=1) & seen[source[:, None, None], planes].all(axis=2) & ~things
    unlike = (planes != thing[:, None]).sum(axis=2) + rng.random(things.shape)
    target = np.where(fits, unlike, np.inf).argmin(axis=1)
    target = np.where(things[rows, source] & fits[rows, target], target, source)
    planes[rows, source], planes[rows, target] = planes[rows, target], thing
