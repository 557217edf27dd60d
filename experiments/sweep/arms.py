"""Expands a sweep into arms: one for each combination of values, each with a name of its own."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...errors import UsageError
from ...settings import yaml_text
from ...settings.schema import PLUGGABLE, Schema
from ..seed_lists import MAX_RUNS
from .sweep_file import Choices, SweepFile

_SPEAK_FOR_THEMSELVES = ("comments", "method", "game")


@dataclass(frozen=True)
class Arm:
    name: str
    """What a report calls it."""
    settings: dict[str, Any]
    """Those that were given, `comments` among them. The game's preset fills in the rest."""


def expand(base: Choices, file: SweepFile, flags: Choices, seeds: int, schema: Schema) -> list[Arm]:
    """Returns the arms. Later layers win: `base`, the file's settings, its arms, `flags`."""
    named = {
        name: base | file.settings | own | flags for name, own in (file.arms or {"": {}}).items()
    }
    count = sum(math.prod(map(len, choices.values())) for choices in named.values())
    if count * seeds > MAX_RUNS:
        raise UsageError(
            f"this sweep has {count * seeds:,} runs ({count:,} arms of {seeds:,} seeds), "
            f"and the limit is {MAX_RUNS:,}"
        )
    arms = [arm for name, choices in named.items() for arm in _combinations(name, choices, schema)]
    asked = {key for choices in named.values() for key in choices}
    if unused := sorted(asked - {key for arm in arms for key in arm.settings}):
        raise UsageError(f"{unused[0]}: no arm that sets it uses a plugin that declares it")
    return arms


def spell(value: Any) -> str:
    """Returns a setting's value as a flag takes it."""
    if isinstance(value, dict | list | tuple):
        return yaml_text.dump_line(value)
    return str(int(value) if isinstance(value, bool) else value)


def _combinations(name: str, choices: Choices, schema: Schema) -> Iterator[Arm]:
    """A plugin's setting multiplies only the arms that use the plugin."""
    # Sorted, so that the order of the flags does not move an arm to another folder.
    varied = sorted(
        (key for key, values in choices.items() if len(values) > 1),
        key=lambda key: (key not in _SPEAK_FOR_THEMSELVES, key),
    )
    fixed = {key: values[0] for key, values in choices.items() if key not in varied}
    seen = set()
    for combination in itertools.product(*(choices[key] for key in varied)):
        settings = fixed | dict(zip(varied, combination, strict=True))
        used = [
            schema.plugins[n] for key in PLUGGABLE if (n := settings.get(key)) in schema.plugins
        ]
        foreign = schema.own.keys() - {key for plugin in used for key in plugin.settings}
        settings = {key: value for key, value in settings.items() if key not in foreign}
        label = _joined(name, *(_describe(key, settings[key]) for key in varied if key in settings))
        if repr(settings) in seen:
            continue
        seen.add(repr(settings))
        comments = _joined(fixed.get("comments", ""), label) or "default"
        yield Arm(label, settings | {"comments": comments})


def _describe(key: str, value: Any) -> str:
    if key in _SPEAK_FOR_THEMSELVES:
        return str(value)
    if isinstance(value, dict) and value:
        return _joined(*(f"{name}={spell(each)}" for name, each in sorted(value.items())))
    return f"{key}={spell(value)}"


def _joined(*parts: str) -> str:
    return ",".join(filter(None, parts))
