"""Stores each pixel frame once, however many observations it is part of."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping

import numpy as np

from ..specs import Array, Spec

_RECENT = 8192  # frames remembered, so that a repeat of one is recognised
_BLOCK = 1024  # frames in one array of a checkpoint


class FrameStore:
    """Holds `obs` and `next_obs` for each row of a buffer, as references to shared frames.

    A frame is a `bytes` object, so Python frees it when the last row using it is overwritten.
    """

    def __init__(self, spec: Spec, capacity: int) -> None:
        """An observation of several parts is kept whole, as one frame."""
        self._stored, self._shape = spec.shape, (1, *spec.shape) if spec.parts else spec.shape
        self._rows = np.empty((capacity, 2, self._shape[0]), object)
        self._recent: OrderedDict[bytes, bytes] = OrderedDict()

    def put(self, indexes: Array, obs: Array, next_obs: Array) -> None:
        for index, *pair in zip(indexes.tolist(), obs, next_obs, strict=True):
            for side, stack in enumerate(pair):
                for depth, frame in enumerate(stack.reshape(self._shape)):
                    data = frame.tobytes()
                    self._rows[index, side, depth] = self._recent.setdefault(data, data)
            while len(self._recent) > min(_RECENT, self._rows.size):
                self._recent.popitem(last=False)

    def get(self, indexes: Array, side: int) -> Array:
        """Returns `obs` (side 0) or `next_obs` (side 1) for the rows."""
        data = bytearray().join(self._rows[indexes, side].ravel())
        return np.frombuffer(data, np.uint8).reshape(len(indexes), *self._stored)

    def state(self, indexes: Array) -> Iterator[tuple[str, Array]]:
        """Yields the rows as frame numbers, then the frames in blocks, never copying them all."""
        numbers: dict[bytes, int] = {}
        rows = self._rows[indexes]
        numbered = [numbers.setdefault(frame, len(numbers)) for frame in rows.ravel()]
        yield "frame_numbers", np.array(numbered, np.int32).reshape(rows.shape)
        frames = list(numbers)
        for start in range(0, len(frames), _BLOCK):
            block = np.frombuffer(b"".join(frames[start : start + _BLOCK]), np.uint8)
            yield f"frames_{start // _BLOCK}", block.reshape(-1, *self._shape[1:])

    def restore(self, state: Mapping[str, Array]) -> None:
        numbers = state["frame_numbers"]
        frames = np.empty(numbers.max(initial=-1) + 1, object)
        for start in range(0, len(frames), _BLOCK):
            for offset, frame in enumerate(state[f"frames_{start // _BLOCK}"]):
                frames[start + offset] = frame.tobytes()
        self._rows[: len(numbers)] = frames[numbers]
