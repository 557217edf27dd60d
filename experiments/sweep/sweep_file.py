"""Sweep files: seeds, shared settings and named arms."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ...config import FIELDS, parse_setting
from ...errors import UsageError, suggestion
from ...settings import values, yaml_text
from .. import seed_lists

Choices = dict[str, list[Any]]
"""The values that each setting takes. One with several multiplies the arms."""

_KEYS = ("seeds", "settings", "arms")


@dataclass
class SweepFile:
    seeds: list[int] | None = None
    settings: Choices = field(default_factory=dict)
    arms: dict[str, Choices] = field(default_factory=dict)


def read(path: Path) -> SweepFile:
    """Returns the checked contents of a file. Errors name the file and the line."""
    if not (root := yaml_text.read(path)):
        raise UsageError(f"{path} is empty: a sweep file has {', '.join(_KEYS)}")
    sweep, seen = SweepFile(), set()
    for key, node, where in yaml_text.entries(root, path):
        if (name := values.canonical(key)) in seen:
            raise UsageError(f"{where}: duplicate key {key!r}")
        seen.add(name)
        if name == "seeds":
            with _at(f"{where}:"):
                sweep.seeds = seed_lists.parse(_raw_values(node))
        elif name == "settings":
            sweep.settings = _read_choices(node, path)
        elif name == "arms":
            sweep.arms = _read_arms(node, path)
        else:
            hint = " It belongs under `settings:`." if name in FIELDS else ""
            raise UsageError(
                f"{where}: unknown key {key!r}: a sweep file has {', '.join(_KEYS)}."
                f"{suggestion(name, _KEYS) or hint}"
            )
    return sweep


def parse_choices(key: str, raws: list[Any]) -> tuple[str, list[Any]]:
    """Returns a setting's own name and its checked values."""
    if not raws:
        raise UsageError(f"{key}: needs at least one value")
    names, choices = zip(*(parse_setting(key, raw) for raw in raws), strict=True)
    if len(set(map(repr, choices))) < len(choices):
        twice = next(value for value in choices if choices.count(value) > 1)
        raise UsageError(f"{names[0]}: the value {twice} is given twice")
    return names[0], list(choices)


def _read_arms(node: yaml.Node, path: Path) -> dict[str, Choices]:
    arms = {}
    for name, settings, where in yaml_text.entries(node, path):
        with _at(f"{where}: an arm's name becomes its"):
            parse_setting("comments", name)
        arms[name] = _read_choices(settings, path)
    return arms


def _read_choices(node: yaml.Node, path: Path) -> Choices:
    choices: Choices = {}
    for key, value, where in () if node.tag.endswith(":null") else yaml_text.entries(node, path):
        with _at(f"{where}:"):
            if values.canonical(key) in ("seed", "seeds"):
                raise UsageError("seeds go at the top of the file, as in `seeds: 0-4`")
            name, parsed = parse_choices(key, _raw_values(value))
            if name in choices:
                raise UsageError(f"duplicate key {key!r}: {name} is already set")
        choices[name] = parsed
    return choices


def _raw_values(node: yaml.Node) -> list[Any]:
    nodes = node.value if isinstance(node, yaml.SequenceNode) else [node]
    return [yaml_text.raw_value(each) for each in nodes]


@contextmanager
def _at(where: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{where} {error}") from None
