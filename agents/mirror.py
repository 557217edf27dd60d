"""Augments a batch with mirror images, for grids whose rules are symmetric."""

import numpy as np

from ..specs import Array, Batch, Spec


def mirror_some(spec: Spec, batch: Batch, rng: np.random.Generator) -> None:
    """Reflects a random half of the rows in place, top to bottom."""
    rows = np.flatnonzero(rng.random(len(batch.action)) < 0.5)
    batch.obs[rows] = _reflect(spec, batch.obs[rows])
    batch.next_obs[rows] = _reflect(spec, batch.next_obs[rows])
    batch.action[rows] = np.array(spec.mirrored_actions)[batch.action[rows]]


def _reflect(spec: Spec, obs: Array) -> Array:
    down, up = spec.first_agent_class + 1, spec.first_agent_class + 3
    reflected = obs[:, :, ::-1].copy()
    cells = reflected[..., 0]
    was_down, was_up = cells == down, cells == up
    cells[was_down], cells[was_up] = up, down
    return reflected
