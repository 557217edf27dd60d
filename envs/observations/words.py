"""Text, such as a mission, as the set of its words."""

import functools
import re
import zlib

import numpy as np

from ...specs import Array, Spec
from .leaves import Leaves, Values
from .readers import Reader

# What MiniGrid and BabyAI say. Stored runs depend on this order.
_KNOWN = """red green blue purple yellow grey key ball box door goal lava object square room go get
fetch pick put open use find avoid reach unlock traverse next then and after a the left right front
behind near matching""".split()  # noqa: SIM905
_SHARED_PLACES = 32  # any other word sets two of these


class Words(Reader):
    def __init__(self, own: Leaves, actions: int, *, constant: bool) -> None:
        super().__init__(own)
        (self._path,) = own
        size = len(_KNOWN) + _SHARED_PLACES
        self.spec = Spec("discrete", (size,), actions, (2,) * size, constant=constant)

    def encode(self, values: Values) -> Array:
        return np.array([_bag(str(text)) for text in values[self._path]])

    def decode(self, stored: Array, before: Values) -> Values:
        return {self._path: before[self._path]}  # a set of words has no sentence

    def picture(self, obs: Array) -> None:
        return None


@functools.lru_cache(maxsize=4096)
def _bag(text: str) -> Array:
    bag = np.zeros(len(_KNOWN) + _SHARED_PLACES, np.int32)
    for word in re.findall(r"\w+", text.lower()):
        if word in _KNOWN:
            bag[_KNOWN.index(word)] = 1
        else:
            for shift in (0, 16):
                bag[len(_KNOWN) + (zlib.crc32(word.encode()) >> shift) % _SHARED_PLACES] = 1
    return bag
