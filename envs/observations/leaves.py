"""The leaves of an observation: the spaces, and the values, inside any Dicts and Tuples."""

import functools
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from ...errors import UsageError
from ...specs import Array

Path = tuple[Any, ...]
"""The keys that lead to a leaf. A space that is its own leaf has the path `()`."""
Leaves = dict[Path, Any]
Values = dict[Path, Array]
"""A batch of each leaf."""
CATEGORICAL = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def of_space(space: spaces.Space[Any], path: Path = ()) -> Leaves:
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return {path: space}
    children = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
    return {p: leaf for key, child in children for p, leaf in of_space(child, (*path, key)).items()}


def name(path: Path) -> str:
    return ".".join(map(str, path)) or "observation"


def pick(obs: Any, path: Path) -> Any:
    return functools.reduce(operator.getitem, path, obs)


def each(observations: Any) -> Any:
    """Turns one Dict of batches into a list of observations."""
    if not isinstance(observations, Mapping):
        return observations
    columns = zip(*map(each, observations.values()), strict=True)
    return [dict(zip(observations, values, strict=True)) for values in columns]


def gather(observations: Any, path: Path) -> Array:
    """Takes a sequence of observations, or one Dict of batches."""
    if not path or isinstance(observations, Mapping):
        return np.asarray(pick(observations, path))
    return np.array([pick(obs, path) for obs in observations])


def require_shape(obs: Any, path: Path, shape: tuple[int, ...] | None) -> None:
    """Raises `UsageError` if one observation's leaf has another shape, but for axes of one."""
    try:
        value = pick(obs, path)
        found = np.shape(value)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise UsageError(
            f"an observation does not fit its space at {name(path)}: {error!r}"
        ) from None
    if shape is None or (found == shape and value is not None):
        return
    if value is None or squeezed(found) != squeezed(shape):
        has = "is None" if value is None else f"has the shape {found}"
        raise wrong_shape(name(path), has, shape)


def wrong_shape(leaf: str, has: str, shape: tuple[int, ...]) -> UsageError:
    return UsageError(
        f"{leaf} {has}, but the game declared the shape {shape} when it was made. Every level "
        "and step must keep to that one shape"
    )


def squeezed(shape: tuple[int, ...]) -> list[int]:
    return [n for n in shape if n != 1]


def assemble(space: spaces.Space[Any], values: Mapping[Path, Any], path: Path = ()) -> Any:
    """Returns one value of `space`, given one for each leaf."""
    if isinstance(space, spaces.Dict):
        return {key: assemble(child, values, (*path, key)) for key, child in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(child, values, (*path, i)) for i, child in enumerate(space))
    return values[path]


def is_text(leaf: Any) -> bool:
    return isinstance(leaf, spaces.Text) or type(leaf).__name__.endswith("MissionSpace")


def bounds(leaf: Any) -> tuple[Array, Array]:
    """Returns the least and greatest value of each entry, in the leaf's shape."""
    if isinstance(leaf, spaces.Box):
        return leaf.low.astype(float), leaf.high.astype(float)
    if isinstance(leaf, spaces.MultiBinary):
        return np.zeros(leaf.shape), np.ones(leaf.shape)
    first = np.asarray(leaf.start, float)
    return first, first + (leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec) - 1
