"""Sweep files: seeds, shared settings and named arms."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ...errors import UsageError, suggestion
from ...settings import values, yaml_text
from ...settings.schema import FIELDS, Schema
from .. import seed_lists

Choices = dict[str, list[Any]]
"""The values that each setting takes. One with several multiplies the arms."""

PACKAGED = Path(__file__).resolve().parents[2] / "sweeps"
_KEYS = ("seeds", "settings", "arms")


@dataclass
class SweepFile:
    seeds: list[int] | None = None
    settings: Choices = field(default_factory=dict)
    arms: dict[str, Choices] = field(default_factory=dict)


def locate(name: str) -> Path:
    """Returns the file, or else the packaged one that `paper` or `sweeps/paper.yaml` names."""
    path = Path(name)
    packaged = (PACKAGED / path.name).with_suffix(".yaml") if path.name else PACKAGED
    ours = path.parent in (Path(), Path("sweeps")) and (not path.suffix or path.parent.name)
    if path.is_file() or not ours:
        return path
    if not packaged.is_file():
        names = ", ".join(sorted(each.stem for each in PACKAGED.glob("*.yaml")))
        raise UsageError(f"cannot read {path}: no such file. The packaged sweeps are {names}.")
    return packaged


def scalars(name: str | None) -> Iterator[tuple[str, str]]:
    """Yields the plain values of a file's settings and arms by name, unchecked."""
    if not name or not (root := yaml_text.read(path := locate(name))):
        return

    def under(node: yaml.Node) -> list[tuple[str, yaml.Node]]:
        mapping = isinstance(node, yaml.MappingNode)
        return [(key, value) for key, value, _ in yaml_text.entries(node, path)] if mapping else []

    top = {values.canonical(key): node for key, node in under(root)}
    blocks = [top["settings"]] if "settings" in top else []
    blocks += [arm for _, arm in under(top["arms"])] if "arms" in top else []
    for key, node in (entry for block in blocks for entry in under(block)):
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        yield from ((key, item.value) for item in items if isinstance(item, yaml.ScalarNode))


def read(path: Path, schema: Schema | None = None) -> SweepFile:
    """Returns the checked contents of a file. Errors name the file and the line."""
    schema = schema or Schema.named_in(scalars(str(path)))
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
            sweep.settings = _read_choices(node, path, schema)
        elif name == "arms":
            sweep.arms = _read_arms(node, path, schema)
        else:
            hint = " It belongs under `settings:`." if name in FIELDS else ""
            raise UsageError(
                f"{where}: unknown key {key!r}: a sweep file has {', '.join(_KEYS)}."
                f"{suggestion(name, _KEYS) or hint}"
            )
    return sweep


def parse_choices(key: str, raws: list[Any], schema: Schema) -> tuple[str, list[Any]]:
    """Returns a setting's own name and its checked values."""
    if not raws:
        raise UsageError(f"{key}: needs at least one value")
    names, choices = zip(*(schema.parse(key, raw) for raw in raws), strict=True)
    if len(set(map(repr, choices))) < len(choices):
        twice = next(value for value in choices if choices.count(value) > 1)
        raise UsageError(f"{names[0]}: the value {twice} is given twice")
    return names[0], list(choices)


def _read_arms(node: yaml.Node, path: Path, schema: Schema) -> dict[str, Choices]:
    arms = {}
    for name, settings, where in yaml_text.entries(node, path):
        with _at(f"{where}: an arm's name becomes its"):
            schema.parse("comments", name)
        arms[name] = _read_choices(settings, path, schema)
    return arms


def _read_choices(node: yaml.Node, path: Path, schema: Schema) -> Choices:
    choices: Choices = {}
    for key, value, where in () if node.tag.endswith(":null") else yaml_text.entries(node, path):
        with _at(f"{where}:"):
            if values.canonical(key) in ("seed", "seeds"):
                raise UsageError("seeds go at the top of the file, as in `seeds: 0-4`")
            raws, setting = _raw_values(value), schema.find(key)
            if setting and setting.is_list and not any(isinstance(raw, list) for raw in raws):
                raws = [raws]  # one value; a list of lists multiplies the arm
            name, parsed = parse_choices(key, raws, schema)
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
