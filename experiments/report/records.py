"""Finds runs on disk, and reads what a report needs from each."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml

from ...specs import Array
from ...store.metric_rows import read_rows
from ...store.run_folder import RunFolder

Metric = Literal["success", "return"]
Axis = Literal["steps", "time"]
COSTS = ("real_steps", "imagined_steps", "updates", "wall_seconds")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times faster, where it is built
_GREEDY_TAGS = {"success": "Success/eval_", "return": "Performance/eval_"}


@dataclass(frozen=True)
class Record:
    """One run."""

    path: Path
    settings: dict[str, Any]
    """As they were saved and not checked again, so that other releases' runs can be read."""
    summary: dict[str, Any]

    @property
    def seed(self) -> int:
        return int(self.settings["seed"])

    @property
    def fault(self) -> str | None:
        """Why the run cannot be averaged with others, if it cannot."""
        if self.summary.get("status") == "failed":
            return f"failed ({self.summary.get('error', 'see its run.log')})"
        if self.summary.get("status") != "finished":
            return f"is unfinished (at step {self._rows[-1]['step'] if self._rows else 0:,})"
        try:
            numbers = [self.summary[name] for name in COSTS]
            numbers += [score["return"] for score in self.summary["eval"].values()]
            sound = "train" in self.summary["eval"] and all(map(math.isfinite, numbers))
        except (KeyError, TypeError, AttributeError):
            sound = False
        return None if sound else "has a damaged summary.json"

    @property
    def budgets(self) -> dict[int, dict[str, Any]]:
        """The final scores by split, for each planning budget. Budget 0 is the greedy policy."""
        planning = self.summary.get("eval_planning")
        return {0: self.summary["eval"]} | (
            {planning["budget"]: planning["eval"]} if planning else {}
        )

    def curve(self, split: str, metric: Metric, budget: int, axis: Axis) -> tuple[Array, Array]:
        """Returns the real steps or the seconds of each evaluation, and its score."""
        tag = f"Planning/{metric}_" if budget else _GREEDY_TAGS[metric]
        steps, scores = self._series(tag + split)
        if axis == "steps":
            return steps, scores
        logged, seconds = self._series("Other/wall_seconds")
        if not len(logged):
            logged, seconds = self.summary["real_steps"], self.summary["wall_seconds"]
        return np.interp(steps, np.append(0, logged), np.append(0, seconds)), scores

    def _series(self, tag: str) -> tuple[Array, Array]:
        points = {row["step"]: row[tag] for row in self._rows if tag in row}
        steps, values = np.array(sorted(points.items()), float).reshape(-1, 2).T
        return steps[np.isfinite(values)], values[np.isfinite(values)]

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        return read_rows(RunFolder(self.path).metrics_file)


def read(path: Path) -> Record | None:
    """Returns the run in a folder, or None if its config.yaml is absent or not a run's."""
    folder = RunFolder(path)
    try:
        settings = yaml.load(folder.config_file.read_bytes(), _LOADER)
    except (OSError, yaml.YAMLError):
        return None
    if not isinstance(settings, dict) or not isinstance(settings.get("seed"), int):
        return None
    if not {"game", "method", "comments"} <= settings.keys():
        return None
    return Record(path, settings, folder.summary() or {})


def folders(root: Path) -> Iterator[Path]:
    """Yields `root` and the folders under it, following links, and each only once."""
    seen = set()
    for path, children, _ in os.walk(root, followlinks=True):
        if (real := os.path.realpath(path)) in seen:
            children.clear()
            continue
        seen.add(real)
        children.sort()
        yield Path(path)
