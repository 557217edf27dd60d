"""Tests whether a thing's movement depends on the action, after Bellemare et al. (2012)."""

import numpy as np

from ..specs import Array

_LEAST_SIGMAS = 10.0


def evidence(counts: Array) -> Array:
    """Takes [things, actions, movements]. Returns G statistics, and 0 where chance explains one."""
    g_statistic, freedom = dependence(counts)
    return np.where(g_statistic > freedom + _LEAST_SIGMAS * np.sqrt(2 * freedom), g_statistic, 0)


def dependence(counts: Array) -> tuple[Array, Array]:
    """Returns the G statistic and its degrees of freedom, for each table along the first axis."""
    counts = counts.astype(float)
    total = np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1)
    expected = counts.sum(2, keepdims=True) * counts.sum(1, keepdims=True) / total
    ratio = np.divide(counts, expected, out=np.ones_like(counts), where=counts > 0)
    freedom = (counts.any(axis=2).sum(1) - 1) * (counts.any(axis=1).sum(1) - 1)
    return 2 * (counts * np.log(ratio)).sum(axis=(1, 2)), np.maximum(freedom, 1)
