"""Maps Gymnasium's standard observation spaces onto the four kinds of `Spec`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from ..errors import UsageError, require_finite
from ..specs import Array, Spec

MAX_CELL_CLASSES = 64  # an integer Box with a wider range holds quantities, not categories
MIN_IMAGE_SIDE = 16
_CATEGORICAL = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def describe(space: spaces.Space[Any], num_actions: int) -> Spec:
    """Chooses the kind and shape in which observations of `space` are stored."""
    leaves = list(_leaves(space))
    box = leaves[0]
    if len(leaves) == 1 and isinstance(box, spaces.Box) and box.dtype.kind in "iub":
        if len(box.shape) in (2, 3) and box.low.min() >= 0 and box.high.max() < MAX_CELL_CLASSES:
            tops = np.atleast_3d(box.high)
            classes = tuple(int(top) + 1 for top in tops.max(axis=(0, 1)))
            return Spec("grid", tops.shape, num_actions, classes)
        frames = _as_frames(box.high[None]) if box.dtype == np.uint8 else None
        if frames is not None:
            return Spec("pixels", frames.shape[1:], num_actions)
    if all(isinstance(leaf, _CATEGORICAL) for leaf in leaves):
        classes = tuple(int(n) for leaf in leaves for n in _ranges(leaf)[1])
        return Spec("discrete", (len(classes),), num_actions, classes)
    flat = spaces.flatten_space(space)
    assert isinstance(flat, spaces.Box)
    with np.errstate(over="ignore"):  # rounded as the observations will be
        low, high = (tuple(ends.astype(np.float32).tolist()) for ends in (flat.low, flat.high))
    return Spec("vector", flat.shape, num_actions, low=low, high=high)


def encode(space: spaces.Space[Any], spec: Spec, observations: Sequence[Any] | Array) -> Array:
    """Turns a batch of observations of `space` into one array in the form of `spec`."""
    if isinstance(space, spaces.Box):
        batch = np.asarray(observations)
        if batch.shape[1:] != space.shape:
            raise ValueError(f"expected a batch of shape {space.shape} each, not {batch.shape}")
    elif spec.kind == "vector":
        batch = np.array([spaces.flatten(space, obs) for obs in observations])
    elif spec.kind == "discrete":
        first = np.concatenate([_ranges(leaf)[0] for leaf in _leaves(space)])
        rows = [[np.ravel(part) for part in _parts(space, obs)] for obs in observations]
        batch = np.array([np.concatenate(row) for row in rows]) - first
    else:
        batch = np.array([next(_parts(space, obs)) for obs in observations])
    require_finite(batch, "an observation from the environment")
    if spec.kind == "pixels":
        return np.ascontiguousarray(_as_frames(batch), np.uint8)
    encoded = batch.reshape(len(batch), *spec.shape).astype(spec.dtype)
    if spec.classes and not spec.valid(encoded).all():
        raise ValueError(f"an observation lies outside the environment's own space, {space}")
    return encoded


def picture(spec: Spec, obs: Array) -> Array:
    """Draws pixels as they are, classes as colours, and a vector as bars."""
    if spec.kind == "pixels":
        shown = obs[-1, ..., : 3 if obs.shape[-1] >= 3 else 1]
        return np.broadcast_to(shown, (*obs.shape[1:3], 3))
    if spec.kind == "vector":
        heights = np.linspace(1, -1, 65)[:, None]
        value = np.tanh(obs[:64])
        bars = (heights >= np.minimum(value, 0)) & (heights <= np.maximum(value, 0))
        return np.where(bars[..., None], (31, 119, 180), 255).astype(np.uint8).repeat(16, axis=1)
    cells = obs if spec.kind == "grid" else obs[None, :64, None]
    codes = cells @ (7 ** np.arange(cells.shape[-1]) % 251)
    colours: Array = (codes[..., None] * (97, 57, 151) % 256).astype(np.uint8)
    return colours.repeat(16, axis=0).repeat(16, axis=1)


def _leaves(space: spaces.Space[Any]) -> Iterator[spaces.Space[Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for child in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _leaves(child)
    elif isinstance(space, (spaces.Box, *_CATEGORICAL)):
        yield space
    else:
        raise UsageError(
            f"observations of type {type(space).__name__} are not supported: use Box, Discrete, "
            "MultiDiscrete or MultiBinary, or a Dict or Tuple of them"
        )


def _parts(space: spaces.Space[Any], obs: Any) -> Iterator[Any]:
    """Yields the values in `obs`, in the order of `_leaves`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, child in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _parts(child, obs[key])
    else:
        yield obs


def _ranges(leaf: Any) -> tuple[Array, Array]:
    """Returns the first value and the number of classes of each entry in a categorical space."""
    if isinstance(leaf, spaces.MultiBinary):
        entries = spaces.flatdim(leaf)
        return np.zeros(entries, int), np.full(entries, 2)
    return np.ravel(leaf.start), np.ravel(
        leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec
    )


def _as_frames(batch: Array) -> Array | None:
    """Rearranges images to [batch, frames, height, width, colours]; None if they are not images."""
    if batch.ndim == 3:
        batch = batch[:, None, :, :, None]
    elif batch.ndim == 4 and batch.shape[3] < MIN_IMAGE_SIDE:  # any number of channels, last
        batch = batch[:, None]
    elif batch.ndim == 4 and batch.shape[1] == 3:  # colours first
        batch = np.moveaxis(batch, 1, 3)[:, None]
    elif batch.ndim == 4:  # a stack of grey frames
        batch = batch[..., None]
    elif batch.ndim == 5 and batch.shape[2] in (1, 3):  # a stack, colours first
        batch = np.moveaxis(batch, 2, 4)
    is_image = batch.ndim == 5 and batch.shape[4] < MIN_IMAGE_SIDE
    return batch if is_image and min(batch.shape[2:4]) >= MIN_IMAGE_SIDE else None
