"""From the name of a game to an environment, with errors that name the cause."""

import re
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym

from .. import plugins
from ..errors import UsageError, suggestion
from ..settings.groups import GameSettings
from . import wrappers
from .probes import OLD_API, is_old_gym
from .wrappers import Env

Arguments = dict[str, Any]
EXTRAS = {
    r"MiniGrid-WFC-.*": "wfc",
    r"LunarLander.*|CarRacing.*": "box2d",
    r"MinAtar/.*": "minatar",
    r"ALE/.*": "atari",
}
_OTHER_IDS = ("MiniGrid-Empty-8x8-v0", "procgen-coinrun-v0", "ALE/Pong-v5", "MinAtar/Breakout-v1")


class Declared(NamedTuple):
    """What an environment says of itself, before it is reset."""

    observations: gym.Space[Any]
    frame: gym.Space[Any]
    frames: int | None
    actions: gym.Space[Any]
    has_limit: bool
    is_minigrid: bool


def build(game: str, arguments: Arguments) -> Env:
    """Makes a registered id, `module:Id`, or a class or factory given as `module:Name`."""
    name = game.rpartition(":")[2]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # each process would repeat them for each copy
        if factory := _factory(game):
            limit = arguments.get("max_episode_steps")
            env = checked(
                game, factory(**{k: v for k, v in arguments.items() if k != "max_episode_steps"})
            )
            return gym.wrappers.TimeLimit(env, limit) if limit else env
        if name not in gym.registry:
            raise _unknown(game, name)
        if is_old_gym(gym.registry[name].entry_point):
            checked(game, gym.registry[name].entry_point)
        return gym.make(name, disable_env_checker=True, **arguments)


def wrapped(
    build: Callable[[Arguments], Env], config: GameSettings, arguments: Arguments, frames: int
) -> Env:
    """Builds an environment, and applies `wrappers` and then the stack of frames."""
    env = None
    try:
        env = build(arguments)
        for name, keywords in config.wrapper_calls:
            env = checked(name, plugins.load_class(name)(env, **keywords))
        return gym.wrappers.FrameStackObservation(env, frames) if frames > 1 else env
    except Exception as error:
        if env:
            env.close()
        if isinstance(error, UsageError):
            raise
        raise _failure(config.game, arguments, error) from error


def declared_by(env: Env, *, unstack: bool) -> Declared:
    """Without `unstack`, a stack of frames is taken for one observation."""
    frame, frames = wrappers.frame_stack(env) if unstack else (env.observation_space, None)
    bases = {base.__name__ for base in type(env.unwrapped).__mro__}
    spaces = env.observation_space, frame, frames, env.action_space
    return Declared(*spaces, wrappers.has_limit(env), "MiniGridEnv" in bases)


def checked(name: str, env: Any) -> Env:
    if is_old_gym(env) or is_old_gym(getattr(env, "action_space", None)):
        raise UsageError(f"{name} {OLD_API}: build it on gymnasium.Env and gymnasium.spaces")
    if not isinstance(env, gym.Env):
        raise UsageError(f"{name} must make a gymnasium.Env, not {type(env).__name__}")
    return env


def _failure(game: str, arguments: Arguments, error: Exception) -> UsageError:
    """Explains why an environment could not be made."""
    if isinstance(error, ImportError | gym.error.DependencyNotInstalled):
        for pattern, extra in EXTRAS.items():
            if re.fullmatch(pattern, game):
                return UsageError(
                    f"{game} needs the `{extra}` extra ({error}). "
                    f'In the checkout, run: pip install ".[{extra}]"'
                )
    if re.search(r"\bgym\.(Env|core)|Gym is incompatible", str(error)):
        return UsageError(f"{game} {OLD_API}: build it on gymnasium.Env and gymnasium.spaces")
    return UsageError(
        f"cannot make {game} with arguments {arguments}: {type(error).__name__}: {error}"
    )


def _factory(game: str) -> Callable[..., Any] | None:
    module, _, name = game.rpartition(":")
    if module and not plugins.is_live(game):
        found = hasattr(plugins.import_module(module), name.partition(".")[0])
        if not found or name in gym.registry:
            return None
    return plugins.load_class(game) if module and name not in gym.registry else None


def _unknown(game: str, name: str) -> UsageError:
    if name in getattr(getattr(sys.modules.get("gym"), "envs", None), "registry", ()):
        return UsageError(f"{game} {OLD_API}: register it with gymnasium.register")
    hint = suggestion(name, [*gym.registry, *_OTHER_IDS])
    if "NoFrameskip" in name:
        hint = " Atari games have ids such as ALE/Pong-v5."
    return UsageError(f"unknown game {game!r}.{hint}")
