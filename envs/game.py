"""Any Gymnasium environment with discrete actions, and the base of every family of games."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import gymnasium as gym
import numpy as np

from .. import plugins
from ..errors import UsageError, suggestion
from ..runtime import warn_once
from ..settings.groups import GameSettings
from ..specs import Array, Dynamics, Spec
from . import actions, making, presets, probes, wrappers
from .making import Arguments
from .observations import guessing, leaves
from .observations.encoding import Encoding
from .observations.leaves import Leaves, Path
from .wrappers import Env

if TYPE_CHECKING:
    from .observations.palette import Palette

__all__ = ["VALIDATION", "Arguments", "Env", "Game"]

VALIDATION = "validation"
_OF_FAMILIES = {
    "RandDistShift": ("size_world",),
    "MiniGrid": ("full_view",),
    "Atari": ("atari_protocol",),
    "Procgen": ("procgen_mode", "num_levels", "start_level"),
}
_SAMPLED_STEPS = 400


class Declared(NamedTuple):
    """What an environment says of itself, before it is reset."""

    observations: gym.Space[Any]
    frame: gym.Space[Any]
    frames: int | None
    actions: gym.Space[Any]
    has_limit: bool
    is_minigrid: bool


class Game:
    """Makes a game's environments, and translates their observations and actions."""

    family: ClassVar[str] = ""
    has_layouts: ClassVar[bool] = False
    """Whether `layouts` can draw levels ahead, for `reset(options={"layout": ...})`."""
    limits_itself: ClassVar[bool] = False
    """Whether the environment truncates episodes with no `TimeLimit` wrapper."""
    library_bytes: ClassVar[float] = 0
    """The memory that the game's library takes in each process, where that is large."""
    frames: ClassVar[int] = 1
    """The default of `frame_stack`."""

    def __init__(self, config: GameSettings) -> None:
        self.config = config

    # What a family overrides.

    def build(self, arguments: Arguments) -> Env:
        """Returns a new environment, before `wrappers` and `frame_stack`."""
        limit = {"max_episode_steps": self.config.max_episode_steps}
        return making.build(self.config.game, limit | arguments)

    def preset(self) -> dict[str, Any]:
        """Returns the settings that replace the defaults for this game."""
        return presets.for_spec(self.spec)

    def own_splits(self) -> dict[str, Arguments]:
        return {"train": {}}

    def validation_split(self) -> Arguments:
        """Returns the arguments for the levels that choose the best checkpoint."""
        return {}

    def caveats(self, episodes: int) -> list[str]:
        """Says which splits are not held out from a run of about so many episodes."""
        return []

    def guess_kind(self, path: Path, leaf: gym.Space[Any]) -> str:
        """Returns how to read one leaf of the observation."""
        return guessing.from_values(path, leaf, lambda: self.seen(path))

    def single_kinds(self, own: Leaves) -> dict[Path, str]:
        """Returns the kinds for `read_as single`."""
        return guessing.from_spaces(own)

    def palette(self) -> "Palette | None":
        """Returns the game's MiniGrid cells, if it has only a few of them."""
        return None

    def success(self, reward: float, terminated: bool, info: dict[str, Any]) -> bool | None:
        """Judges an episode by its last step. None means that the game has no such notion."""
        return bool(info["is_success"]) if "is_success" in info else None

    def ends_return(self, info: dict[str, Any]) -> bool:
        """Says whether learning takes this step as an ending, though its episode goes on."""
        return False

    def layouts(self, arguments: Arguments, seeds: Sequence[int]) -> Array:
        """Returns the levels that `reset` would draw from `seeds`."""
        raise NotImplementedError

    @property
    def repeats_are_loops(self) -> bool:
        """Whether a policy that sees an observation twice must circle, unrewarded, for ever."""
        return False

    def true_dynamics(self) -> Dynamics | None:
        return None

    def optimal_actions(self, obs: Array) -> Array | None:
        """Marks the optimal actions for one encoded observation, where there is a solver."""
        return None

    # Environments.

    def make(self, arguments: Arguments | None = None, *, cut: bool = True) -> Env:
        """Returns an environment with `arguments` over `env_kwargs`, and all its wrappers."""
        config, env = self.config, None
        arguments = config.env_kwargs | (arguments or {})
        try:
            env = self.build(arguments)
            for name, keywords in config.wrapper_calls:
                env = making.checked(name, plugins.load_class(name)(env, **keywords))
            if (frames := config.frame_stack or self.frames) > 1:
                env = gym.wrappers.FrameStackObservation(env, frames)
        except Exception as error:
            if env:
                env.close()
            raise (
                error
                if isinstance(error, UsageError)
                else making.failure(config.game, arguments, error)
            ) from error
        unlimited = not (self.limits_itself or wrappers.has_limit(env))
        return wrappers.FallbackLimit(env) if cut and unlimited else env

    @contextmanager
    def trial(self, arguments: Arguments | None = None) -> Iterator[tuple[Env, probes.Prober]]:
        """Yields an environment to try out, and closes it."""
        prober = probes.Prober(self.config.game, self.actions, self.legal_actions)
        with probes.global_randomness_kept(), closing(self.make(arguments, cut=False)) as env:
            yield env, prober

    def declare(self, arguments: Arguments) -> Declared:
        with probes.global_randomness_kept(), closing(self.make(arguments, cut=False)) as env:
            ours = (self.config.frame_stack or self.frames) > 1
            single = self.config.read_as == "single" and not ours
            frame, frames = (env.observation_space, None) if single else wrappers.frame_stack(env)
            bases = {base.__name__ for base in type(env.unwrapped).__mro__}
            limited = self.limits_itself or wrappers.has_limit(env)
            spaces = env.observation_space, frame, frames, env.action_space
            return Declared(*spaces, limited, "MiniGridEnv" in bases)

    @cached_property
    def declared(self) -> Declared:
        return self.declare({})

    @property
    def observation_space(self) -> gym.Space[Any]:
        return self.declared.observations

    @property
    def is_altered(self) -> bool:
        """Whether settings stand between the game's own rules and what the agent sees."""
        return bool(self.config.wrappers or self.declared.frames)

    @cached_property
    def splits(self) -> dict[str, Arguments]:
        """The evaluation splits, each as arguments for `make`. `train` comes first."""
        for name, arguments in self.config.eval_splits.items():
            reserved = name in ("train", VALIDATION)
            if reserved or not re.fullmatch(r"\w[\w.+-]{0,63}", name):
                raise UsageError(
                    f"eval_splits: {name!r} cannot name a split: use letters, digits and ._+-, "
                    f"and not train or {VALIDATION}"
                )
            if not isinstance(arguments, dict):
                raise UsageError(f"eval_splits: {name} must map argument names to values")
        return self.own_splits() | self.config.eval_splits

    def check_split(self, name: str, arguments: Arguments) -> None:
        """Raises `UsageError` unless a network trained on this game fits the split."""
        other = self.declare(arguments)
        try:
            if leaves.of_space(other.frame).keys() != self.kinds.keys():
                raise UsageError(f"its observations are {other.frame}")
            theirs, ours = (
                f"{spec.num_actions} actions and observations "
                + ", ".join(f"{part.shape} of classes {part.classes}" for part in spec.leaves)
                for spec in (self._encoding(other).spec, self.spec)
            )
            if theirs != ours:
                raise UsageError(f"it has {theirs}, but training has {ours}")
            with self.trial(arguments) as (env, prober):
                steps = prober.observations(env, 8)
            self.encoding.encode([step.obs for step in steps]) if steps else None
        except UsageError as error:
            if name == "train":
                raise
            raise UsageError(f"split {name} does not fit the training game: {error}") from None

    def ignored_settings(self) -> dict[str, str]:
        """Returns the settings that only other games read, each with the reason."""
        others = {family: names for family, names in _OF_FAMILIES.items() if family != self.family}
        found = {name: f"it is for {family}" for family, names in others.items() for name in names}
        if not self.spec.plain_grid:
            found["rearranged_starts"] = "it is for a grid with one frame and no action mask"
        return found

    def preset_for(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        return presets.for_run(self.preset(), self.config, self.spec, given, imagines=imagines)

    def settle(self, *, prefer_single: bool = False) -> dict[str, Any]:
        """Returns the settings that trying the game out decides, for a run to keep.

        A network of the user's own may count on the one part that the space alone implies, so
        with `prefer_single` that is kept.
        """
        kinds = {leaves.name(path): kind for path, kind in self.kinds.items()}
        found: dict[str, Any] = {"read_as": kinds.get("observation") if () in self.kinds else kinds}
        if self.config.read_as == "single":
            found["read_as"] = "single"
        elif prefer_single and (single := self._as_single()) and single.spec != self.spec:
            vars(self).clear()
            vars(self).update(vars(single))
            found["read_as"] = "single"
        found["action_mask"] = self.mask_source
        if not self.declared.has_limit:
            with self.trial() as (env, prober):
                found["max_episode_steps"] = prober.fixed_length(env)
        return found

    def _as_single(self) -> "Game | None":
        single = type(self)(dataclasses.replace(self.config, read_as="single"))
        try:
            return single if single.spec else None
        except UsageError:
            return None

    # Actions.

    @cached_property
    def actions(self) -> actions.Actions:
        return actions.Actions(self.declared.actions, self.config.game)

    @property
    def first_action(self) -> int:
        """A Discrete game's own number for the networks' action 0."""
        return int(self.actions.low[0])

    @cached_property
    def mask_source(self) -> str:
        """The setting `action_mask`, never `auto`."""
        asked = self.config.action_mask
        parts = actions.mask_parts(self.declared.frame)
        if asked not in (choices := ("auto", "none", "info", "method", *parts)):
            raise UsageError(f"action_mask: {asked!r} is not one of {', '.join(choices)}")
        return self.offered_mask() if asked == "auto" else asked

    def offered_mask(self, only: str | None = None) -> str:
        """Returns where the game gives a mask that fits its actions, or `none`."""
        prober = probes.Prober(self.config.game, self.actions, lambda *_: None)
        with probes.global_randomness_kept(), closing(self.make()) as env:
            # Some games leave the mask out of `reset`, where every action is legal.
            for step in itertools.islice(prober.episode(env, 0), 2):
                offered = actions.mask_sources(env, self.declared.frame, step.info)
                for source in [only] if only else offered:
                    try:
                        if self._read_mask(source, env, step.obs, step.info) is not None:
                            return source
                    except (UsageError, AttributeError) as error:
                        warn_once(("mask", source), f"the mask in {source} is not used: {error}")
        return "none"

    def legal_actions(self, env: Env, obs: Any, info: dict[str, Any]) -> Array | None:
        """Returns [actions] booleans for the step that `env` has just made, if it masks any."""
        return self._read_mask(self.mask_source, env, obs, info)

    def _read_mask(self, source: str, env: Any, obs: Any, info: dict[str, Any]) -> Array | None:
        if source == "none":
            return None
        if source in ("info", "method"):
            mask = actions.side_mask(source, env, info)
        else:
            mask = self._mask_in(obs, source)
        return None if mask is None else self.actions.legal(mask)

    def _mask_in(self, obs: Any, source: str) -> list[Array]:
        """Returns the newest value of each leaf under the part that `source` names."""
        under = [
            path
            for name, path in self._paths.items()
            if f"observation.{name}.".startswith(f"{source}.")
        ]
        found = [leaves.pick(obs, path) for path in under]
        return [np.ravel(each[-1] if self.declared.frames else each) for each in found]

    # Observations.

    @cached_property
    def _paths(self) -> dict[str, Path]:
        return {leaves.name(path): path for path in leaves.of_space(self.declared.frame)}

    @cached_property
    def kinds(self) -> dict[Path, str]:
        """How each leaf of the observation is read."""
        own = leaves.of_space(self.declared.frame)
        asked: Any = self.config.read_as
        if asked == "single":
            return self.single_kinds(own)
        by_name = asked if isinstance(asked, dict) else dict.fromkeys(self._paths, asked)
        for name in by_name.keys() - self._paths.keys():
            hint = suggestion(name, self._paths) or f" There are {', '.join(self._paths)}."
            raise UsageError(f"read_as: the observation has no part {name!r}.{hint}")
        chosen = {path: by_name.get(name, "auto") for name, path in self._paths.items()}
        return {
            p: self.guess_kind(p, own[p]) if kind == "auto" else kind for p, kind in chosen.items()
        }

    def seen(self, path: Path) -> Array:
        """Returns some real values of one leaf."""
        values = leaves.gather(self.samples, path)
        return values[:, -1] if self.declared.frames else values

    @cached_property
    def samples(self) -> list[Any]:
        """The observations of a few random episodes."""
        with self.trial() as (env, prober):
            return [step.obs for step in prober.observations(env, _SAMPLED_STEPS)]

    @cached_property
    def encoding(self) -> Encoding:
        return self._encoding(self.declared)

    def _encoding(self, declared: Declared) -> Encoding:
        count = actions.Actions(declared.actions, self.config.game).count
        masked, frames = self.mask_source != "none", declared.frames
        return Encoding(
            declared.frame, self.kinds, count, frames=frames, masked=masked, palette=self.palette()
        )

    @property
    def spec(self) -> Spec:
        return self.encoding.spec

    def encode(self, observations: Any, masks: Sequence[Any] | Array | None = None) -> Array:
        """Turns a batch of the game's own observations, and any masks, into the form of `spec`."""
        if masks is None and self.mask_source.startswith("observation."):
            masks = [self._mask_in(obs, self.mask_source) for obs in leaves.each(observations)]
        if masks is None or not self.spec.masked:
            return self.encoding.encode(observations)
        everything = np.ones(self.actions.count, bool)
        legal = [everything if mask is None else self.actions.legal(mask) for mask in masks]
        return self.encoding.encode(observations, np.array(legal))

    def decode(self, stored: Array, before: Any) -> Any:
        """Returns stored observations in the game's own form. They follow those of `before`."""
        return self.encoding.decode(stored, before)

    def picture(self, obs: Array) -> Array:
        """Draws one encoded observation as RGB."""
        return self.encoding.picture(obs)

    def training_reward(self, reward: Array) -> Array:
        return np.clip(reward, -1, 1) if self.config.clip_rewards else reward
