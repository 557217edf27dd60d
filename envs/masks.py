"""Finds where a game says which actions are legal, and reads that at each step."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from ..errors import UsageError
from ..specs import Array
from .actions import Actions
from .making import Declared
from .observations import leaves
from .probes import Step
from .wrappers import Env

_NAMES = ("action_mask", "action_masks")
_DOUBTFUL_NAMES = (
    *("mask", "legal_actions", "legal_moves"),
    *("valid_actions", "avail_actions", "available_actions"),
)
_ORDERS = ("per_action", "per_entry")


class Mask:
    """The mask in one `source`, which is a value of the setting `action_mask` other than auto."""

    def __init__(self, source: str, actions: Actions, declared: Declared) -> None:
        place, _, order = source.rpartition(":")
        self._place = place if order in _ORDERS else source
        self._order = order if order in _ORDERS else None
        parts = _parts(declared.frame)
        if self._place not in (choices := ("none", "info", "method", *parts)):
            raise UsageError(f"action_mask: {source!r} is not one of auto, {', '.join(choices)}")
        self.source, self._actions, self._stacked = source, actions, bool(declared.frames)
        part = parts.get(self._place)
        self._paths = [
            path for path in leaves.of_space(declared.frame) if part and path[: len(part)] == part
        ]

    @property
    def is_beside_observation(self) -> bool:
        return self._place in ("info", "method")

    @property
    def is_in_observation(self) -> bool:
        return bool(self._paths)

    def legal(self, env: Env, obs: Any, info: dict[str, Any]) -> Array | None:
        """Returns [actions] booleans for the step that `env` has just made, if it masks any."""
        mask = self._given(env, obs, info)
        return None if mask is None else self.flags(mask)

    def flags(self, mask: Any) -> Array:
        """Returns [actions] booleans for a mask in the game's own form."""
        return self._actions.legal(mask, per_action=self._order == "per_action")

    def within(self, obs: Any) -> list[Array]:
        """Returns the newest value of each leaf of the mask."""
        found = [leaves.pick(obs, path) for path in self._paths]
        return [np.ravel(each[-1] if self._stacked else each) for each in found]

    def is_given(self, env: Env, step: Step) -> bool:
        """Raises `UsageError` for a mask that cannot be read in exactly one way."""
        try:
            if (mask := self._given(env, step.obs, step.info)) is None:
                return False
            self.flags(mask)
        except (UsageError, AttributeError) as error:
            raise UsageError(f"action_mask: no usable mask in {self._place}: {error}") from None
        if not self._order and self._actions.is_ambiguous(mask):
            raise UsageError(
                f"the action mask's {self._actions.count} flags could be one for each combination "
                "of the entries, or one for each value of each entry in turn. Say which, with "
                f"--action_mask {self._place}:per_action or --action_mask {self._place}:per_entry"
            )
        return True

    def _given(self, env: Env, obs: Any, info: dict[str, Any]) -> Any:
        if self._place == "method":
            method = env.get_wrapper_attr("action_masks")
            return method() if callable(method) else method
        if self._place == "info":
            return next((info[key] for key in _NAMES if key in info), None)
        return self.within(obs) if self._paths else None


def find(
    env: Env, steps: Iterable[Step], actions: Actions, declared: Declared, only: str | None
) -> str:
    """Returns where the game gives a mask, or `none`. Refuses to guess.

    `steps` go past the reset, where some games give no mask since every action is legal.
    """
    parts, doubtful = _parts(declared.frame), list[str]()
    named = [name for name, path in parts.items() if path[-1] in _NAMES]
    if len(named) > 1 and not only:
        raise UsageError(f"{' and '.join(named)} could each be the mask: give one as --action_mask")
    offered = [only] if only else named + ["method"] * env.has_wrapper_attr("action_masks")
    for step in steps:
        for source in offered + ["info"] * (not only):
            if Mask(source, actions, declared).is_given(env, step):
                return source
        for name in (name for name, path in parts.items() if path[-1] in _DOUBTFUL_NAMES):
            with suppress(UsageError):  # it does not fit the actions, so it is only data
                Mask(name, actions, declared).legal(env, step.obs, step.info)
                doubtful.append(name)
    if doubtful and not only:
        raise UsageError(
            f"{doubtful[0]} may or may not be the legal actions. Say which, with "
            f"--action_mask {doubtful[0]} or --action_mask none"
        )
    return "none"


def _parts(space: gym.Space[Any]) -> dict[str, leaves.Path]:
    """Returns each leaf or branch of an observation, by its name as an `action_mask`."""
    paths = (path[:end] for path in leaves.of_space(space) for end in range(1, len(path) + 1))
    return {f"observation.{leaves.name(path)}": path for path in paths}
