"""Any Gymnasium environment with discrete actions, and the base of every family of games."""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from .. import plugins
from ..errors import UsageError, suggestion
from ..settings.groups import GameSettings
from ..specs import Array, Dynamics, Spec
from . import presets, spaces

Env = gym.Env[Any, Any]
Arguments = dict[str, Any]
FALLBACK_EPISODE_STEPS = 1000
VALIDATION = "validation"
_OF_FAMILIES = {
    "RandDistShift": ("size_world",),
    "MiniGrid": ("full_view",),
    "Procgen": ("procgen_mode", "num_levels", "start_level"),
}
_OTHER_IDS = ("MiniGrid-Empty-8x8-v0", "procgen-coinrun-v0", "ALE/Pong-v5")


class Game:
    """Makes a game's environments, and translates their observations for the networks."""

    family: ClassVar[str] = ""
    has_layouts: ClassVar[bool] = False
    """Whether `layouts` can draw levels ahead, for `reset(options={"layout": ...})`."""
    limits_itself: ClassVar[bool] = False
    """Whether the environment truncates episodes with no `TimeLimit` wrapper."""
    library_bytes: ClassVar[float] = 0
    """The memory that the game's library takes in each process, where that is large."""

    def __init__(self, config: GameSettings) -> None:
        self.config = config

    # What a family overrides.

    def build(self, arguments: Arguments) -> Env:
        """Returns a new environment that gives the game's own observations."""
        module, _, name = self.config.game.rpartition(":")
        if factory := self._factory():
            return self._from_factory(factory, arguments)
        if module:
            plugins.import_module(module)
        if name not in gym.registry:
            hint = suggestion(name, [*gym.registry, *_OTHER_IDS])
            if "NoFrameskip" in name:
                hint = " Atari games have ids such as ALE/Pong-v5."
            raise UsageError(f"unknown game {self.config.game!r}.{hint}")
        limit = {"max_episode_steps": self.config.max_episode_steps}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # each process would repeat them for each copy
            return gym.make(name, disable_env_checker=True, **(limit | arguments))

    def preset(self) -> dict[str, Any]:
        """Returns the settings that replace the defaults for this game."""
        return presets.BY_KIND[self.spec.kind]

    def ignored_settings(self) -> dict[str, str]:
        """Returns the settings that only other games read, each with the reason."""
        return {
            name: f"it is for {family}"
            for family, names in _OF_FAMILIES.items()
            for name in names
            if family != self.family
        }

    def own_splits(self) -> dict[str, Arguments]:
        return {"train": {}}

    def describe(self, space: gym.Space[Any], num_actions: int) -> Spec:
        return spaces.describe(space, num_actions)

    def encode(self, observations: Sequence[Any] | Array) -> Array:
        """Turns a batch of the game's own observations into the form of `spec`."""
        return spaces.encode(self.observation_space, self.spec, observations)

    def success(self, reward: float, terminated: bool, info: dict[str, Any]) -> bool | None:
        """Judges an episode by its last step. None means that the game has no such notion."""
        return bool(info["is_success"]) if "is_success" in info else None

    def picture(self, obs: Array) -> Array:
        """Draws one encoded observation as RGB."""
        return spaces.picture(self.spec, obs)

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

    # What every game shares.

    def make(self, arguments: Arguments | None = None) -> Env:
        """Returns an environment with `arguments` over `env_kwargs`."""
        arguments = self.config.env_kwargs | (arguments or {})
        try:
            env = self.build(arguments)
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"cannot make {self.config.game} with arguments {arguments}: "
                f"{type(error).__name__}: {error}"
            ) from error
        actions = env.action_space
        if not isinstance(actions, gym.spaces.Discrete):
            env.close()
            kind = "continuous" if isinstance(actions, gym.spaces.Box) else "compound"
            raise UsageError(
                f"{self.config.game} has {kind} actions ({actions}); DQN needs a Discrete space"
            )
        if not self.limits_itself and not (env.spec and env.spec.max_episode_steps):
            env = gym.wrappers.TimeLimit(env, FALLBACK_EPISODE_STEPS)
        return env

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

    @cached_property
    def _spaces(self) -> tuple[gym.Space[Any], Any]:
        with closing(self.make()) as env:
            return env.observation_space, env.action_space

    @property
    def observation_space(self) -> gym.Space[Any]:
        return self._spaces[0]

    @cached_property
    def spec(self) -> Spec:
        return self.describe(self.observation_space, gym.spaces.flatdim(self._spaces[1]))

    @cached_property
    def first_action(self) -> int:
        """The game's own number for the networks' action 0."""
        return int(self._spaces[1].start)

    def _factory(self) -> Callable[..., Env] | None:
        """Returns the class or function that the game names, if it is not a registered id."""
        module, _, name = self.config.game.rpartition(":")
        if not module or name in gym.registry:
            return None
        if not plugins.is_live(self.config.game):
            found = hasattr(plugins.import_module(module), name.partition(".")[0])
            if not found or name in gym.registry:
                return None
        factory: Callable[..., Env] = plugins.load_class(self.config.game)
        return factory

    def _from_factory(self, factory: Callable[..., Env], arguments: Arguments) -> Env:
        limit = arguments.get("max_episode_steps", self.config.max_episode_steps)
        env = factory(**{k: v for k, v in arguments.items() if k != "max_episode_steps"})
        return gym.wrappers.TimeLimit(env, limit) if limit else env

    def has_mission(self) -> bool:
        space = self.observation_space
        return isinstance(space, gym.spaces.Dict) and {"image", "mission"} <= set(space)

    def check_split(self, name: str, arguments: Arguments) -> None:
        """Raises `UsageError` unless a network trained on this game fits the split."""
        with self.make(arguments) as env:
            other = self.describe(env.observation_space, gym.spaces.flatdim(env.action_space))
            first, _ = env.reset(seed=0)
        theirs, ours = (
            f"observations {spec.shape}, classes {spec.classes} and {spec.num_actions} actions"
            for spec in (other, self.spec)
        )
        if theirs != ours:
            raise UsageError(f"split {name} has {theirs}, but training has {ours}")
        try:
            self.encode([first])
        except ValueError as error:
            raise UsageError(f"split {name} does not fit the training game: {error}") from None

    def training_reward(self, reward: Array) -> Array:
        return np.clip(reward, -1, 1) if self.config.clip_rewards else reward
