"""Joins the readers of an observation's leaves, over a stack of frames and beside a mask."""

import dataclasses
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from ...errors import UsageError, require_finite, suggestion
from ...specs import Array, Spec
from . import leaves, pictures
from .learned.reader import READINGS, Learned
from .leaves import Leaves, Path, Values
from .readers import Categories, Grid, Pixels, Reader, Vector
from .words import Words

if TYPE_CHECKING:
    from .palette import Palette

KINDS = (
    *("vector", "discrete", "grid", "grid_first", "pixels", "pixels_first", "pixels_last"),
    *("minigrid", "minigrid_view", "words", "ignore", *READINGS),
)
_MAIN_FIRST = ("pixels", "objects", "grid", "vector", "discrete")


class Encoding:
    def __init__(
        self,
        space: spaces.Space[Any],
        kinds: Mapping[Path, str],
        actions: int,
        *,
        frames: int | None = None,
        masked: bool = False,
        palette: "Palette | None" = None,
        reading: str = "",
    ) -> None:
        """`space` is that of one frame. With `frames`, each leaf has them on a first axis."""
        self._space, self._frames, self._leaves = space, frames, leaves.of_space(space)
        readers = _readers(self._leaves, kinds, actions, palette)
        for path in (path for path in kinds if kinds[path] in READINGS):
            if path or not reading:
                raise UsageError(f"read_as: {kinds[path]} is for a whole observation of one image")
            pixels = Pixels(self._leaves, actions, None)
            readers.append(Learned(pixels, kinds[path], reading, frames or 1))
        if not readers:
            raise UsageError("read_as: every part of the observation is ignored")
        self.readers = sorted(
            readers, key=lambda r: (r.spec.constant, _MAIN_FIRST.index(r.spec.kind))
        )
        parts = [self._stacked(reader) for reader in self.readers]
        self.spec = Spec.of_parts(parts) if len(parts) > 1 else parts[0]
        if masked:
            mask = Spec("discrete", (actions,), actions, (2,) * actions)
            self.spec = Spec.of_parts([self.spec, mask], masked=True)

    def encode(self, observations: Any, masks: Array | None = None) -> Array:
        """Turns a batch of the game's own observations into the form of `spec`."""
        values = self._values(observations, [path for r in self.readers for path in r.leaves])
        parts = [self._stack(reader, reader.encode(values)) for reader in self.readers]
        if self.spec.masked:
            parts.append(
                np.ones((len(parts[0]), self.spec.num_actions)) if masks is None else masks
            )
        return self.spec.join(parts)

    def decode(self, stored: Array, before: Any) -> Any:
        """Returns an array of observations, or a list of them for a Dict or Tuple.

        What is not stored, or is stored with loss, is taken from the observations `before`.
        """
        earlier = self._values(before, list(self._leaves))
        values = dict(earlier)
        for reader, part in zip(self.readers, self.spec.split(stored), strict=False):
            values |= reader.decode(self._unstack(reader, part), earlier)
        if self._frames:
            values = {
                p: x.reshape(len(stored), self._frames, *x.shape[1:]) for p, x in values.items()
            }
        if () in values:
            return values[()]
        each = [{path: batch[i] for path, batch in values.items()} for i in range(len(stored))]
        return [leaves.assemble(self._space, one) for one in each]

    def erased(self, observations: Any) -> list[str]:
        """Names the leaves in which something varies among `observations`, and not once stored."""
        names = []
        for reader in self.readers:
            values = self._values(observations, list(self._leaves))
            stored = reader.encode(values)
            back = reader.decode(stored, values) if isinstance(reader, Vector) else {}
            for path in reader.leaves:
                varies = (values[path] != values[path][0]).any(axis=0)
                if values[path].dtype == np.float64:  # its own rounding is no variation
                    varies = ~np.isclose(values[path], values[path][0], 1e-13, 1e-30).all(axis=0)
                kept = (
                    (back[path] != back[path][0]).any(axis=0)
                    if back
                    else (stored != stored[0]).any()
                )
                names += [leaves.name(path)] * bool((varies & ~kept).any())
        return names

    def newest(self, obs: Array) -> list[tuple[Reader, Array]]:
        """Returns each reader, with its part of the newest frame of one stored observation."""
        pairs = zip(self.readers, self.spec.split(obs[None]), strict=False)
        return [(reader, self._unstack(reader, part)[-1]) for reader, part in pairs]

    def picture(self, obs: Array) -> Array:
        """Draws the newest frame of each part."""
        drawn = [reader.picture(frame) for reader, frame in self.newest(obs)]
        shown = [each for each in drawn if each is not None]
        return pictures.side_by_side(shown or [np.zeros((16, 16, 3), np.uint8)])

    def __str__(self) -> str:
        def said(reader: Reader) -> str:
            if isinstance(reader, Learned):
                return f"{reader.name} as {reader.reading}"
            spec, sides = reader.spec, "x".join(map(str, reader.spec.shape[:-1]))
            width = spec.shape[-1]
            kinds = {
                "grid": f"a grid, {sides} with {width} channel{'s' * (width > 1)}",
                "pixels": f"pixels, {'x'.join(map(str, spec.shape))}",
                "vector": f"a vector of {spec.shape[0]}",
                "discrete": f"{spec.shape[0]} discrete value{'s' * (spec.shape[0] > 1)}",
            }
            return f"{reader.name} as {'words' if isinstance(reader, Words) else kinds[spec.kind]}"

        stack = f", over the last {self._frames} frames" if self._frames else ""
        return "; ".join(map(said, self.readers)) + stack

    def _values(self, observations: Any, paths: list[Path]) -> Values:
        """Returns each leaf as [batch * frames, ...]."""
        values, stack = {}, (self._frames,) if self._frames else ()
        for path in paths:
            leaf, name = self._leaves[path], leaves.name(path)
            numeric = isinstance(leaf, (spaces.Box, *leaves.CATEGORICAL))
            shape = (*stack, *(leaf.shape or ()))
            try:
                batch = leaves.gather(observations, path)
            except (KeyError, IndexError, TypeError, ValueError) as error:
                for obs in observations if isinstance(observations, list) and numeric else ():
                    leaves.require_shape(obs, path, shape)
                raise UsageError(
                    f"an observation does not fit its space at {name}: {error!r}"
                ) from None
            if numeric:
                batch = _shaped(batch, shape, name)
            values[path] = batch.reshape(-1, *batch.shape[2:]) if stack else batch
        return values

    def _stacked(self, reader: Reader) -> Spec:
        spec = reader.spec
        if not (n := self._frames) or spec.constant or isinstance(reader, Learned):
            return spec
        if spec.kind == "pixels":
            return dataclasses.replace(spec, shape=(n * spec.shape[0], *spec.shape[1:]))
        shape, low, high = (*spec.shape[:-1], n * spec.shape[-1]), n * spec.low, n * spec.high
        return dataclasses.replace(
            spec, shape=shape, classes=n * spec.classes, low=low, high=high, frames=n
        )

    def _stack(self, reader: Reader, frames: Array) -> Array:
        """[batch * frames, ...], oldest first -> [batch, ...], as `Spec` orders a stack."""
        if not self._frames or isinstance(reader, Learned):
            return frames
        spec = reader.spec
        stacks = frames.reshape(-1, self._frames, *spec.shape)
        if spec.constant:
            return stacks[:, -1]
        newest_first = stacks if spec.kind == "pixels" else np.moveaxis(stacks[:, ::-1], 1, -2)
        return newest_first.reshape(-1, *self._stacked(reader).shape)

    def _unstack(self, reader: Reader, stored: Array) -> Array:
        if not self._frames or isinstance(reader, Learned):
            return stored
        spec = reader.spec
        if spec.constant:
            return stored.repeat(self._frames, axis=0)
        if spec.kind != "pixels":
            stacks = stored.reshape(*stored.shape[:-1], self._frames, spec.shape[-1])
            stored = np.moveaxis(stacks, -2, 1)[:, ::-1]
        return stored.reshape(-1, *spec.shape)


def _shaped(batch: Array, shape: tuple[int, ...], name: str) -> Array:
    if batch.dtype.kind not in "biuf":
        raise UsageError(f"{name} must hold numbers, not {ascii(batch.flat[0])[:60]}")
    if not batch.ndim or leaves.squeezed(batch.shape[1:]) != leaves.squeezed(shape):
        if batch.shape == shape:
            raise UsageError(
                f"expected a batch of shape {shape} each, not {batch.shape}, for {name}: "
                "put a single one in a list"
            )
        raise leaves.wrong_shape(name, f"has the shape {batch.shape[1:]}", shape)
    require_finite(batch, "an observation from the environment")
    return batch.reshape(len(batch), *shape)


def _readers(
    own: Leaves, kinds: Mapping[Path, str], actions: int, palette: "Palette | None"
) -> list[Reader]:
    """All vectors make one part, and all categories another. Anything else is a part alone."""
    readers: list[Reader] = []
    for kind, merged in (("vector", Vector), ("discrete", Categories)):
        if alike := {path: leaf for path, leaf in own.items() if kinds[path] == kind}:
            readers.append(merged(alike, actions))
    missions = [path for path in own if kinds[path] == "words" and path[-1:] == ("mission",)]
    for path, leaf in own.items():
        kind, numbers = _parse(kinds[path], path, leaf)
        if kind in ("grid", "grid_first"):
            classes = int(numbers[0]) if numbers else None
            readers.append(Grid({path: leaf}, actions, first=kind != "grid", classes=classes))
        elif kind.startswith("pixels"):
            channels = kind.partition("_")[2]
            span, strict = _span(leaf, numbers), kinds[path].endswith(":strict")
            readers.append(Pixels({path: leaf}, actions, span, channels, strict=strict))
        elif kind == "words":
            readers.append(Words({path: leaf}, actions, constant=path in missions))
        elif kind.startswith("minigrid"):
            from .cells import Cells  # late, since importing MiniGrid takes a while
            from .palette import EVERYTHING

            mission, whole = next(iter(missions), None), kind == "minigrid"
            readers.append(
                Cells({path: leaf}, actions, palette or EVERYTHING, mission, whole=whole)
            )
    return readers


def _parse(text: str, path: Path, leaf: Any) -> tuple[str, list[float]]:
    """Splits `pixels:0:1` into its kind and numbers."""
    kind, *numbers = text.split(":")
    if kind not in KINDS:
        choices = ", ".join(("auto", "single", *KINDS))
        raise UsageError(f"read_as: {text!r} is not one of {choices}.{suggestion(kind, KINDS)}")
    if kind != "ignore" and (kind == "words") == isinstance(
        leaf, (spaces.Box, *leaves.CATEGORICAL)
    ):
        raise UsageError(f"read_as: {leaves.name(path)} is a {type(leaf).__name__}, not {kind}")
    form = {"grid": r"(:[1-9]\d*)?", "pixels": r"((:-?\d+\.?\d*(e[+-]?\d+)?){2}(:strict)?)?"}
    if not re.fullmatch(form.get(kind.partition("_")[0], ""), text.removeprefix(kind)):
        raise UsageError(f"read_as: {text!r}: only grid:CLASSES and pixels:LOW:HIGH take numbers")
    return kind, [float(number) for number in numbers if number != "strict"]


def _span(leaf: Any, numbers: list[float]) -> tuple[float, float] | None:
    if not numbers and leaf.dtype == np.uint8:
        return None
    low, high = numbers or (np.min(leaves.bounds(leaf)[0]), np.max(leaves.bounds(leaf)[1]))
    if not 0 < high - low < np.inf:
        raise UsageError("read_as: give the image's range of values, as in pixels:0:1")
    return float(low), float(high)
