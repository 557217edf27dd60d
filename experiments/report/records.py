"""Finds runs on disk, and reads what a report needs from each."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from ...settings.files import brief
from ...store.metric_rows import last_row
from ...store.run_folder import RunFolder
from ..manifest import TRIALS_FILE

COSTS = ("real_steps", "logged_steps", "imagined_steps", "updates", "wall_seconds")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # ten times faster, where it is built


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

    @cached_property
    def fault(self) -> str | None:
        """Why the run cannot be averaged with others, if it cannot."""
        if self.summary.get("status") == "failed":
            return f"failed ({self.summary.get('error', 'see its run.log')})"
        if self.summary.get("status") != "finished":
            step = last_row(RunFolder(self.path).metrics_file).get("step", 0)
            return f"is unfinished (at step {step:,})"
        if "estimate" in self.summary:
            return "had no game to be scored in"
        try:
            numbers = [self.summary[name] for name in COSTS if name != "logged_steps"]
            numbers += [score["return"] for score in self.summary["eval"].values()]
            sound = "train" in self.summary["eval"] and all(map(math.isfinite, numbers))
        except (KeyError, TypeError, AttributeError):
            sound = False
        return None if sound else "has a damaged summary.json"

    def cost(self, name: str) -> float:
        """Earlier releases had no logged steps."""
        spent: float = self.summary.get(name, 0)
        return spent

    @property
    def budgets(self) -> dict[int, dict[str, Any]]:
        """The final scores by split, for each planning budget. Budget 0 is the greedy policy."""
        planning = self.summary.get("eval_planning")
        return {0: self.summary["eval"]} | (
            {planning["budget"]: planning["eval"]} if planning else {}
        )

    def levels_left_out(self, budget: int, split: str) -> int:
        """Returns how many levels a final score lacks, because their `reset` hung."""
        played = self.budgets[budget][split].get("episodes", math.inf)
        return int(max(0, self.settings.get("final_episodes", 0) - played))

    @cached_property
    def code(self) -> dict[str, list[str]]:
        """The versions of each part of the code that the run's launches recorded, in order."""
        versions: dict[str, list[str]] = {}
        for launch in RunFolder(self.path).launches():
            parts = {"dyna-dqn": launch.get("packages", {}).get("dyna-dqn")}
            parts["commit"] = re.sub(r"(?<=^\w{10})\w+", "", launch.get("commit") or "")
            parts |= {file: digest[:10] for file, digest in launch.get("modules", {}).items()}
            for part, version in parts.items():
                if version and version not in versions.setdefault(part, []):
                    versions[part].append(version)
        return versions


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
    return Record(path, brief(settings), folder.summary() or {})


def folders(root: Path) -> Iterator[Path]:
    """Yields `root` and the folders under it, following links, and each only once.

    Tuning runs are left out, unless `root` is their own folder.
    """
    seen: set[str] = set()
    for path, children, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(path)) in seen or (seen and TRIALS_FILE in files):
            children.clear()
            continue
        seen.add(real)
        children.sort()
        yield Path(path)
