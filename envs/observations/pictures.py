"""Draws stored observations."""

import numpy as np

from ...specs import Array, Spec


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


def side_by_side(pictures: list[Array]) -> Array:
    height = max(len(each) for each in pictures)
    margins = [
        ((0, height - len(each)), (4 * bool(i), 0), (0, 0)) for i, each in enumerate(pictures)
    ]
    pairs = zip(pictures, margins, strict=True)
    return np.hstack([np.pad(each, margin, constant_values=255) for each, margin in pairs])
