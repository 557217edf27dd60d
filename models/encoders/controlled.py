"""Finds the object that the agent controls: the one whose movement depends on the action.

After the contingency awareness of Bellemare et al. (2012).
"""

import numpy as np

from ...envs.contingency import evidence
from ...specs import Array, Spec

OUTCOMES = 10  # the signs of a movement along both axes, and one for "not a single small object"
_MOST_CELLS = 4
_LEAST_PRESENCE = 0.9


def candidates(spec: Spec) -> Array:
    """Returns [candidates, planes]: each class of the newest frame, then each channel but its 0."""
    counts = spec.frame.classes
    single, starts = np.eye(sum(counts), sum(spec.classes)), np.cumsum([0, *counts])
    unions = [
        single[start + 1 : start + n].sum(axis=0)
        for start, n in zip(starts, counts, strict=False)
        if n > 2
    ]
    return np.vstack([single, *unions]).astype(np.float32)


def tabulate(spec: Spec, obs: Array, action: Array, next_obs: Array) -> Array:
    """Counts the steps by [candidate, action, outcome]."""
    chosen = candidates(spec)[:, : sum(spec.frame.classes)]
    places, small = [], np.ones((len(obs), len(chosen)), bool)
    for grids in (obs, next_obs):
        planes = [grids[..., i, None] == np.arange(n) for i, n in enumerate(spec.frame.classes)]
        cells = (
            np.concatenate(planes, axis=-1).reshape(-1, chosen.shape[1]).astype(np.float32)
            @ chosen.T
        )
        cells = cells.reshape(len(grids), -1, len(chosen))
        size = cells.sum(axis=1)
        small &= (size >= 1) & (size <= _MOST_CELLS)
        places.append(
            np.indices(spec.shape[:2]).reshape(2, -1) @ cells / np.maximum(size, 1)[:, None]
        )
    dx, dy = np.sign(places[1] - places[0]).astype(int).swapaxes(0, 1)
    table = np.zeros((len(chosen), spec.num_actions, OUTCOMES), np.float32)
    outcome = np.where(small, 3 * dx + dy + 4, OUTCOMES - 1)
    np.add.at(table, (np.arange(len(chosen)), action[:, None], outcome), 1)
    return table


def choose(table: Array) -> int | None:
    """Returns the candidate whose movement tells most of the action, if any does beyond chance."""
    moves = table[..., :-1]
    present = moves.sum(axis=(1, 2)) >= _LEAST_PRESENCE * table.sum(axis=(1, 2))
    strength = evidence(moves) * present
    return int(strength.argmax()) if strength.any() else None
