"""Trials, and the file from which a search resumes."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...errors import UsageError
from ...store import atomic, code_hashes
from ..manifest import TRIALS_FILE
from .searches import Search

State = Literal["running", "complete", "pruned", "failed"]
Curves = dict[str, list[list[float]]]
"""For each game and then each seed, the validation scores at each tenth of the run so far."""


@dataclass
class Trial:
    number: int
    params: dict[str, Any]
    state: State = "running"
    score: float | None = None
    """A complete trial's objective, or how far a pruned one was behind the median (below 0)."""
    curves: Curves = field(default_factory=dict)
    cause: str = ""
    """Why it failed."""
    levels_left_out: int = 0


class TrialStore:
    """Every arm's trials, in one file that is replaced whole, so that any stop leaves it sound."""

    def __init__(
        self, folder: Path, searches: Sequence[Search], objective: str, pinned: Path | None = None
    ) -> None:
        """Raises `UsageError` if the folder's trials belong to another search."""
        self._path = (pinned or folder) / TRIALS_FILE
        try:
            saved = json.loads(self._path.read_bytes()) if self._path.exists() else {}
            self._definitions = {name: dict(arm["search"]) for name, arm in saved.items()}
            self._modules = {name: dict(arm["modules"]) for name, arm in saved.items()}
            self._trials = {n: [Trial(**t) for t in arm["trials"]] for n, arm in saved.items()}
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise UsageError(
                f"cannot read {self._path} ({error}): remove {folder} to start again"
            ) from None
        self.warnings: list[str] = []
        for search in searches:
            new = search.definition() | {"the objective": objective}
            old = self._definitions[search.name] if self.of(search) else new
            for part in (part for part in old | new if old.get(part) != new.get(part)):
                raise UsageError(
                    f"{folder} holds another search for {search}: {part} was "
                    f"{old.get(part, 'not set')} and is now {new.get(part, 'not set')}. To resume "
                    "it, restore that. To start again, remove the folder or give another --logdir."
                )
            self.warnings += [
                f"{file} has changed since the last trials of {search}, which are kept. "
                f"To start again, remove {folder}."
                for file in code_hashes.changed(self._modules.get(search.name, {}), search.modules)
            ]
            self._definitions[search.name], self._modules[search.name] = new, search.modules

    def of(self, search: Search) -> list[Trial]:
        return self._trials.setdefault(search.name, [])

    def reopen_failed(self, search: Search) -> int:
        """Lets failed trials run again, since the cause may have been mended. Returns how many."""
        failed = [trial for trial in self.of(search) if trial.state == "failed"]
        for trial in failed:
            trial.state, trial.cause = "running", ""
        return len(failed)

    def save(self) -> None:
        saved = {
            name: {
                "search": self._definitions[name],
                "modules": self._modules[name],
                "trials": [*map(dataclasses.asdict, trials)],
            }
            for name, trials in self._trials.items()
        }
        atomic.write_text(self._path, json.dumps(saved) + "\n")


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    """Returns the trials that have ended, best first: complete, then pruned, then failed."""
    order = ("complete", "pruned", "failed")
    ended = (trial for trial in trials if trial.state in order)
    return sorted(ended, key=lambda trial: (order.index(trial.state), -(trial.score or 0)))


def ranks(trials: Sequence[Trial]) -> dict[int, int]:
    """Returns, by number, how many trials did better than each one that has ended."""
    order = [(trial.state, trial.score) for trial in ranked(trials)]
    return {t.number: order.index((t.state, t.score)) for t in trials if t.state != "running"}
