"""From the name of a game to an environment, with errors that name the cause."""

import copy
import functools
import inspect
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from .. import plugins
from ..errors import UsageError, suggestion
from ..settings import variables
from ..settings.groups import GameSettings
from . import endings, normalizers, wrappers
from .probes import OLD_API, is_old_gym
from .wrappers import Env

Arguments = dict[str, Any]
EXTRAS = {
    r"MiniGrid-WFC-.*": "wfc",
    r"LunarLander.*|CarRacing.*": "box2d",
    r"MinAtar/.*": "minatar",
    r"ALE/.*": "atari",
    r"Crafter-v1": "crafter",
    r"popgym-.*": "popgym",
    r"bsuite/.*": "bsuite",
}
MISSING_LIMITS = {"CliffWalking-v1": 1000, "CliffWalkingSlippery-v1": 1000}
_STOCK = ("gymnasium.envs.", "minigrid.", "minatar.", "ale_py.", f"{__package__}.")
_OTHER_IDS = (
    "MiniGrid-Empty-8x8-v0",
    "procgen-coinrun-v0",
    "ALE/Pong-v5",
    "MinAtar/Breakout-v1",
    "Crafter-v1",
)


class Declared(NamedTuple):
    """What an environment says of itself, before it is reset."""

    observations: gym.Space[Any]
    frame: gym.Space[Any]
    frames: int | None
    actions: gym.Space[Any]
    has_limit: bool
    is_minigrid: bool
    is_stock: bool
    """Whether its class is from a library whose games start each episode afresh."""
    normalizes: bool


def build(game: str, arguments: Arguments) -> Env:
    """Makes a registered id, `module:Id`, or a class or factory given as `module:Name`."""
    name, limit = game.rpartition(":")[2], arguments.get("max_episode_steps")
    arguments = {key: value for key, value in arguments.items() if key != "max_episode_steps"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # each process would repeat them for each copy
        if factory := _factory(game):
            env = checked(game, _called(game, _own_copy(factory), arguments))
            return gym.wrappers.TimeLimit(env, limit) if limit else env
        if name not in gym.registry:
            raise _unknown(game, name)
        if is_old_gym(gym.registry[name].entry_point):
            checked(game, gym.registry[name].entry_point)
        limit = limit or MISSING_LIMITS.get(name)
        return gym.make(name, max_episode_steps=limit, disable_env_checker=True, **arguments)


def wrapped(
    build: Callable[[Arguments], Env], config: GameSettings, arguments: Arguments, frames: int
) -> Env:
    """Builds an environment, and applies `wrappers` and then the stack of frames."""
    env = None
    try:
        env = build(variables.expand(_own_copy(arguments)))
        for name, keywords in config.wrapper_calls:
            wrapper = _own_copy(plugins.load_class(name))
            env = checked(name, wrapper(env, **variables.expand(_own_copy(keywords))))
        if frames > 1:
            env = gym.wrappers.FrameStackObservation(wrappers.SameShape(env), frames)
        endings.mend(env)
        return env
    except Exception as error:
        if env:
            env.close()
        if isinstance(error, UsageError):
            raise
        raise _failure(config.game, arguments, error) from error


def declared_by(env: Env, *, unstack: bool) -> Declared:
    """Without `unstack`, a stack of frames is taken for one observation."""
    frame, frames = wrappers.frame_stack(env) if unstack else (env.observation_space, None)
    kind = type(env.unwrapped)
    return Declared(
        *(env.observation_space, frame, frames, env.action_space),
        has_limit=wrappers.has_limit(env),
        is_minigrid=any(base.__name__ == "MiniGridEnv" for base in kind.__mro__),
        is_stock=kind.__module__.startswith(_STOCK),
        normalizes=normalizers.are_in(env),
    )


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


def _own_copy(value: Any) -> Any:
    """Copies the containers in arguments, since a constructor may change what it is given."""
    if type(value) is functools.partial:
        return functools.partial(value.func, *_own_copy(value.args), **_own_copy(value.keywords))
    if type(value) is np.ndarray and value.flags.writeable:
        return value.copy()
    if isinstance(value, dict):
        own = copy.copy(value)  # of the same class
        for key, each in value.items():
            if (copied := _own_copy(each)) is not each:
                own[key] = copied
        return own
    return type(value)(map(_own_copy, value)) if type(value) in (list, tuple, set) else value


def _called(game: str, factory: Callable[..., Any], arguments: Arguments) -> Any:
    """What a function has captured cannot be copied for it, so it must not be used up."""
    if not inspect.isfunction(factory):
        return factory(**arguments)
    found = inspect.getclosurevars(factory)
    before = {name: (x, _size(x)) for name, x in {**found.globals, **found.nonlocals}.items()}
    env = factory(**arguments)
    for name, (value, size) in before.items():
        if _size(value) < size:
            env.close()
            raise UsageError(
                f"making {game} took entries out of {name}, so its next copy would be another "
                "game: give the constructor a copy of that, or use env_kwargs"
            )
    return env


def _size(value: Any, depth: int = 3) -> int:
    if not isinstance(value, dict | list | set):
        return 0
    inner = value.values() if isinstance(value, dict) and depth else ()
    return len(value) + sum(_size(each, depth - 1) for each in inner)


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
