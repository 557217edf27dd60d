"""The user's own code, named as `module:Name`.

A class or function that no other process can import, such as one from a notebook, is *live*:
this process keeps it under its name, and sends it to its children by value.
"""

import functools
import importlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from .errors import UsageError, suggestion
from .fingerprints import Fingerprint, attribute, is_importable

_live: dict[str, Any] = {}  # the object, or its pickle until it is first used


def find_module(name: str) -> None:
    """Checks that module `name` is installed or in the working folder, without running it."""
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    top = name.partition(".")[0]
    ours, theirs = Path(__file__).resolve().parent / top, Path.cwd() / top
    hidden = (ours / "__init__.py").exists() and str(ours.parent) in sys.path
    if hidden and theirs.is_dir() and not (theirs / "__init__.py").exists():
        raise UsageError(f"dyna-dqn's own {top}/ hides yours: add an empty {theirs}/__init__.py")
    try:
        found = name != "__main__" and importlib.util.find_spec(name) is not None
    except (ImportError, ValueError):
        found = False
    if not found:
        raise UsageError(
            f"there is no module {name!r}: it must be installed, or be a file in the "
            f"working folder ({os.getcwd()})"
        )


def import_module(name: str) -> ModuleType:
    """Imports a module that is installed or lies in the working folder."""
    find_module(name)
    try:
        return importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "gym":
            raise UsageError(
                f"{name} uses the old gym API: import gymnasium in its place"
            ) from None
        raise UsageError(f"importing {name!r} failed: {type(error).__name__}: {error}") from error


def load_class(name: str) -> Any:
    """Returns the class or function that `module:Name` names."""
    if isinstance(_live.get(name), bytes):
        _live[name] = cloudpickle.loads(_live[name])
    if name in _live:
        return _live[name]
    module_name, _, path = name.partition(":")
    if is_live(name):
        found = attribute(sys.modules.get(module_name), path.partition("-")[0])
        if found is None or reference(found) != name:
            raise UsageError(
                f"{name} was defined in a script or notebook, and is not defined here in the "
                "same way. Define it again, or move it to a module that can be imported."
            )
        return found
    module = import_module(module_name)
    if (found := attribute(module, path)) is None:
        raise UsageError(f"{module_name} has no class {path!r}.{suggestion(path, dir(module))}")
    return found


def reference(thing: Any) -> str:
    """Returns the `module:Name` under which `load_class` finds a class or function."""
    if is_importable(thing):
        return f"{thing.__module__}:{thing.__qualname__}"
    inner = thing.func if isinstance(thing, functools.partial) else thing
    module, path = inner.__module__, getattr(inner, "__qualname__", type(inner).__qualname__)
    name = f"{module}:{re.sub('[<>]', '', path.rpartition('.')[2])}"
    if not (isinstance(thing, type) and attribute(sys.modules.get(module), path) is thing):
        try:
            name += f"-{Fingerprint(thing).hash[:8]}"  # or two lambdas would share a run folder
        except ValueError as error:
            raise UsageError(
                f"{name} uses something that cannot be told from another of its kind ({error}), "
                "so its run needs a name: define it at the top level of a module, or register a "
                "game with gymnasium.register and give its id"
            ) from None
    _live[name] = thing
    return name


def provide(name: str, thing: Any) -> None:
    """Has `name` stand for `thing` in this process."""
    _live[name] = thing


def is_live(name: str) -> bool:
    return name in _live or bool(re.fullmatch(r"__main__:.*|.*:.*-[0-9a-f]{8}", name))


def is_loaded(name: str) -> bool:
    """Says whether `load_class` would import nothing."""
    return is_live(name) or name.partition(":")[0] in sys.modules


def pack(names: Iterable[str]) -> dict[str, bytes]:
    """Returns the live objects among `names`, for `unpack` in another process."""
    packed = {}
    for name in filter(is_live, names):
        try:
            packed[name] = cloudpickle.dumps(load_class(name))
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"{name} cannot be sent to other processes ({error}): move it to a module that "
                "can be imported, or set inline to 1"
            ) from error
    return packed


def unpack(packed: Mapping[str, bytes]) -> None:
    _live.update(packed)
