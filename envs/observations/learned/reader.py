"""A learned reading as the reader of an image, and as the text in which a run keeps it."""

import base64
import dataclasses
import io
import zipfile

import numpy as np

from ....errors import UsageError
from ....specs import Array
from ..leaves import Values
from ..readers import Pixels, Reader
from .objects import Objects
from .tiles import Tiles

READINGS: dict[str, type[Objects] | type[Tiles]] = {"objects": Objects, "tiles": Tiles}


class Learned(Reader):
    """Unlike the other readers, it takes a stack of frames as a whole."""

    def __init__(self, pixels: Pixels, name: str, text: str, frames: int) -> None:
        super().__init__(pixels.leaves)
        arrays, fields = unpack(text), dataclasses.fields(READINGS[name])
        if any(field.name not in arrays for field in fields):
            raise UsageError(f"reading: it holds no {name}, which read_as asks for")
        self.reading = READINGS[name](*(arrays[field.name] for field in fields))
        if pixels.spec.shape != (1, *self.reading.frame_shape):
            raise UsageError(
                f"reading: it is for frames of {self.reading.frame_shape}, and {self.name} has "
                f"{pixels.spec.shape[1:]}"
            )
        self._pixels, self._frames = pixels, frames
        self.spec = self.reading.spec(pixels.spec.num_actions, frames)

    def encode(self, values: Values) -> Array:
        frames = self._pixels.encode(values)
        return self.reading.read(frames.reshape(-1, self._frames, *frames.shape[2:]))

    def decode(self, stored: Array, before: Values) -> Values:
        frames = np.concatenate([self.reading.draw(each, self._frames) for each in stored])
        return self._pixels.decode(frames, before)

    def picture(self, obs: Array) -> Array:
        return self.reading.picture(obs)


def pack(reading: Objects | Tiles, **notes: str | float) -> str:
    """Returns an .npz file in base 64."""
    arrays = {field.name: getattr(reading, field.name) for field in dataclasses.fields(reading)}
    np.savez_compressed(file := io.BytesIO(), **arrays, **notes)  # type: ignore[arg-type]
    return base64.b64encode(file.getvalue()).decode()


def unpack(text: str) -> dict[str, Array]:
    try:
        return dict(np.load(io.BytesIO(base64.b64decode(text))))
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise UsageError("reading: this is not the text that a run stored") from None
