"""Asks a plugin's class what it declares.

A plugin imports TensorFlow, and the main process must not. So unless this process has the class
already, a short-lived one imports it and answers.
"""

import dataclasses
import functools
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .. import plugins, runtime
from ..errors import UsageError
from . import misspellings, values
from .values import Declaration


@dataclass(frozen=True)
class Plugin:
    reference: str
    settings: dict[str, Declaration]
    imagines: bool | None
    """Whether a method uses a model. None for a class that is no method."""
    overrides: frozenset[str]
    """The hooks that a method replaces."""
    misspelt: dict[str, str]
    """The methods that nothing would call, each with the hook that was meant."""


def describe(reference: str) -> Plugin:
    """Raises `UsageError` if the class cannot be imported, or declares impossible settings."""
    if plugins.is_loaded(reference) or "tensorflow" in sys.modules:
        return _inspect(reference)
    plugins.find_module(reference.partition(":")[0])
    return _ask_another_process(reference, os.getcwd())


def validate(described: Iterable[Plugin], settings: Mapping[str, Any]) -> None:
    """Makes each plugin's `Settings`, so that its `__post_init__` can refuse them."""
    for plugin in described:
        for group in _settings_classes(plugins.load_class(plugin.reference)):
            try:
                group(**{field.name: settings[field.name] for field in dataclasses.fields(group)})
            except ValueError as error:
                raise UsageError(f"{plugin.reference}.Settings: {error}") from None


def _settings_classes(plugin: type) -> list[type]:
    """Returns the nested `Settings` of a class and its bases, the most basic first."""
    return [vars(base)["Settings"] for base in reversed(plugin.__mro__) if "Settings" in vars(base)]


def _inspect(reference: str) -> Plugin:
    found: Any = plugins.load_class(reference)
    if not isinstance(found, type):
        raise UsageError(f"{reference} is not a class")
    settings: dict[str, Declaration] = {}
    for group in _settings_classes(found):
        try:
            if "__dataclass_fields__" not in vars(group):
                raise ValueError("it needs @dataclass(frozen=True)")
            settings |= {n: _checked(each) for n, each in values.declarations(group).items()}
            if bare := _bare_values(group):
                raise ValueError(f"{bare[0]} needs a type, as in `{bare[0]}: float = ...`")
        except (ValueError, NameError) as error:
            raise UsageError(f"{reference}.Settings: {error}") from None
    for each in settings.values():
        if unknown := [name for name in each.of if name not in settings]:
            raise UsageError(
                f"{reference}.Settings: {each.name} is of {unknown[0]}, which it lacks"
            )
    method: Any = found
    misspelt = misspellings.misspelt_hooks(found)
    if not hasattr(method, "overridden_hooks"):
        return Plugin(reference, settings, None, frozenset(), misspelt)
    return Plugin(reference, settings, method.imagines, method.overridden_hooks(), misspelt)


def _checked(declared: Declaration) -> Declaration:
    # A reader could not leave this process.
    declared = dataclasses.replace(declared, reader=None, may_be_blank=True)
    off = declared.off if declared.off is values.NO_SWITCH else declared.parse(declared.off)
    return dataclasses.replace(declared, default=declared.parse(declared.default), off=off)


def _bare_values(group: Any) -> list[str]:
    """A name with no annotation is no field, so it would silently be no setting."""
    plain = (name for name, value in vars(group).items() if isinstance(value, int | float | str))
    return [name for name in plain if name[0] != "_" and name not in group.__dataclass_fields__]


@functools.cache
def _ask_another_process(reference: str, folder: str) -> Plugin:
    done = subprocess.run(
        [sys.executable, "-P", "-c", f"import {__name__} as it; it._answer({reference!r})"],
        cwd=folder,
        env=runtime.QUIET | dict(os.environ) | {"PYTHONPATH": runtime.python_path()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if not done.stdout:
        said = done.stderr.decode(errors="replace").strip()[-2000:]
        raise UsageError(f"importing {reference} ended with status {done.returncode}: {said}")
    answer: Plugin | UsageError = pickle.loads(done.stdout)
    if isinstance(answer, UsageError):
        raise answer
    return answer


def _answer(reference: str) -> None:
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)  # whatever the plugin prints
        os.environ["KERAS_BACKEND"] = "tensorflow"
        try:
            pickle.dump(_inspect(reference), pipe)
        except UsageError as error:
            pickle.dump(error, pipe)
    os._exit(0)  # TensorFlow takes a second to unload
