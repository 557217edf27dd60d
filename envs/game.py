"""Any Gymnasium environment with discrete actions, and the base of every family of games."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium as gym
import numpy as np

from ..errors import UsageError
from ..settings import phases, presets
from ..settings.groups import GameSettings, LearningSettings, ProcessSettings
from ..specs import Array, Dynamics, Spec
from . import actions, making, masks, normalizers, probes, splits, wrappers
from .making import Arguments, Declared
from .observations import guessing, leaves
from .observations.encoding import Encoding
from .observations.leaves import Leaves, Path
from .observations.readers import as_frames
from .trials import Trials
from .wrappers import Env

if TYPE_CHECKING:
    from .observations.palette import Palette

__all__ = ["Arguments", "Env", "Game"]

_OF_FAMILIES = {
    "RandDistShift": ("size_world",),
    "MiniGrid": ("full_view",),
    "Atari": ("atari_protocol",),
    "Procgen": ("procgen_mode", "num_levels", "start_level"),
}
_SAMPLED_STEPS = 400


class Game:
    """Makes a game's environments, and translates their observations and actions."""

    family: ClassVar[str] = ""
    has_layouts: ClassVar[bool] = False
    """Whether `layouts` can draw levels ahead, for `reset(options={"layout": ...})`."""
    limits_itself: ClassVar[bool] = False
    """Whether the environment truncates episodes with no `TimeLimit` wrapper."""
    to_lengthen: ClassVar[str] = "they cannot be lengthened"
    """What to tell a user who wants more than `longest_episode`."""
    library_bytes: ClassVar[float] = 0
    """The memory that the game's library takes in each process, where that is large."""
    is_playable: ClassVar[bool] = True
    achievements: tuple[str, ...] = ()
    """The names under which `info["achievements"]` counts them."""

    def __init__(self, config: GameSettings) -> None:
        self.config = config
        self.phase = 0
        """The place, in `phases`, of the one whose environments `make` gives."""
        stall_timeout = getattr(config, "stall_timeout", ProcessSettings.stall_timeout)
        self.trials = Trials(config.game, stall_timeout)

    # What a family overrides.

    def build(self, arguments: Arguments) -> Env:
        """Returns a new environment, before `wrappers` and `frame_stack`."""
        limit = {"max_episode_steps": self.config.max_episode_steps}
        return making.build(self.config.game, limit | arguments)

    def preset(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        """Returns the settings that replace the defaults for this game."""
        return presets.by_kind(self.spec, given, imagines=imagines)

    @property
    def frames(self) -> int:
        """The default of `frame_stack`."""
        return 1

    def return_range(self, gamma: float) -> tuple[float, float] | None:
        """Returns the least and the greatest return, for `value_bins`, if they are known."""
        return None

    def own_splits(self) -> dict[str, Arguments]:
        return {"train": {}}

    def validation_split(self) -> Arguments:
        """Returns the arguments for the levels that choose the best checkpoint."""
        return {}

    def longest_episode(self) -> int | None:
        """Returns the game's own limit, if `max_episode_steps` cannot raise it."""
        return None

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

    def make(self, arguments: Arguments | None = None) -> Env:
        """Returns an environment with `arguments` over the phase's, and all its wrappers."""
        arguments = self.phase_arguments | (arguments or {})
        statistics = self.statistics  # first, since a game may allow one copy at a time
        normalizers.freeze(env := self._wrapped(arguments), statistics)
        if self.limits_itself or wrappers.has_limit(env):
            return env
        return wrappers.SafetyLimit(env, settled=self.config.max_episode_steps == 0)

    @property
    def phase_arguments(self) -> Arguments:
        return phases.arguments(self.config.phases, self.phase)

    def _wrapped(self, arguments: Arguments | None = None) -> Env:
        first = phases.arguments(self.config.phases, 0)
        arguments = self.config.env_kwargs | first | (arguments or {})
        return making.wrapped(self.build, self.config, arguments, self._stacked)

    @contextmanager
    def trial(self, arguments: Arguments | None = None) -> Iterator[tuple[Env, probes.Prober]]:
        """Yields an environment to try out, and closes it."""
        with self._tried(lambda: self.make(arguments), self.mask.legal) as tried:
            yield tried

    @contextmanager
    def _tried(
        self, make: Callable[[], Env], legal: probes.Legal
    ) -> Iterator[tuple[Env, probes.Prober]]:
        actions = self.actions  # first, since a game may allow one copy at a time
        with self.trials.opened(make) as (env, begin):
            yield env, probes.Prober(self.config.game, actions, legal, self.trials.watch, begin)

    @cached_property
    def statistics(self) -> normalizers.Statistics:
        """What every copy's NormalizeObservation and NormalizeReward go by."""
        return self.measure_statistics() if self.declared.normalizes else []

    def measure_statistics(self) -> normalizers.Statistics:
        with self._tried(self._wrapped, self.mask.legal) as (env, prober):
            return normalizers.measure(env, prober)

    def declare(self, arguments: Arguments) -> Declared:
        with self.trials.opened(lambda: self._wrapped(arguments)) as (env, _):
            unstack = self.config.read_as != "single" or self._stacked > 1
            return making.declared_by(env, unstack=unstack)

    @property
    def _stacked(self) -> int:
        return self.config.frame_stack or self.frames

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

    @property
    def may_keep_state(self) -> bool:
        """Whether the user's own code is in it, where something may outlive an episode."""
        return ":" in self.config.game or bool(self.config.wrappers) or not self.declared.is_stock

    @cached_property
    def splits(self) -> dict[str, Arguments]:
        """The evaluation splits, each as arguments for `make`."""
        splits.check_names(self.config.eval_splits)
        return self.own_splits() | self.config.eval_splits

    def check_split(self, name: str, arguments: Arguments) -> None:
        """Raises `UsageError` unless a network trained on this game fits the other."""
        other = self.declare(arguments)
        try:
            if leaves.of_space(other.frame).keys() != self.kinds.keys():
                raise UsageError(f"its observations are {other.frame}")
            splits.check_fit(self._encoding(other).spec, self.spec)
            with self.trial(arguments) as (env, prober):
                steps = prober.observations(env, 8)
            self.encoding.encode([step.obs for step in steps]) if steps else None
        except UsageError as error:
            if name == "split train":
                raise
            raise UsageError(f"{name} does not fit the training game: {error}") from None

    def ignored_settings(self, config: Any) -> dict[str, str]:
        """Returns the settings of a `Config` that this game gives no effect, with the reasons."""
        others = {family: names for family, names in _OF_FAMILIES.items() if family != self.family}
        found = {name: f"it is for {family}" for family, names in others.items() for name in names}
        if not self.spec.plain_grid:
            found["rearranged_starts"] = "it is for a grid with one frame and no action mask"
        main, *sides = self.spec.unmasked.leaves
        is_flat = config.remembers or config.type_extractor == "mlp"
        is_flat |= config.learns_model and config.world_model == "mlp"
        if not any(part.classes for part in (*sides, *[main] * is_flat)):
            found["standardize_classes"] = "no mlp or memory reads classes"
        if len(self.spec.leaves) == 1 + self.spec.masked:
            found["balance_inputs"] = "the observation has one part"
            if config.world_model == "pixels" and config.size_ensemble == 1:
                found["uncertainty_cut"] = "a lone model of pixels has no uncertainty"
        if config.imagines and not config.learns_model and self.true_dynamics() is None:
            unused = ("horizon", "epsilon_imagined")
            found |= dict.fromkeys(unused, "without true dynamics, Dyna* has no rollouts")
        return found

    def preset_for(self, given: Mapping[str, Any], *, imagines: bool) -> dict[str, Any]:
        found = presets.chosen(self.preset(given, imagines=imagines), self.spec, given)
        gamma = given.get("gamma", found.get("gamma", LearningSettings.gamma))
        if (
            given.get("value_bins")
            and not self.config.wrappers
            and (ends := self.return_range(gamma))
        ):
            found["return_min"], found["return_max"] = ends
        return found

    def settle(self) -> dict[str, Any]:
        """Returns the settings that trying the game out decides, for a run to keep."""
        kinds = {leaves.name(path): kind for path, kind in self.kinds.items()}
        found: dict[str, Any] = {"read_as": kinds.get("observation") if () in self.kinds else kinds}
        if self.config.read_as == "single":
            found["read_as"] = "single"
        found |= {"action_mask": self.mask.source, "reading": self.config.reading}
        if not (self.limits_itself or self.declared.has_limit):
            found["max_episode_steps"] = 0
        if limit := making.MISSING_LIMITS.get(self.config.game):
            found["max_episode_steps"] = limit
        return found

    # Actions.

    @cached_property
    def actions(self) -> actions.Actions:
        return actions.Actions(self.declared.actions, self.config.game)

    @cached_property
    def mask(self) -> masks.Mask:
        asked = self.config.action_mask
        source = self.offered_mask() if asked == "auto" else asked
        return masks.Mask(source, self.actions, self.declared)

    def offered_mask(self, only: str | None = None) -> str:
        """Returns where the game gives a mask that fits its actions, or `none`."""
        with self._tried(self._wrapped, lambda *_: None) as (env, prober):
            return masks.find(env, prober.opening_steps(env), self.actions, self.declared, only)

    # Observations.

    @cached_property
    def kinds(self) -> dict[Path, str]:
        """How each leaf of the observation is read."""
        own = leaves.of_space(self.declared.frame)
        if self.config.read_as == "single":
            return self.single_kinds(own)
        return guessing.from_setting(self.config.read_as, own, self.guess_kind)

    @property
    def shows_one_image(self) -> bool:
        """Whether a reading may be learned of its observations."""
        space = self.declared.frame
        if not (self.is_playable and isinstance(space, gym.spaces.Box) and space.dtype == np.uint8):
            return False
        frames = as_frames(space.low[None])
        is_single = frames is not None and frames.shape[1] == 1 and frames.shape[4] in (1, 3)
        return is_single and self.guess_kind((), space) == "pixels"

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
        masked, frames = self.mask.source != "none", declared.frames
        return Encoding(
            declared.frame,
            self.kinds,
            count,
            frames=frames,
            masked=masked,
            palette=self.palette(),
            reading=self.config.reading,
        )

    @property
    def spec(self) -> Spec:
        return self.encoding.spec

    def encode(self, observations: Any, masks: Sequence[Any] | Array | None = None) -> Array:
        """Turns a batch of the game's own observations, and any masks, into the form of `spec`."""
        if masks is None and self.mask.is_in_observation:
            masks = [self.mask.within(obs) for obs in leaves.each(observations)]
        if masks is None or not self.spec.masked:
            return self.encoding.encode(observations)
        everything = np.ones(self.actions.count, bool)
        legal = [everything if mask is None else self.mask.flags(mask) for mask in masks]
        return self.encoding.encode(observations, np.array(legal))

    def decode(self, stored: Array, before: Any) -> Any:
        """Returns stored observations in the game's own form. They follow those of `before`."""
        return self.encoding.decode(stored, before)

    def picture(self, obs: Array) -> Array:
        """Draws one encoded observation as RGB."""
        return self.encoding.picture(obs)

    def training_reward(self, reward: Array) -> Array:
        return np.clip(reward, -1, 1) if self.config.clip_rewards else reward
