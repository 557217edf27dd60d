"""Settings as the columns of a table of runs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...settings import yaml_text
from .differences import INCIDENTAL
from .records import Record


def cell(value: Any) -> Any:
    """Returns a mapping or a list as a flag spells it, so that rows can be grouped by it."""
    return yaml_text.dump_line(value) if isinstance(value, dict | list) else value


def varied(runs: Sequence[Record]) -> list[str]:
    """Returns the settings that are not the same in all runs, and have no other column."""
    names = dict.fromkeys(name for run in runs for name in run.settings)
    return [
        name
        for name in names
        if name not in (*INCIDENTAL, "game", "comments")
        and any(run.settings.get(name) != runs[0].settings.get(name) for run in runs)
    ]


def shared(runs: Sequence[Record], names: Iterable[str]) -> dict[str, Any]:
    """Returns each setting's value in the runs, or all its values where they differ."""
    cells = {}
    for name in names:
        values = list(dict.fromkeys(cell(run.settings.get(name)) for run in runs))
        cells[name] = values[0] if len(values) == 1 else "; ".join(map(str, values))
    return cells


def beside(row: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Adds settings to a row. A plugin's `threshold` must not take the place of the table's."""
    return {**row, **{"setting_" * (name in row) + name: value for name, value in settings.items()}}
