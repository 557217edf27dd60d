"""Chooses the reading that best rebuilds frames which it was not learned from."""

from collections.abc import Callable

import numpy as np

from ....specs import Array
from . import finding_objects, tiles
from .objects import Objects
from .survey import Survey, differ
from .tiles import Tiles

Reading = Objects | Tiles
ENOUGH = {"tiles": 0.7, "objects": 0.4}  # tiles that are wrong say nothing, and boxes still do
_HELD_OUT, _JUDGED = 5, 100  # one frame in so many, and the most of those that are rebuilt
_AS_GOOD = 0.05


def learn(survey: Survey, names: tuple[str, ...]) -> dict[str, tuple[Reading, float]]:
    """Returns each of those readings that can be had, and the share that it rebuilds."""
    known, held_out = survey.split(_HELD_OUT)
    found: dict[str, tuple[Reading, float]] = {}
    if not (known.steps and held_out.steps):
        return found
    if "objects" in names and (objects := finding_objects.learn(known)):
        judge = _Judge(known, held_out, objects.silhouettes if objects.palette.size else np.asarray)
        things = objects.read(judge.frames[:, None])
        found["objects"] = objects, judge(np.concatenate([*map(objects.draw, things)]))
    if "tiles" in names and (grid := tiles.learn(known)):
        judge = _Judge(known, held_out, np.asarray)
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

    def __init__(self, known: Survey, held_out: Survey, shown: Callable[[Array], Array]) -> None:
        places, some = held_out.spread(_JUDGED), shown(known.frames[known.spread(_JUDGED)])
        self._usual, self._shown = np.median(some, axis=0).astype(np.uint8), shown
        self.frames = held_out.frames[places]
        self._changed = differ(shown(self.frames), shown(held_out.frames[places - 1]))

    def __call__(self, redrawn: Array) -> float:
        rebuilt, frames = self._shown(redrawn), self._shown(self.frames)
        right, unusual = ~differ(rebuilt, frames), differ(frames, self._usual)
        counted = unusual & self._changed, unusual | differ(rebuilt, self._usual)
        return min(float(right[own].sum() / max(own.sum(), 1)) for own in counted)
