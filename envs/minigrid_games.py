"""MiniGrid and BabyAI, and any game that is built on them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers.utils import create_zero_array
from minigrid.core.mission import MissionSpace
from minigrid.wrappers import FullyObsWrapper

from ..errors import UsageError
from ..settings import presets
from ..specs import Array
from .game import Arguments, Env, Game
from .observations import leaves
from .observations.leaves import Leaves, Path
from .observations.palette import AGENT, EVERYTHING, cell

_NOTHING = np.array(cell("empty"), np.uint8)
_IMAGE = ("image",)
_LEVELS_FOR_THE_LIMIT = 8
create_zero_array.register(MissionSpace, lambda _: "")  # so that Gymnasium can stack frames


class Carrying(gym.ObservationWrapper[Any, Any, Any]):
    """Adds the cell of the object that the agent carries, which the whole grid leaves out."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        carried = gym.spaces.Box(0, 255, (3,), np.uint8)
        self.observation_space = gym.spaces.Dict(
            env.observation_space.spaces | {"carrying": carried}
        )

    def observation(self, observation: Any) -> Any:
        thing = getattr(self.unwrapped, "carrying", None)
        return observation | {"carrying": np.uint8(thing.encode()) if thing else _NOTHING}


class MiniGridGame(Game):
    family = "MiniGrid"
    limits_itself = True
    to_lengthen = "only --env_kwargs '{max_steps: N}' lengthens them, and rescales the reward"

    def build(self, arguments: Arguments) -> Env:
        env: Any = super().build(arguments)
        space, single = env.observation_space, self.config.read_as == "single"
        partial = any(
            re.search("PartialObs|ViewSize", name) for name, _ in self.config.wrapper_calls
        )
        if partial or not (self.config.full_view and _is_plain(space)):
            return env  # type: ignore[no-any-return]
        inner = env.unwrapped
        sides = (inner.agent_view_size,) * 2, (inner.width, inner.height)
        if not single and space["image"].shape[:2] not in sides:  # it has been rendered
            return env  # type: ignore[no-any-return]
        return FullyObsWrapper(env) if single else Carrying(FullyObsWrapper(env))

    def preset(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        found = super().preset(given, imagines=imagines) | {"steps_stop": 50_000}
        return found | presets.VIEW if self.kinds.get(_IMAGE) == "minigrid_view" else found

    def return_range(self, gamma: float) -> tuple[float, float] | None:
        return None if self.may_keep_state else (-1.0, 1.0)

    def longest_episode(self) -> int | None:
        """BabyAI sets its limit anew for each level."""
        with self.trial() as (env, prober):
            limits = [
                getattr(env.unwrapped, "max_steps", 0)
                for seed in range(_LEVELS_FOR_THE_LIMIT)
                if next(prober.episode(env, seed), None)
            ]
        return max(limits, default=None)

    def guess_kind(self, path: Path, leaf: gym.Space[Any]) -> str:
        shape = leaf.shape or ()
        if path == ("carrying",) and shape == (3,):
            return "minigrid"
        if path == ("direction",):
            return "ignore"  # the whole grid shows it, and a partial view is turned to it
        symbolic = len(shape) == 3 and shape[2] == 3 and leaf.dtype == np.uint8
        if symbolic and (images := self.seen(path)).dtype == np.uint8 and EVERYTHING.knows(images):
            whole = ((images[..., 0] == AGENT).sum(axis=(1, 2)) == 1).all()
            return "minigrid" if whole else "minigrid_view"
        return super().guess_kind(path, leaf)

    def single_kinds(self, own: Leaves) -> dict[Path, str]:
        if not _is_plain(self.declared.frame):
            return super().single_kinds(own)
        image = "minigrid" if self.config.full_view else "minigrid_view"
        return dict.fromkeys(own, "ignore") | {_IMAGE: image}

    def encode(self, observations: Any, masks: Sequence[Any] | Array | None = None) -> Array:
        """Takes Dict observations, one Dict of batches, or the images alone."""
        try:
            return super().encode(self._completed(observations), masks)
        except UsageError as error:
            if self.spec.main.has_agent and str(error).startswith("image has the shape"):
                raise UsageError(f"{error}: wrap the game in FullyObsWrapper") from None
            raise

    def decode(self, stored: Array, before: Any) -> Any:
        following = super().decode(stored, self._completed(before))
        if self.kinds.get(_IMAGE) == "minigrid" and ("direction",) in self.kinds:
            for obs in following:  # the agent's cell has the only heading
                obs["direction"] = (obs["image"][..., 2] * (obs["image"][..., 0] == AGENT)).sum(
                    (-2, -1)
                )
        return following

    def _completed(self, observations: Any) -> Any:
        """Fills in what an observation lacks, if the run does not read it."""
        if self.declared.frames or not _is_plain(self.declared.frame):
            return observations
        given = [o if isinstance(o, Mapping) else {"image": o} for o in leaves.each(observations)]
        blank = {"carrying": _NOTHING, "mission": "", "direction": 0}
        for key in sorted(blank.keys() - given[0].keys()):
            if self.kinds.get((key,), "ignore") != "ignore":
                raise UsageError(
                    f"these observations have no {key}, which the policy reads: take them from "
                    "policy.game.make(), which adds it and FullyObsWrapper"
                )
        return [blank | dict(obs) for obs in given]

    def success(self, reward: float, terminated: bool, info: dict[str, Any]) -> bool:
        return terminated and reward > 0


def _is_plain(space: gym.Space[Any]) -> bool:
    return isinstance(space, gym.spaces.Dict) and {"image", "mission"} <= set(space)
