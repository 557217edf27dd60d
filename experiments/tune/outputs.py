"""What a search leaves: the best settings as files to train from, and a table of all trials."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from ...settings import values, yaml_text
from ...store import atomic
from ...store.run_folder import safe_name
from .. import markup
from ..markup import Table
from ..report import columns
from ..sweep import arms
from . import curves
from .progress import spelt
from .searches import Search
from .trials import Trial, ranked
from .tune_file import TuneFile

Ended = Sequence[tuple[Search, Sequence[Trial]]]
_UNNAMED = "tuned"
_COPIED = ("seeds", "settings", "games")  # with their merge keys written out


def write_table(ended: Ended, objective: str, path: Path) -> None:
    rows = []
    for search, trials in ended:
        for trial in trials:
            whole = trial.state == "complete"
            row = {
                "arm": str(search),
                "trial": trial.number,
                "state": trial.state,
                "score": trial.score if whole else None,
                "share_run": curves.share_done(trial.curves) if trial.curves else 0.0,
                "cause": trial.cause,
                "levels_left_out": trial.levels_left_out,
            }
            row = columns.beside(row, {n: columns.cell(v) for n, v in trial.params.items()})
            for game, runs in trial.curves.items() if whole else ():
                row[f"score on {game}"] = curves.score({game: runs}, objective)
            rows.append(row)
    atomic.write_text(path, markup.comma_separated(rows))


def overview(ended: Ended) -> str:
    winners = [ranked(trials)[0] for _, trials in ended]
    shown = markup.number_format(best.score or 0 for best in winners)
    rows = []
    for (search, trials), best in zip(ended, winners, strict=True):
        counts = [sum(t.state == state for t in trials) for state in ("pruned", "failed")]
        numbers = map(str, (len(trials), *counts, best.number))
        score = shown(best.score or 0) + " (!) without hung levels" * bool(best.levels_left_out)
        rows.append([str(search), spelt(best), *numbers, score])
    header = ["Arm", "Best settings", "Trials", "Pruned", "Failed", "Best trial", "Score"]
    return markup.markdown(Table("Tuning, on validation levels", header, rows, names=2))


def write_best(ended: Ended, file: TuneFile, source: Path, folder: Path) -> None:
    """Writes the sweep file with each arm's best settings in it, and a config file for each arm."""
    with atomic.writing(folder / "best"):
        (folder / "best").mkdir(exist_ok=True)
    chosen = {}
    for search, trials in ended:
        params, name = ranked(trials)[0].params, search.name or _UNNAMED
        games = arms.by_game(file.sweep, search.name, {}, search.schema, None, leaving_out=params)
        each = [arms.without_foreign(a.settings | params, search.schema) for a in games.values()]
        chosen[name] = {key: value for key, value in params.items() if any(key in s for s in each)}
        shared = {k: v for k, v in each[0].items() if all(s.get(k, ...) == v for s in each)}
        note = "" if "game" in shared else "# Add --game, and any settings of that game.\n"
        text = note + yaml_text.dump(shared | {"comments": name})
        atomic.write_text(folder / "best" / f"{safe_name(name)}.yaml", text)
    atomic.write_text(folder / "best.yaml", _with_settings(source, chosen))


def _with_settings(source: Path, chosen: Mapping[str, Mapping[str, Any]]) -> str:
    """Edits the file's nodes and not its values, so that everything else stays as it was typed."""
    root = yaml_text.read(source)
    assert root
    sections = {values.canonical(key.value): node for key, node in root.value}
    tuned = {key.value: node for key, node in _entries(sections.get("arms"))}
    for name, params in chosen.items():
        searched = set(map(values.canonical, params))
        kept = [
            e for e in _entries(tuned.get(name)) if values.canonical(e[0].value) not in searched
        ]
        tuned[name] = _mapping(kept + _entries(yaml_text.as_node(dict(params))))
    others = [e for e in root.value if values.canonical(e[0].value) in _COPIED]
    named = _mapping([(yaml_text.as_node(name), node) for name, node in tuned.items()])
    return yaml_text.dump_node(_mapping([*others, (yaml_text.as_node("arms"), named)]))


def _entries(node: yaml.Node | None) -> list[tuple[yaml.Node, yaml.Node]]:
    return node.value if isinstance(node, yaml.MappingNode) else []


def _mapping(entries: list[tuple[yaml.Node, yaml.Node]]) -> yaml.Node:
    return yaml.MappingNode("tag:yaml.org,2002:map", entries, flow_style=False)
