"""Expands a sweep into arms: one for each combination of values, each with a name of its own."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...errors import UsageError
from ...settings import yaml_text
from ..seed_lists import MAX_RUNS
from .sweep_file import Choices, SweepFile

_SPEAK_FOR_THEMSELVES = ("comments", "method", "game")


@dataclass(frozen=True)
class Arm:
    name: str
    """What a report calls it."""
    settings: dict[str, Any]
    """Those that were given, `comments` among them. The game's preset fills in the rest."""


def expand(base: Choices, file: SweepFile, flags: Choices, seeds: int) -> list[Arm]:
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
    return [arm for name, choices in named.items() for arm in _combinations(name, choices)]


def spell(value: Any) -> str:
    """Returns a setting's value as a flag takes it."""
    if isinstance(value, dict):
        return yaml_text.dump_line(value)
    return str(int(value) if isinstance(value, bool) else value)


def _combinations(name: str, choices: Choices) -> Iterator[Arm]:
    # Sorted, so that the order of the flags does not move an arm to another folder.
    varied = sorted(
        (key for key, values in choices.items() if len(values) > 1),
        key=lambda key: (key not in _SPEAK_FOR_THEMSELVES, key),
    )
    fixed = {key: values[0] for key, values in choices.items() if key not in varied}
    for combination in itertools.product(*(choices[key] for key in varied)):
        own = dict(zip(varied, combination, strict=True))
        label = _joined(name, *(_describe(key, own[key]) for key in varied))
        comments = _joined(fixed.get("comments", ""), label) or "default"
        yield Arm(label, fixed | own | {"comments": comments})


def _describe(key: str, value: Any) -> str:
    if key in _SPEAK_FOR_THEMSELVES:
        return str(value)
    if isinstance(value, dict) and value:
        return _joined(*(f"{name}={spell(each)}" for name, each in sorted(value.items())))
    return f"{key}={spell(value)}"


def _joined(*parts: str) -> str:
    return ",".join(filter(None, parts))
