"""Hashes of the user's own code, which tell when a run's plugins or game have been edited.

The modules are found by reading their imports. Running them would import TensorFlow.
"""

import ast
import hashlib
import importlib.util
import site
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from .. import plugins
from ..errors import UsageError

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def of(references: Iterable[str]) -> dict[str, str]:
    """Returns the SHA-256 of each module named, and of the user's other modules that they import.

    A key is the file's path below its import root, so that moving a project changes nothing. Code
    from a notebook or a script goes by its `module:Name`.
    """
    hashes, named = {}, set()
    for reference in references:
        with suppress(UsageError):  # whatever loads it will say so
            if plugins.is_live(reference):
                hashes[reference] = plugins.fingerprint(plugins.load_class(reference))
            else:
                plugins.find_module(reference.partition(":")[0].partition(".")[0])
                named.add(reference.partition(":")[0])
    waiting, seen = list(named), set(named)
    while waiting:
        spec = _find(module := waiting.pop())
        if not (spec and spec.has_location and (path := Path(str(spec.origin))).is_file()):
            continue
        own = module.split(".")[0] != "dyna_dqn" and not any(map(path.is_relative_to, _INSTALLED))
        if own or module in named:
            source, package = path.read_bytes(), str(spec.parent)
            hashes["/".join([*filter(None, package.split(".")), path.name])] = _hash(source)
            found = {package, *_imports(source, package)} - seen - {""} if own else set()
            waiting += found
            seen |= found
    return dict(sorted(hashes.items()))


def changed(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Returns the files that differ. Of a run that recorded none, nothing is known."""
    return [name for name in now if name in then and then[name] != now[name]]


def warning(file: str, whose: str) -> str:
    return (
        f"{file} has changed since {whose} trained. What was learned with the old code is kept: "
        "to train afresh, add --overwrite 1 or give other --comments."
    )


def _hash(source: bytes) -> str:
    return hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()


def _find(module: str) -> ModuleSpec | None:
    """Unlike `importlib.util.find_spec`, this does not run the packages above a module."""
    parent, _, _ = module.rpartition(".")
    try:
        if not parent:
            return importlib.util.find_spec(module)
        above = _find(parent)
        folders = list(above.submodule_search_locations or ()) if above else []
        return PathFinder.find_spec(module, folders) if folders else None
    except (ImportError, ValueError, KeyError):
        return None


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Yields every name that could be a module which the source imports."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):  # a relative import that leads nowhere
                    typed = "." * node.level + (node.module or "")
                    yield (base := importlib.util.resolve_name(typed, package))
                    yield from (f"{base}.{alias.name}" for alias in node.names)
