"""One reader for each kind of `Spec`. Each checks the values that it is given."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from ...errors import UsageError, require_finite
from ...runtime import warn_once
from ...specs import Array, Spec
from . import leaves, pictures
from .leaves import Leaves, Path, Values

MIN_IMAGE_SIDE = 16
MAX_CLASSES = 256
_OVERSHOOT = 2  # levels of 255 beyond an image's range, which count as rounding


class Reader:
    """Turns some leaves of single observations into one part."""

    spec: Spec

    def __init__(self, own: Leaves) -> None:
        self.leaves = own
        self.name = " and ".join(map(leaves.name, own))

    def encode(self, values: Values) -> Array:
        raise NotImplementedError

    def decode(self, stored: Array, before: Values) -> Values:
        """The inverse of `encode`. `before` has the observations that these follow."""
        raise NotImplementedError

    def picture(self, obs: Array) -> Array | None:
        return pictures.picture(self.spec, obs)

    def _whole(self, path: Path, batch: Array, low: Any, high: Any) -> Array:
        """Returns `batch` if a cast would lose none of it."""
        leaf, odd = self.leaves[path], (batch < low) | (batch > high)
        if batch.dtype.kind == "f":
            odd |= batch != np.round(batch)
        if odd.any():
            value, (least, most) = batch[odd][0], leaves.bounds(leaf)
            declared = least.min() <= value <= most.max() and (
                leaf.dtype.kind == "f" or value % 1 == 0
            )
            kind = "pixels:LOW:HIGH" if self.spec.kind == "pixels" else "vector"
            cause = "that reading does not suit it" if declared else f"correct its space, {leaf}"
            raise UsageError(
                f"{leaves.name(path)} is declared as {leaf.dtype} and read as whole numbers from "
                f"{np.min(low):g} to {np.max(high):g}, but holds the {batch.dtype} value "
                f"{value:g}: {cause}. Try {_flag(path, kind)}"
            )
        return batch


class Vector(Reader):
    """Numbers, end to end. A category among them is one-hot."""

    def __init__(self, own: Leaves, actions: int) -> None:
        super().__init__(own)
        flat: list[Any] = [spaces.flatten_space(leaf) for leaf in own.values()]
        with np.errstate(over="ignore"):  # rounded as the observations will be
            self._low = np.concatenate([box.low.astype(np.float32) for box in flat])
            self._high = np.concatenate([box.high.astype(np.float32) for box in flat])
        self._ends = np.cumsum([box.shape[0] for box in flat])[:-1]
        low, high = tuple(self._low.tolist()), tuple(self._high.tolist())
        self.spec = Spec("vector", self._low.shape, actions, low=low, high=high)

    def encode(self, values: Values) -> Array:
        columns = []
        for path, leaf in self.leaves.items():
            batch = values[path]
            if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
                whole = self._whole(path, batch, *leaves.bounds(leaf)).astype(leaf.dtype)
                batch = np.array([spaces.flatten(leaf, each) for each in whole])
            columns.append(batch.reshape(len(batch), -1))
        stored = np.concatenate(columns, axis=1, dtype=np.float32)
        require_finite(stored, "an observation from the environment, once it is float32")
        if (beyond := (stored < self._low) | (stored > self._high)).any():
            warn_once(
                ("bounds", self.name),
                f"{self.name} holds {stored[beyond][0]:g}, beyond the bounds that the game "
                "declares; it is used as it is",
            )
        return stored

    def decode(self, stored: Array, before: Values) -> Values:
        values = {}
        for (path, leaf), batch in zip(
            self.leaves.items(), np.hsplit(stored, self._ends), strict=True
        ):
            if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
                low, high = leaves.bounds(leaf)
                entries = np.hsplit(batch, np.cumsum(high - low + 1, dtype=int)[:-1])
                batch = np.stack([entry.argmax(axis=1) for entry in entries], axis=1) + low.ravel()
            values[path] = _as_declared(leaf, batch)
        return values


class Categories(Reader):
    def __init__(self, own: Leaves, actions: int) -> None:
        super().__init__(own)
        self._bounds = {path: leaves.bounds(leaf) for path, leaf in own.items()}
        self._low, high = (np.hstack([b[i].ravel() for b in self._bounds.values()]) for i in (0, 1))
        if not np.isfinite(high - self._low).all():
            raise UsageError(f"read_as: {self.name} has no bounds, so it cannot be discrete")
        classes = tuple(int(n) + 1 for n in high - self._low)
        self.spec = Spec("discrete", (len(classes),), actions, classes)

    def encode(self, values: Values) -> Array:
        whole = [self._whole(path, values[path], *ends) for path, ends in self._bounds.items()]
        flat = np.concatenate([batch.reshape(len(batch), -1) for batch in whole], axis=1)
        return np.asarray(flat - self._low, np.int32)

    def decode(self, stored: Array, before: Values) -> Values:
        ends = np.cumsum([math.prod(leaf.shape) for leaf in self.leaves.values()])[:-1]
        pairs = zip(self.leaves.items(), np.hsplit(stored + self._low, ends), strict=True)
        return {path: _as_declared(leaf, batch) for (path, leaf), batch in pairs}


class Grid(Reader):
    """Cells of class numbers. Any axes beside the two sides become channels."""

    def __init__(self, own: Leaves, actions: int, *, first: bool, classes: int | None) -> None:
        super().__init__(own)
        ((self._path, leaf),) = own.items()
        low, high = leaves.bounds(leaf)
        if not 2 <= low.ndim <= 4:
            raise UsageError(f"read_as: {self.name} has the shape {leaf.shape}, which is no grid")
        self._sides = (
            (low.ndim - 2, low.ndim - 1) if first or low.ndim == 2 else (low.ndim - 3, low.ndim - 2)
        )
        self._low = 0.0 if classes else min(float(low.min()), 0.0)
        tops = self._cells(high[None])[0]
        counts = (
            np.full(tops.shape[2], classes) if classes else tops.max(axis=(0, 1)) - self._low + 1
        )
        if counts.max() > MAX_CLASSES:
            raise UsageError(f"read_as: say how many classes {self.name} has, as in grid:16")
        self._high = counts + self._low - 1
        self.spec = Spec("grid", tops.shape, actions, tuple(map(int, counts)))

    def _cells(self, batch: Array) -> Array:
        moved = np.moveaxis(batch, np.add(self._sides, 1).tolist(), (1, 2))
        return moved.reshape(*moved.shape[:3], math.prod(moved.shape[3:]))

    def encode(self, values: Values) -> Array:
        cells = self._cells(values[self._path])
        if cells.dtype != bool or min(self.spec.classes) < 2:
            cells = self._whole(self._path, cells, self._low, self._high)
        return np.ascontiguousarray(cells - self._low if self._low else cells, np.uint8)

    def decode(self, stored: Array, before: Values) -> Values:
        leaf = self.leaves[self._path]
        others = [size for axis, size in enumerate(leaf.shape) if axis not in self._sides]
        cells = (stored + self._low).reshape(*stored.shape[:3], *others)
        return {
            self._path: _as_declared(
                leaf, np.moveaxis(cells, (1, 2), np.add(self._sides, 1).tolist())
            )
        }


class Pixels(Reader):
    """Images, as bytes. `span` is the pair of values that become 0 and 255."""

    def __init__(
        self,
        own: Leaves,
        actions: int,
        span: tuple[float, float] | None,
        channels: str = "",
        *,
        strict: bool = False,
    ) -> None:
        """`channels` is `first` or `last` for one image of three axes, whatever their sizes.

        A value beyond a `strict` span is refused, and any other is clipped.
        """
        super().__init__(own)
        self._strict = strict
        ((self._path, leaf),) = own.items()
        self._span, self._channels = span, channels if len(leaf.shape) == 3 else ""
        # Where each of the leaf's values goes, which `decode` undoes.
        places = self._frames(np.arange(math.prod(leaf.shape)).reshape(1, *leaf.shape))
        if places is None:
            raise UsageError(f"read_as: {self.name} has the shape {leaf.shape}, which is no image")
        self._back = np.argsort(places.ravel())
        self.spec = Spec("pixels", places.shape[1:], actions)

    def encode(self, values: Values) -> Array:
        batch = values[self._path]
        if self._span:
            low, high = self._span
            scaled = np.rint((batch - np.float32(low)) * np.float32(255 / (high - low)))
            if (beyond := (scaled < -_OVERSHOOT) | (scaled > 255 + _OVERSHOOT)).any():
                kind = "_".join(filter(None, ("pixels", self._channels))) + ":LOW:HIGH"
                problem = (
                    f"{self.name} holds {batch[beyond][0]:g}, but is read as an image from {low:g} "
                    f"to {high:g}"
                )
                if self._strict:
                    raise UsageError(f"{problem}. Give its range, with {_flag(self._path, kind)}")
                warn_once(("span", self.name), f"{problem}, as read_as asks, and so is clipped")
            batch = np.clip(scaled, 0, 255)
        elif batch.dtype != np.uint8:
            self._whole(self._path, batch, 0, 255)
        return np.ascontiguousarray(self._frames(batch), np.uint8)

    def _frames(self, batch: Array) -> Array | None:
        if not self._channels:
            return as_frames(batch, least_side=2)
        return (np.moveaxis(batch, 1, 3) if self._channels == "first" else batch)[:, None]

    def decode(self, stored: Array, before: Values) -> Values:
        low, high = self._span or (0, 255)
        batch = low + stored.reshape(len(stored), -1)[:, self._back] * ((high - low) / 255)
        return {self._path: _as_declared(self.leaves[self._path], batch)}


def as_frames(batch: Array, least_side: int = MIN_IMAGE_SIDE) -> Array | None:
    """Rearranges images to [batch, frames, height, width, colours]; None if they are not images."""
    if batch.ndim == 3:
        batch = batch[:, None, :, :, None]
    elif batch.ndim == 4 and batch.shape[3] < MIN_IMAGE_SIDE and batch.shape[3] <= batch.shape[1]:
        batch = batch[:, None]
    elif batch.ndim == 4 and batch.shape[1] == 3:  # colours first
        batch = np.moveaxis(batch, 1, 3)[:, None]
    elif batch.ndim == 4:  # a stack of grey frames
        batch = batch[..., None]
    elif batch.ndim == 5 and batch.shape[2] in (1, 3):  # a stack, colours first
        batch = np.moveaxis(batch, 2, 4)
    is_image = batch.ndim == 5 and batch.shape[4] < MIN_IMAGE_SIDE
    return batch if is_image and min(batch.shape[2:4]) >= least_side else None


def _flag(path: Path, kind: str) -> str:
    return f"--read_as '{{{leaves.name(path)}: {kind}}}'" if path else f"--read_as {kind}"


def _as_declared(leaf: Any, batch: Array) -> Array:
    rounded = batch if leaf.dtype.kind == "f" else np.rint(batch)
    return rounded.reshape(len(batch), *leaf.shape).astype(leaf.dtype)
