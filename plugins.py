"""Imports of the user's own code, named as `module:Name`."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import UsageError, suggestion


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
        raise UsageError(f"importing {name!r} failed: {type(error).__name__}: {error}") from error


def load_class(reference: str) -> Any:
    """Returns the class that `module:Class` names."""
    module_name, _, name = reference.partition(":")
    module = import_module(module_name)
    if not hasattr(module, name):
        raise UsageError(f"{module_name} has no class {name!r}.{suggestion(name, dir(module))}")
    return getattr(module, name)
