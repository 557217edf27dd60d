"""Spaces as plain values, which a run's settings can hold."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ...errors import UsageError
from ..observations import leaves

LONGEST_TEXT = 10_000


def describe(space: Any) -> dict[str, Any]:
    """Of a Box it keeps the widest bounds."""
    if isinstance(space, spaces.Dict):
        return {"Dict": {key: describe(each) for key, each in space.items()}}
    if isinstance(space, spaces.Tuple):
        return {"Tuple": [*map(describe, space)]}
    if leaves.is_text(space):
        return {"Text": LONGEST_TEXT}
    if not isinstance(space, (spaces.Box, *leaves.CATEGORICAL)):
        raise UsageError(f"dataset: spaces of type {type(space).__name__} are not supported")
    low, high = leaves.bounds(space)
    if isinstance(space, spaces.Box):
        ends = [str(low.min()), str(high.max())]  # JSON has no infinity
        return {"Box": [*ends, [*space.shape], str(space.dtype)]}
    sizes, start = (high - low + 1).astype(int).tolist(), low.astype(int).tolist()
    return {"MultiDiscrete" if space.shape else "Discrete": [sizes, start]}


def build(described: Any) -> spaces.Space[Any]:
    """The inverse of `describe`."""
    match [*dict(described).items()]:
        case [("Dict", children)]:
            return spaces.Dict([(key, build(each)) for key, each in children.items()])
        case [("Tuple", children)]:
            return spaces.Tuple(map(build, children))
        case [("Text", longest)]:
            return spaces.Text(longest, min_length=0)
        case [("Box", [low, high, shape, dtype])]:
            least, most = (np.full(shape, float(x)).astype(dtype) for x in (low, high))
            return spaces.Box(least, most, dtype=least.dtype)
        case [("Discrete", [size, start])]:
            return spaces.Discrete(size, start=start)
        case [("MultiDiscrete", [sizes, start])]:
            return spaces.MultiDiscrete(sizes, start=start)
    raise UsageError(f"env_kwargs: {described} describes no space")
