"""Finds where a game says which actions are legal, and reads that at each step."""

import itertools
from typing import Any

import gymnasium as gym
import numpy as np

from ..errors import UsageError
from ..runtime import warn_once
from ..specs import Array
from .actions import Actions
from .making import Declared
from .observations import leaves
from .probes import Prober
from .wrappers import Env

_INFO_KEYS = ("action_mask", "action_masks")
_PART_NAMES = (
    *(*_INFO_KEYS, "mask", "legal_actions", "legal_moves"),
    *("valid_actions", "avail_actions", "available_actions"),
)


class Mask:
    """The mask in one `source`, which is a value of the setting `action_mask` other than auto."""

    def __init__(self, source: str, actions: Actions, declared: Declared) -> None:
        parts = _parts(declared.frame)
        if source not in (choices := ("auto", "none", "info", "method", *parts)):
            raise UsageError(f"action_mask: {source!r} is not one of {', '.join(choices)}")
        self.source, self._actions, self._stacked = source, actions, bool(declared.frames)
        part = parts.get(source)
        self._paths = [
            p for p in leaves.of_space(declared.frame) if part and p[: len(part)] == part
        ]

    @property
    def is_beside_observation(self) -> bool:
        return self.source in ("info", "method")

    @property
    def is_in_observation(self) -> bool:
        return bool(self._paths)

    def legal(self, env: Env, obs: Any, info: dict[str, Any]) -> Array | None:
        """Returns [actions] booleans for the step that `env` has just made, if it masks any."""
        if self.source == "none":
            return None
        if self.source == "method":
            method = env.get_wrapper_attr("action_masks")
            mask = method() if callable(method) else method
        elif self.source == "info":
            mask = next((info[key] for key in _INFO_KEYS if key in info), None)
        else:
            mask = self.within(obs)
        return None if mask is None else self._actions.legal(mask)

    def within(self, obs: Any) -> list[Array]:
        """Returns the newest value of each leaf of the mask."""
        found = [leaves.pick(obs, path) for path in self._paths]
        return [np.ravel(each[-1] if self._stacked else each) for each in found]


def find(env: Env, game: str, actions: Actions, declared: Declared, only: str | None) -> str:
    """Returns where the game gives a mask that fits its actions, or `none`."""
    # Some games leave the mask out of `reset`, where every action is legal.
    for step in itertools.islice(Prober(game, actions, lambda *_: None).episode(env, 0), 2):
        for source in [only] if only else _offered(env, declared.frame, step.info):
            try:
                if Mask(source, actions, declared).legal(env, step.obs, step.info) is not None:
                    return source
            except (UsageError, AttributeError) as error:
                warn_once(("mask", source), f"the mask in {source} is not used: {error}")
    return "none"


def _parts(space: gym.Space[Any]) -> dict[str, leaves.Path]:
    """Returns each leaf or branch of an observation, by its name as an `action_mask`."""
    paths = (path[:end] for path in leaves.of_space(space) for end in range(1, len(path) + 1))
    return {f"observation.{leaves.name(path)}": path for path in paths}


def _offered(env: Env, space: gym.Space[Any], info: Any) -> list[str]:
    """Returns the values of `action_mask` that an environment offers, the surest first."""
    sources = [name for name, path in _parts(space).items() if path[-1] in _PART_NAMES]
    sources += ["method"] * env.has_wrapper_attr("action_masks")
    return sources + ["info"] * any(key in info for key in _INFO_KEYS)
