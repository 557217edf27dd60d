"""Hashes of the user's own code, which tell when a run's plugins or game have been edited.

The modules are found by reading their imports. Running them would import TensorFlow.
"""

import ast
import importlib.util
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import gymnasium as gym

from .. import plugins, sources
from ..config import Config
from ..errors import UsageError
from ..fingerprints import Fingerprint


def of(references: Iterable[str]) -> dict[str, str]:
    """Returns the SHA-256 of each module named, and of the user's other modules that they import.

    A key is the file's path below its import root, so that moving a project changes nothing. A
    reference may also be code from a notebook or a script, or a game that the user registered.
    """
    hashes, specs = _survey(references)
    hashes |= {_key(spec): sources.digest(Path(str(spec.origin)).read_bytes()) for spec in specs}
    return dict(sorted(hashes.items()))


def of_run(config: Config) -> dict[str, str]:
    return of([config.game, *config.references])


def require_current(config: Config) -> None:
    """Raises `UsageError` if this process would run other code than the files hold."""
    _, specs = _survey([config.game, *config.references])
    if stale := sorted(_key(spec) for spec in specs if sources.is_stale(spec)):
        raise UsageError(
            f"{', '.join(stale)} has been edited since this process imported it. Start Python "
            "again, or use importlib.reload on it and on the modules that import it"
        )


def changed(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Returns the files that differ. Of a run that recorded none, nothing is known."""
    return [name for name in now if name in then and then[name] != now[name]]


def _survey(references: Iterable[str]) -> tuple[dict[str, str], list[ModuleSpec]]:
    """Returns the hashes of what has no file, and the modules to hash."""
    hashes, named, used = {}, set(), set()
    for reference in references:
        with suppress(ValueError):  # whatever loads it will say so
            if plugins.is_live(reference):
                found = Fingerprint(plugins.load_class(reference))
                hashes[f"the definition of {reference}"] = found.hash
                used |= found.modules
            elif ":" in reference:
                plugins.find_module(reference.partition(":")[0].partition(".")[0])
                named.add(reference.partition(":")[0])
            elif (game := gym.registry.get(reference)) and isinstance(game.entry_point, str):
                used.add(game.entry_point.partition(":")[0])
            elif game:
                found = Fingerprint(game.entry_point)
                if getattr(game.entry_point, "__module__", None) == "__main__":
                    hashes[f"the definition of {reference}"] = found.hash
                used |= found.modules
    specs, waiting, seen = [], list(named | used), named | used
    while waiting:
        spec = _find(module := waiting.pop())
        if not (spec and spec.has_location and (path := Path(str(spec.origin))).is_file()):
            continue
        if sources.is_own(spec) or module in named:
            specs.append(spec)
        if sources.is_own(spec):
            package = str(spec.parent)
            more = {package, *_imports(path.read_bytes(), package)} - seen - {""}
            waiting += more
            seen |= more
    return hashes, specs


def _key(spec: ModuleSpec) -> str:
    return "/".join([*filter(None, str(spec.parent).split(".")), Path(str(spec.origin)).name])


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
