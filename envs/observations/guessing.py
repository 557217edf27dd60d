"""Chooses a kind for each leaf of an observation. docs/games.md gives the rules as a table."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from ...errors import UsageError, suggestion
from ...specs import Array
from . import leaves
from .leaves import CATEGORICAL, Leaves, Path
from .readers import MIN_IMAGE_SIDE, as_frames

MAX_CELL_CLASSES = 64  # whole numbers with a wider range are quantities, not categories
_SYMBOLS = 32  # the classes allowed to a grid that declares 0 to 255 and uses under half as many
_LARGEST_SYMBOLIC_SIDE = 32
_LARGEST_MATRIX = 4096
_FEWEST_LEVELS = 4  # of 255, that a channel which varies must span


def from_setting(
    read_as: str | dict[str, str], own: Leaves, guess: Callable[[Path, Any], str]
) -> dict[Path, str]:
    """Returns the kinds that `read_as` gives, and guesses the rest."""
    paths = {leaves.name(path): path for path in own}
    by_name = read_as if isinstance(read_as, dict) else dict.fromkeys(paths, read_as)
    for name in by_name.keys() - paths.keys():
        hint = suggestion(name, paths) or f" There are {', '.join(paths)}."
        raise UsageError(f"read_as: the observation has no part {name!r}.{hint}")
    chosen = {path: by_name.get(name, "auto") for name, path in paths.items()}
    return {p: guess(p, own[p]) if kind == "auto" else kind for p, kind in chosen.items()}


def from_spaces(own: Leaves) -> dict[Path, str]:
    """Reads the whole observation as one part, by its declared space alone."""
    for path, leaf in own.items():
        _require_numbers(path, leaf)
    box = next(iter(own.values()))
    kind = "discrete" if all(isinstance(leaf, CATEGORICAL) for leaf in own.values()) else "vector"
    if len(own) == 1 and isinstance(box, spaces.Box) and box.dtype.kind in "iub":
        if len(box.shape) in (2, 3) and box.low.min() >= 0 and box.high.max() < MAX_CELL_CLASSES:
            kind = "grid"
        elif box.dtype == np.uint8 and _is_image(box):
            kind = "pixels"
    return dict.fromkeys(own, kind)


def from_values(path: Path, leaf: Any, seen: Callable[[], Array]) -> str:
    """Returns one leaf's kind. Where its space leaves doubt, `seen` gives some real values."""
    if leaves.is_text(leaf):
        return "words"
    _require_numbers(path, leaf)
    low, high = (
        float(f(ends)) for f, ends in zip((np.min, np.max), leaves.bounds(leaf), strict=True)
    )
    whole, grid = leaf.dtype.kind in "iub", _grid_kind(leaf.shape)
    few = high - min(low, 0) < MAX_CELL_CLASSES
    if isinstance(leaf, CATEGORICAL):
        return grid if grid and few and min(leaf.shape or ()) > 1 else "discrete"
    if not grid:
        flags = whole and leaf.dtype.itemsize == 1 and high - low <= 1
        return "discrete" if flags and low <= seen().min() and seen().max() <= high else "vector"
    if whole and few:
        return grid
    values = seen().astype(float)
    varied = (values == np.round(values)).all() and low <= values.min() < values.max() <= high
    symbols = varied and whole and high <= 255 and 0 <= values.min() < values.max() < _SYMBOLS / 2
    planes = varied and few and low.is_integer() and high.is_integer()
    if _is_image(leaf):
        small = sorted(leaf.shape)[-2] <= _LARGEST_SYMBOLIC_SIDE
        coloured = len(leaf.shape) > 2 and min(leaf.shape[-3], leaf.shape[-1]) == 3
        if coloured or not small or not (symbols or (planes and len(leaf.shape) > 2)):
            return _image_kind(leaf, low, high, values, grid)
    return grid if planes else f"{grid}:{_SYMBOLS}" if symbols else "vector"


def _image_kind(leaf: Any, low: float, high: float, values: Array, grid: str) -> str:
    """Returns `vector` for a table of numbers that bytes could not hold."""
    kind, shape = "pixels", leaf.shape
    if len(shape) == 3 and shape[2] >= MIN_IMAGE_SIDE and shape[0] not in (1, 3):
        shifted = (values[1:, :-1] == values[:-1, 1:]).all(axis=(1, 2, 3))
        if len(shifted) and shifted.mean() < 0.5:  # so these are channels, and no stack of frames
            kind = "pixels_last" if grid == "grid" else "pixels_first"
    if leaf.dtype == np.uint8:
        return kind
    one_range = (leaf.low == low).all() and (leaf.high == high).all() and math.isfinite(high - low)
    if len(shape) == 2 and not one_range and leaf.low.size <= _LARGEST_MATRIX:
        return "vector"
    start, end = _span(low, high, values)
    feature_axis = -3 if len(shape) > 2 and grid == "grid_first" else -1
    columns = np.moveaxis(values, feature_axis, 0).reshape(shape[feature_axis], -1)
    ranges = np.ptp(columns, axis=1)
    lost = (ranges > 0) & (ranges < (end - start) * _FEWEST_LEVELS / 255)
    return "vector" if lost.any() else f"{kind}:{start:g}:{end:g}:strict"


def _require_numbers(path: Path, leaf: Any) -> None:
    if not isinstance(leaf, (spaces.Box, *CATEGORICAL)):
        raise UsageError(
            f"observations of type {type(leaf).__name__} are not supported: use Box, Discrete, "
            "MultiDiscrete, MultiBinary or Text, or a Dict or Tuple of them, or leave "
            f"it out with --read_as '{{{leaves.name(path)}: ignore}}'"
        )


def _is_image(box: Any) -> bool:
    return as_frames(box.high[None]) is not None


def _grid_kind(shape: tuple[int, ...]) -> str | None:
    """Two equal neighbours are the sides. Failing that, the channels are the shorter end."""
    if not 2 <= len(shape) <= 4:
        return None
    if len(shape) == 2:
        return "grid"
    before, middle, after = shape[-3:]
    return "grid" if before == middle or (middle != after and after <= before) else "grid_first"


def _span(low: float, high: float, values: Array) -> tuple[float, float]:
    """Returns the range that bytes should cover: the declared one, if the values bear it out."""
    least, most = float(values.min()), float(values.max())
    for start, end in ((low, high), (0, 1), (-1, 1), (0, 255)):
        fills = most - least >= (end - start) / 32 or (least == most and math.isfinite(end - start))
        if start <= least and most <= end and fills and start < end:
            return start, end
    margin = (most - least) / 2 or 1
    return float(f"{least - margin:.3g}"), float(f"{most + margin:.3g}")
