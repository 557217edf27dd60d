"""Finds the part of a grid that the actions scroll."""

import numpy as np

from ....specs import HEADINGS, Array
from ...contingency import evidence

_EXPLAINS = 0.08  # the least share of cells that a shift must put right
_CHANGES, _FOLLOWS = 0.05, 1 / 3  # a cell at an edge follows only some shifts


def field(before: Array, action: Array, after: Array) -> Array:
    """Takes [steps, rows, columns]. Returns its first row and column and its ends, or nothing."""
    rows, columns = before.shape[1:]
    padded = np.pad(before.astype(int), ((0, 0), (1, 1), (1, 1)), constant_values=-1)
    shifts = ((0, 0), *HEADINGS)
    agrees = np.stack([padded[:, 1 + y :, 1 + x :][:, :rows, :columns] == after for y, x in shifts])
    explained = (agrees & ~agrees[0]).mean(axis=(2, 3))
    shift = np.where(explained.max(axis=0) >= _EXPLAINS, explained.argmax(axis=0), 0)
    table = np.zeros((1, action.max() + 1, len(shifts)))
    np.add.at(table[0], (action, shift), 1)
    steps = np.flatnonzero(shift)
    changed = ~agrees[0, steps]
    follows = (changed & agrees[shift[steps], steps]).sum(axis=0) >= _FOLLOWS * changed.sum(axis=0)
    cells = np.argwhere(follows & (changed.sum(axis=0) > _CHANGES * len(steps)))
    if not (evidence(table).any() and len(cells)):
        return np.zeros(0, int)
    return np.hstack([cells.min(axis=0), cells.max(axis=0) + 1])
