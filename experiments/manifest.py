"""arm.json: what a sweep leaves beside an arm's runs, so that a report knows what is missing."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from ..store import atomic
from .scoring import Scoring

FILE = "arm.json"
TRIALS_FILE = "trials.json"
"""Marks a folder of `tune`, whose runs are no part of a report on the folders above it."""


@dataclass(frozen=True)
class Ablation:
    switch: str
    """Of the part that is off."""
    of: str
    """The `comments` of the arm that has every part."""


@dataclass(frozen=True)
class Manifest:
    name: str
    position: int
    """The arm's place in its sweep, and so in legends and tables."""
    game: str
    method: str
    comments: str
    seeds: list[int]
    game_name: str = ""
    """The game's key under `games:`, if the sweep file has that section."""
    game_position: int = 0
    scoring: Scoring = Scoring()
    ablation: Ablation | None = None


def read(folder: Path) -> Manifest | None:
    try:
        saved = json.loads((folder / FILE).read_bytes())
        saved["scoring"] = Scoring(**saved.get("scoring", {}))
        saved["ablation"] = Ablation(**saved["ablation"]) if saved.get("ablation") else None
        return Manifest(**saved)
    except (OSError, ValueError, TypeError, AttributeError):
        return None


def write(folder: Path, manifest: Manifest) -> None:
    """Keeps the seeds of earlier sweeps, so that a sweep can be run a part at a time."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"logdir: cannot write to {folder}: {error.strerror}") from None
    if earlier := read(folder):
        manifest = dataclasses.replace(manifest, seeds=sorted({*earlier.seeds, *manifest.seeds}))
    if manifest != earlier:
        atomic.write_text(folder / FILE, json.dumps(dataclasses.asdict(manifest)) + "\n")
