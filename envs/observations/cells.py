"""MiniGrid's symbolic grids, and the object that its agent carries.

Beside a mission, each object also has a mark: 1, 2 or 3 if it is the first, second or a later
one that the mission names, and 0 if it is not named.
"""

import functools
import re
from typing import Any

import numpy as np
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX

from ...errors import UsageError
from ...specs import Array, Spec
from .leaves import Leaves, Path, Values
from .palette import COLOURS, Palette
from .readers import Reader

_MARKS = 4
_THING = re.compile(rf"\b(?:({'|'.join(COLOR_TO_IDX)}) )?(key|ball|box|door|goal)\b")


class Cells(Reader):
    def __init__(
        self, own: Leaves, actions: int, palette: Palette, mission: Path | None, *, whole: bool
    ) -> None:
        """A `whole` grid holds the agent, and a partial view does not."""
        super().__init__(own)
        ((self._path, leaf),) = own.items()
        self._palette, self._mission = palette, mission
        classes = palette.classes + (_MARKS,) * (mission is not None)
        if leaf.shape == (3,):  # the one cell that is carried
            self.spec = Spec("discrete", (len(classes),), actions, classes)
        elif len(leaf.shape) == 3 and leaf.shape[2] == 3:
            shape = (*leaf.shape[:2], len(classes))
            self.spec = Spec("grid", shape, actions, classes, has_agent=whole)
        else:
            raise UsageError(f"read_as: {self.name} has the shape {leaf.shape}, unlike MiniGrid's")

    def encode(self, values: Values) -> Array:
        images: Any = values[self._path]
        if images.dtype != np.uint8:
            images = self._whole(self._path, images, 0, 255).astype(np.uint8)
        stored = self._palette.encode(images)
        if self._mission is not None:
            texts = values[self._mission]
            marks = [
                _marks(str(t))[x[..., 0], x[..., 1]] for t, x in zip(texts, images, strict=True)
            ]
            stored = np.concatenate([stored, np.array(marks)[..., None]], axis=-1)
        if not self.spec.valid(stored).all():  # a partial view of a 7x7 game has the right shape
            raise UsageError("expected one agent in each grid: wrap the game in FullyObsWrapper")
        return stored.astype(self.spec.dtype, copy=False)

    def decode(self, stored: Array, before: Values) -> Values:
        return {self._path: self._palette.decode(stored)}

    def picture(self, obs: Array) -> Array:
        return self._palette.picture(obs if obs.ndim == 3 else obs[None, None])


@functools.lru_cache(maxsize=4096)
def _marks(mission: str) -> Array:
    """Returns the mark of each (object, colour)."""
    table = np.zeros((len(OBJECT_TO_IDX), COLOURS), np.uint8)
    for place, (colour, thing) in reversed(list(enumerate(_THING.findall(mission.lower()), 1))):
        table[OBJECT_TO_IDX[thing], COLOR_TO_IDX.get(colour, slice(None))] = min(place, _MARKS - 1)
    return table
