"""The values that a search may give one setting."""

import typing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml

from ...errors import UsageError
from ...settings import yaml_text
from ...settings.schema import Schema
from ...settings.values import Declaration
from ..sweep import sweep_file
from ..sweep.arms import spell

_FORMS = "{range: [LOW, HIGH]}, {log: [LOW, HIGH]} or a list of choices"
_NOT_THE_AGENTS = (
    "game",
    "env_kwargs",
    "phases",
    "dataset",
    "max_episode_steps",
    "seed",
    "eval_seed",
)


@dataclass(frozen=True)
class Range:
    kind: Literal["choices", "range", "log"]
    values: list[Any]
    """The choices, or the two ends, which are whole numbers if the setting's values are."""

    def __str__(self) -> str:
        if self.kind == "choices":
            return " or ".join(map(spell, self.values))
        return f"{self.values[0]} to {self.values[1]}" + ", log scale" * (self.kind == "log")


def read(node: yaml.Node, path: Path, schema: Schema) -> dict[str, Range]:
    """Returns the range of each setting in a block. Errors name the file and the line."""
    ranges = {}
    for key, value, where in sweep_file.block(node, path):
        with sweep_file.at(f"{where}:"):
            field = schema.field(key)
            if field.name in ranges:
                raise UsageError(f"duplicate key {key!r}: {field.name} is already searched")
            if field.name in _NOT_THE_AGENTS or (field.free and field.name != "plan_budget"):
                raise UsageError(
                    f"{field.name} cannot be searched: it is part of the task, the budget or the "
                    "bookkeeping, which all trials must share"
                )
            ranges[field.name] = _range(field, value, schema)
    return ranges


def _range(field: Declaration, node: yaml.Node, schema: Schema) -> Range:
    if isinstance(node, yaml.SequenceNode):
        _, choices = sweep_file.parse_choices(field.name, sweep_file.raw_values(node), schema)
        if len(choices) < 2:
            raise UsageError(f"{field.name}: one choice is no search: put it under `settings:`")
        return Range("choices", choices)
    if not isinstance(node, yaml.MappingNode) or len(node.value) != 1:
        raise UsageError(f"{field.name}: expected {_FORMS}")
    ((key, ends),) = node.value
    kind = key.value.lower()
    if kind not in ("range", "log") or not isinstance(ends, yaml.SequenceNode):
        raise UsageError(f"{field.name}: expected {_FORMS}")
    if not {int, float} & {field.type, *typing.get_args(field.type)} or field.is_list:
        raise UsageError(f"{field.name} is not a number: give a list of choices")
    values = [field.parse(yaml_text.raw_value(end)) for end in ends.value]
    if len(values) != 2 or None in values or values[0] >= values[1]:
        raise UsageError(f"{field.name}: a range is two numbers, the lower first, not {values}")
    if kind == "log" and values[0] <= 0:
        raise UsageError(f"{field.name}: a log range must be above 0")
    return Range(kind, values)
