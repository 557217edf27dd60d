"""A folder of runs as a pandas DataFrame."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import UsageError
from . import columns, groups
from .groups import Group
from .records import Record

if TYPE_CHECKING:
    import pandas as pd


def load_results(folder: str | os.PathLike[str]) -> "pd.DataFrame":
    """Returns a row for each finished run under `folder` and each of its splits.

    The columns are `game_name`, `arm`, `split`, the final scores, the costs in summary.json, the
    run's `folder`, and every setting. Runs that are left out or do not match get a warning.
    Raises `UsageError` if no run has finished.
    """
    import pandas as pd

    root = Path(folder).expanduser()
    arms, problems = groups.collect(root, None)
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    rows = [row for arm in arms for run in arm.finished for row in _rows(arm, run)]
    if not rows:
        raise UsageError(f"no run in {root} has finished")
    scores = ("success", "normalised", "planning_success", "planning_return", "starts_seen")
    return pd.DataFrame(rows).astype(dict.fromkeys(scores, float))


def _rows(group: Group, run: Record) -> Iterator[dict[str, Any]]:
    costs = {
        "training_episodes" if name == "episodes" else name: value
        for name, value in run.summary.items()
        if isinstance(value, int | float)
    }
    settings = {name: columns.cell(value) for name, value in run.settings.items()}
    for split, score in run.budgets[0].items():
        metric = group.scoring.metric_for(score.get("success") is not None)
        final = score.get(metric)
        planning = run.summary.get("eval_planning", {}).get("eval", {}).get(split, {})
        row = {
            "game_name": group.game,
            "arm": group.name,
            "split": split,
            **{name: score.get(name) for name in ("success", "return", "episodes")},
            "normalised": None if final is None else group.scoring.normalise(final, metric),
            **{f"planning_{name}": planning.get(name) for name in ("success", "return")},
            "starts_seen": score.get("seen"),
            "seeds_left_out": len(group.expected) - len(group.finished),
            "levels_left_out": run.levels_left_out(0, split),
            **costs,
            "folder": str(run.path),
        }
        yield columns.beside(row, settings)
