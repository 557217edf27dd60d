"""The `tune:` section of a sweep file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...errors import UsageError, suggestion
from ...settings import values, yaml_text
from ...settings.schema import Schema
from ...settings.values import setting
from .. import seed_lists
from ..sweep import sweep_file
from ..sweep.sweep_file import Choices, SweepFile
from . import ranges
from .ranges import Range

_KEYS = ("trials", "seeds", "games", "objective", "prune", "settings", "search", "arms")


@dataclass
class Rules:
    trials: int = setting(20, "for each arm", least=1, most=1000)
    objective: Literal["final", "mean"] = setting("final", "the curve's last point, or its mean")
    prune: bool = setting(True, "stop trials that fall behind")


@dataclass
class TuneFile:
    sweep: SweepFile
    rules: Rules = field(default_factory=Rules)
    seeds: list[int] = field(default_factory=lambda: [1000, 1001])
    games: list[str] | None = None
    settings: Choices = field(default_factory=dict)
    """They hold only while tuning."""
    search: dict[str, Range] = field(default_factory=dict)
    arms: dict[str, dict[str, Range]] = field(default_factory=dict)
    """The arms to tune, if not all, each with ranges of its own."""


def read(path: Path, schema: Schema) -> TuneFile:
    sweep = sweep_file.read(path, schema)
    if sweep.tune is None:
        raise UsageError(
            f"{path} has no `tune:` section to say what to search, such as\n"
            "tune:\n  search:\n    lr: {log: [1e-4, 1e-2]}"
        )
    file, rules = TuneFile(sweep), values.declarations(Rules)
    for name, node, where in sweep_file.sections(sweep.tune, path, _KEYS, "`tune:`", "search"):
        if name == "settings":
            file.settings = sweep_file.read_choices(node, path, schema)
            if stray := file.settings.keys() & {"game", "overwrite"}:
                raise UsageError(f"{where}: {min(stray)} cannot be set only for tuning")
        elif name == "search":
            file.search = ranges.read(node, path, schema)
        elif name == "arms":
            for arm, own, line in sweep_file.block(node, path):
                if arm not in sweep.arms:
                    hint = suggestion(arm, sweep.arms)
                    raise UsageError(f"{line}: the file has no arm {arm!r} under `arms:`.{hint}")
                file.arms[arm] = ranges.read(own, path, schema)
        else:
            with sweep_file.at(f"{where}:"):
                if name == "seeds":
                    file.seeds = seed_lists.parse(sweep_file.raw_values(node))
                elif name == "games":
                    file.games = sweep.select(sweep_file.raw_values(node))
                else:
                    setattr(file.rules, name, rules[name].parse(yaml_text.raw_value(node)))
    if shared := set(file.seeds) & set(sweep.seeds or [0]):
        raise UsageError(
            f"{path}: seed {seed_lists.spell(shared)} would be both tuned on and reported: "
            "give `tune:` other seeds"
        )
    searched = {name for own in (file.search, *file.arms.values()) for name in own}
    if both := searched & file.settings.keys():
        raise UsageError(f"{path}: `tune:` both sets and searches {min(both)}")
    return file
