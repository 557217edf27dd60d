"""Finds a plugin's methods that were meant to replace a hook, and that nothing would call."""

import ast
import difflib
import inspect
import linecache
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

_OURS = ("dyna_dqn.agents.", "dyna_dqn.models.")
_LIKENESS = 0.75


def misspelt_hooks(plugin: type) -> dict[str, str]:
    """Returns each public method that is named almost as a hook is, with that hook.

    A helper is told apart by being used in the plugin's files, or by standing beside the hook.
    """
    ours = [base for base in plugin.__mro__ if base.__module__.startswith(_OURS)]
    known = {name for base in ours for name in dir(base)} | {"Settings"}
    hooks = {"Settings"} | {name for base in ours for name in _public_methods(base)}
    theirs = [base for base in plugin.__mro__ if not any(base in each.__mro__ for each in ours)]
    found = {}
    for base in theirs if ours else ():
        by_letters = {_letters(hook): hook for hook in hooks}
        for name in _public_methods(base).keys() - known:
            close = difflib.get_close_matches(_letters(name), by_letters, 1, _LIKENESS)
            if close and by_letters[close[0]] not in vars(base):
                found[name] = by_letters[close[0]]
    used = set(_used_names(theirs)) if found else ()
    return {name: found[name] for name in sorted(found) if name not in used}


def _public_methods(cls: type) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(cls).items()
        if name[0] != "_" and (callable(value) or isinstance(value, classmethod))
    }


def _letters(name: str) -> str:
    return name.replace("_", "").lower()


def _used_names(classes: Iterable[type]) -> Iterator[str]:
    """Yields each `x.name` in the classes' files or notebook cells, but for `super().name`."""
    files = set()
    for value in (value for cls in classes for value in vars(cls).values()):
        with suppress(TypeError, OSError):  # it is no function
            files.add(inspect.getfile(inspect.unwrap(value)))
    for file in files:
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
                if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "super()":
                    yield node.attr
