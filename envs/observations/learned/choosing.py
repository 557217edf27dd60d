"""Chooses the reading that best rebuilds frames which it was not learned from."""

import numpy as np

from ....specs import Array
from . import finding_objects, tiles
from .objects import Objects
from .survey import Survey
from .tiles import Tiles

Reading = Objects | Tiles
ENOUGH = {"tiles": 0.7, "objects": 0.4}  # tiles that are wrong say nothing, and boxes still do
_HELD_OUT, _JUDGED = 5, 100  # one frame in so many, and the most of those that are rebuilt
_NEAR = 32  # levels of 255
_AS_GOOD = 0.05


def learn(survey: Survey, names: tuple[str, ...]) -> dict[str, tuple[Reading, float]]:
    """Returns each of those readings that can be had, and the share that it rebuilds."""
    known, held_out = survey.split(_HELD_OUT)
    found: dict[str, tuple[Reading, float]] = {}
    if not (known.steps and held_out.steps):
        return found
    judge = _Judge(known, held_out)
    if "objects" in names and (objects := finding_objects.learn(known)):
        things = objects.read(judge.frames[:, None])
        found["objects"] = objects, judge(np.concatenate([*map(objects.draw, things)]))
    if "tiles" in names and (grid := tiles.learn(known)):
        found["tiles"] = grid, judge(grid.rebuilt(judge.frames))
    return found


def best(shares: dict[str, float]) -> str:
    """Returns `pixels` if neither is enough. A grid wins a tie, since it loses less."""
    enough = {name: share for name, share in shares.items() if share >= ENOUGH[name]}
    return max(enough, key=lambda n: enough[n] + _AS_GOOD * (n == "tiles"), default="pixels")


class _Judge:
    """Counts only pixels that are unusual in a frame or its redrawing, since the rest are easy.

    Those that have just changed are judged alone too, since they are few and matter most.
    """

    def __init__(self, known: Survey, held_out: Survey) -> None:
        places = held_out.spread(_JUDGED)
        self._usual = np.median(known.frames[known.spread(_JUDGED)], axis=0).astype(np.uint8)
        self.frames = held_out.frames[places]
        self._changed = _differ(self.frames, held_out.frames[places - 1])

    def __call__(self, rebuilt: Array) -> float:
        right, unusual = ~_differ(rebuilt, self.frames), _differ(self.frames, self._usual)
        counted = unusual & self._changed, unusual | _differ(rebuilt, self._usual)
        return min(float(right[own].sum() / max(own.sum(), 1)) for own in counted)


def _differ(one: Array, other: Array) -> Array:
    return np.asarray((np.abs(one.astype(np.int16) - other) > _NEAR).any(axis=-1))
