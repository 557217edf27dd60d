"""Brings the variables of a checkpoint of format 1 or 2 up to today's networks.

Format 3 gave every world model more parts. Their first values add nothing to a prediction, so an
older model that keeps them predicts what it did. It took from the Q-network a head that guessed
the action mask.
"""

from collections.abc import Mapping

import numpy as np

from ..specs import Array
from .world_models import REWARD_BINS

_ADDED = frozenset(("evidence", "sequel", "if_ended", "extremes", "ranged"))
_GONE = "legality/"
_BINS = len(REWARD_BINS)
_NO_BOUNDS = np.array([[-1], [1]], np.float32) * np.finfo(np.float32).max


def is_newer(group: str, name: str) -> bool:
    return group.startswith("model") and not _ADDED.isdisjoint(name.split("/"))


def upgraded(
    group: str, saved: Mapping[str, Array], fresh: Mapping[str, Array]
) -> dict[str, Array]:
    """Returns a group's `saved` variables, with those of a `fresh` agent where it has none."""
    if not group.startswith("model"):
        return {name: x for name, x in saved.items() if name in fresh or not name.startswith(_GONE)}
    found = {name: x for name, x in fresh.items() if is_newer(group, name)} | dict(saved)
    for name, values in saved.items():
        owner, is_head, slot = name.partition("outcome/1/bias")
        if is_head and values.size == 2 * (_BINS + 1):
            _unchain(found, fresh, owner, slot)
        extremes = name.removesuffix("beyond") + "extremes"
        if name.endswith("/beyond") and extremes in fresh:  # bounds that the game had not kept to
            found[extremes] = np.where(found.pop(name) > 0, _NO_BOUNDS, fresh[extremes])
    return found


def _unchain(found: dict[str, Array], fresh: Mapping[str, Array], owner: str, slot: str) -> None:
    """The `chained` model had one first layer for the summary and the next observation, and a last
    one with a row for each ending: the reward's logits, and then that ending's own."""
    first, sequel = f"{owner}outcome/0/kernel{slot}", f"{owner}sequel/kernel{slot}"
    if sequel not in fresh:
        return
    found[first], found[sequel] = np.split(found[first], [len(fresh[first])])
    for kind in ("kernel", "bias"):
        last = f"{owner}outcome/1/{kind}{slot}"
        going, ended = np.split(found[last], 2, axis=-1)
        found[last] = np.concatenate([going, ended[..., -1:]], axis=-1)
        if not slot:  # Adam starts afresh on it
            found[f"{owner}if_ended/{kind}"] = (ended - going)[..., :-1]
