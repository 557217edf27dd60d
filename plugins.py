"""The user's own code, named as `module:Name`.

A class or function that no other process can import, such as one from a notebook, is *live*:
this process keeps it under its name, and sends it to its children by value.
"""

import functools
import hashlib
import importlib
import importlib.util
import os
import re
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from .errors import UsageError, suggestion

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
        found = _attribute(sys.modules.get(module_name), path.partition("-")[0])
        if found is None or reference(found) != name:
            raise UsageError(
                f"{name} was defined in a script or notebook, and is not defined here in the "
                "same way. Define it again, or move it to a module that can be imported."
            )
        return found
    module = import_module(module_name)
    if (found := _attribute(module, path)) is None:
        raise UsageError(f"{module_name} has no class {path!r}.{suggestion(path, dir(module))}")
    return found


def reference(thing: Any) -> str:
    """Returns the `module:Name` under which `load_class` finds a class or function."""
    inner = thing.func if isinstance(thing, functools.partial) else thing
    module, path = inner.__module__, getattr(inner, "__qualname__", type(inner).__qualname__)
    named = _attribute(sys.modules.get(module), path) is thing
    if named and module != "__main__" and getattr(sys.modules[module], "__spec__", None):
        return f"{module}:{path}"
    name = f"{module}:{re.sub('[<>]', '', path.rpartition('.')[2])}"
    if not (named and isinstance(thing, type)):
        name += f"-{fingerprint(thing)[:8]}"  # or two lambdas would share a run folder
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


def fingerprint(thing: Any) -> str:
    """Returns a hash of a live object's code and of the values that it refers to."""
    return hashlib.sha256("\n".join(_contents(thing, set())).encode()).hexdigest()


def _contents(thing: Any, seen: set[int]) -> Iterator[str]:
    """Describes `thing` without addresses or line numbers, which differ between processes."""
    parts: Iterable[Any] = ()
    if thing is None or isinstance(thing, int | float | str | bytes):
        yield repr(thing)
    elif isinstance(thing, list | tuple):
        parts = thing
    elif isinstance(thing, set | frozenset):
        yield repr(sorted(map(repr, thing)))
    elif isinstance(thing, Mapping):
        parts = [part for item in thing.items() for part in item]
    elif isinstance(thing, types.CodeType):
        parts = thing.co_code, thing.co_names, thing.co_consts
    elif isinstance(thing, functools.partial):
        parts = thing.func, thing.args, thing.keywords
    elif isinstance(thing, ModuleType):
        yield thing.__name__
    elif hasattr(thing, "tobytes") and not isinstance(thing, type):
        parts = [thing.tobytes()]
    elif id(thing) not in seen:
        seen.add(id(thing))
        parts = _definition(thing)
    for part in parts:
        yield from _contents(part, seen)


def _definition(thing: Any) -> list[Any]:
    if not isinstance(thing, type | types.FunctionType):
        return [type(thing), getattr(thing, "__func__", None), getattr(thing, "__dict__", None)]
    if thing.__module__ != "__main__" and "<" not in thing.__qualname__:
        return [thing.__module__, thing.__qualname__]
    if isinstance(thing, type):
        own = {
            k: v for k, v in vars(thing).items() if k[0] != "_" or isinstance(v, types.FunctionType)
        }
        return [thing.__qualname__, thing.__bases__, own]
    used = [
        thing.__globals__[name] for name in thing.__code__.co_names if name in thing.__globals__
    ]
    for cell in thing.__closure__ or ():
        with suppress(ValueError):  # an empty cell
            used.append(cell.cell_contents)
    return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, used]


def _attribute(module: ModuleType | None, path: str) -> Any:
    return functools.reduce(lambda found, name: getattr(found, name, None), path.split("."), module)
