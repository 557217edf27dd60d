"""Which observations training has seen. Levels that are held out by seed may be among them."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from ..specs import Array

_NAME = "seen"


def marks(obs: Array) -> Array:
    """Returns a 64-bit hash of each stored observation."""
    digests = (hashlib.blake2b(each.tobytes(), digest_size=8).digest() for each in obs)
    return np.frombuffer(b"".join(digests), np.int64)


class Familiarity:
    def __init__(self) -> None:
        self._marks: list[Array] | None = [np.zeros(0, np.int64)]

    def note(self, obs: Array) -> None:
        if self._marks is not None:
            self._marks.append(marks(obs))

    def share(self, firsts: Sequence[int | None]) -> float | None:
        """Returns the share of these marks that were noted, or None if the notes are not whole."""
        known = self.state().get(_NAME)
        return None if known is None else float(np.isin(np.array(firsts, np.int64), known).mean())

    def state(self) -> dict[str, Array]:
        if self._marks is None:
            return {}
        self._marks = [np.unique(np.concatenate(self._marks))]
        return {_NAME: self._marks[0]}

    def restore(self, checkpoint: Mapping[str, Array]) -> None:
        """An earlier release's checkpoint has no notes, and nor has one of weights alone."""
        self._marks = [checkpoint[_NAME]] if _NAME in checkpoint else None
