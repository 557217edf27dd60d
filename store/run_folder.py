"""A run's folder: where it is, what is in it, and who may write to it."""

import hashlib
import json
import math
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import yaml

from .. import runtime
from ..config import Config
from ..errors import UsageError
from ..settings import files
from . import atomic, code_hashes, locking
from .checkpoints import Checkpoint, CheckpointManager
from .metric_rows import whole_rows

_COSTS = ("real_steps", "imagined_steps", "updates", "wall_seconds")
_PACKAGES = (
    *("dyna-dqn", "tensorflow", "keras", "numpy", "cpprb", "gymnasium", "minigrid"),
    *("tensorboardX", "psutil", "envpool", "ale-py"),
)


def safe_name(text: str, *, distinct: bool = True) -> str:
    """Returns `text` as one harmless path component.

    With `distinct`, a name that had to change gains a hash, so that no two names meet.
    """
    name = re.sub(r"[^\w.+=,@-]|^[.-]", "_", text).encode()[:120].decode(errors="ignore")
    if name == text or not distinct:
        return name
    return f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def comments_of(config: Config) -> str:
    """Returns `comments` in the one spelling that all its look-alikes have.

    That has composed accents and plain spaces, unless a folder has another spelling already.
    """
    plain = re.sub(r"\s", " ", unicodedata.normalize("NFC", config.comments))
    spellings = config.comments, plain, unicodedata.normalize("NFD", plain)
    return next((each for each in spellings if os.path.isdir(_arm(config, each))), plain)


def _arm(config: Config, comments: str) -> Path:
    game, method = (safe_name(name, distinct=False) for name in (config.game, config.method))
    return Path(os.path.expanduser(config.logdir)) / game / method / safe_name(comments)


class RunFolder:
    def __init__(self, path: Path, pinned: Path | None = None) -> None:
        self.path = path
        self.root = root = pinned or path
        """Where the files are reached. Unlike `path`, a locked folder's follows it if it moves."""
        self.config_file = root / "config.yaml"
        self.algorithm_file = root / "algorithm.md"
        self.launches_file = root / "launches.jsonl"
        self.log_file = root / "run.log"
        self.metrics_file = root / "metrics.jsonl"
        self.summary_file = root / "summary.json"
        self.extension_file = root / "extension.json"
        self.checkpoints = CheckpointManager(
            root / "checkpoints", lambda: (self.result() or {}).get("real_steps")
        )

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(_arm(config, comments_of(config)) / str(config.seed))

    @property
    def offline(self) -> "RunFolder":
        """Where the metrics of offline updates are, against those updates."""
        inner = RunFolder(self.path / "offline", self.root / "offline")
        inner.metrics_file = inner.root / "by_update.jsonl"
        return inner

    @property
    def moved(self) -> bool:
        try:
            return not os.path.samefile(self.path, self.root)
        except OSError:
            return self.path != self.root

    @property
    def location(self) -> Path:
        """Where the folder is now."""
        return atomic.shown(self.root) if self.moved else self.path

    def event_files(self) -> list[Path]:
        return sorted(self.root.glob("events.out.tfevents.*.dyna"))

    def summary(self) -> dict[str, Any] | None:
        """Returns summary.json, or None while a first run is going or after it was killed."""
        return _read_summary(self.summary_file)

    def launches(self) -> list[dict[str, Any]]:
        """Returns the whole lines of launches.jsonl."""
        return list(whole_rows(self.launches_file))

    def edited(self, hashes: dict[str, str], step: float = math.inf) -> list[str]:
        """Returns the user's files that have changed since the launch that reached `step`."""
        launches = [each for each in self.launches() if each.get("first_step", 0) < max(step, 1)]
        return code_hashes.changed((launches or [{}])[-1].get("modules", {}), hashes)

    def result(self) -> dict[str, Any] | None:
        """Returns the summary if it is a finished one, and whole."""
        return _if_finished(self.summary())

    def results(self) -> list[dict[str, Any]]:
        """Returns the result at each length at which the run has finished, the shortest first."""
        earlier = (_if_finished(_read_summary(path)) for path in self._earlier_summaries())
        return sorted(filter(None, (*earlier, self.result())), key=lambda x: x["real_steps"])

    def keep_result(self, next_steps: int) -> None:
        """Copies a result that a longer one will replace. Its checkpoint becomes a milestone."""
        if not (result := self.result()) or (steps := result["real_steps"]) >= next_steps:
            return
        atomic.write_text(self.root / f"summary_{steps}.json", json.dumps(result, indent=2) + "\n")
        for path in self.checkpoints.recent():
            if int(path.stem.partition("_")[2]) == steps:
                kept = self.checkpoints.milestone(steps)
                with atomic.replacing(kept) as copy, path.open("rb") as original:
                    shutil.copyfileobj(original, copy)

    def _earlier_summaries(self) -> list[Path]:
        paths = self.root.glob("summary_*.json")
        return [path for path in paths if path.stem.partition("_")[2].isdecimal()]

    def write_summary(self, summary: dict[str, Any]) -> None:
        """A finished result is replaced only by another. Other endings are written beside it."""
        beside = summary["status"] != "finished" and self.result()
        path = self.extension_file if beside else self.summary_file
        atomic.write_text(path, json.dumps(summary, indent=2) + "\n")
        if not beside:
            self.extension_file.unlink(missing_ok=True)

    def has_config(self, names: Iterable[str]) -> bool:
        """Says whether config.yaml is readable and has these settings."""
        try:
            text = self.config_file.read_bytes()
            settings = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        except (OSError, ValueError, yaml.YAMLError):
            return False
        return isinstance(settings, dict) and settings.keys() >= set(names)

    def write_config(self, config: Config) -> None:
        # A saved `overwrite` would make `--config config.yaml` destroy the run that it describes.
        atomic.write_text(
            self.config_file, files.as_yaml(config.replace(overwrite=False, accept_edits=False))
        )

    @contextmanager
    def lock(self, advice: str = "choose another --seed or --comments") -> Iterator["RunFolder"]:
        """Makes the folder and holds it. Everything must be written through what this yields."""
        with ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                root = stack.enter_context(locking.pinned(self.path))
                stack.enter_context(locking.exclusive(root, advice))
            except OSError as error:
                raise UsageError(f"logdir: cannot write to {self.path}: {error.strerror}") from None
            yield RunFolder(self.path, root)

    def clear(self) -> None:
        """Removes what a run wrote, and nothing else."""
        ours = [
            self.summary_file,
            self.extension_file,
            self.algorithm_file,
            *self.checkpoints.files(),
        ]
        ours += self.event_files() + self._earlier_summaries()
        ours += [self.offline.metrics_file, *self.offline.event_files()]
        for path in (*ours, self.metrics_file, self.log_file, self.launches_file, self.config_file):
            path.unlink(missing_ok=True)

    def record_launch(
        self, config: Config, first_step: int = 0, dataset: int | None = None
    ) -> None:
        """Writes the settings, and appends the command line, commit, versions and code hashes.

        A finished result keeps its summary, and the settings that gave it.
        """
        self.extension_file.unlink(missing_ok=True)
        if not self.result():
            self.summary_file.unlink(missing_ok=True)
            self.write_config(config)
        self._append_launch(config, first_step, dataset)

    def record_edits(self, config: Config, step: int) -> list[str]:
        """For a process that has just imported the user's code. Returns what has been edited."""
        now = code_hashes.of_run(config)
        if edited := [name for name in self.edited(now) if name.endswith(".py")]:
            self._append_launch(config, step)
        return edited

    def _append_launch(self, config: Config, first_step: int, dataset: int | None = None) -> None:
        """A user's own script may have secrets among its arguments."""
        launch = {
            "time": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
            "command": shlex.join(sys.orig_argv if runtime.owns_process else sys.argv[:1]),
            "first_step": first_step,
            "commit": _commit(),
            "python": platform.python_version(),
            "packages": _versions(),
            "modules": code_hashes.of_run(config),
        } | ({} if dataset is None else {"dataset_checksum": dataset})
        with atomic.writing(self.launches_file), self.launches_file.open("a") as file:
            file.write(json.dumps(launch) + "\n")


def open_checkpoint(run: str | os.PathLike[str], which: str = "last") -> Checkpoint:
    """Opens a checkpoint of a run folder, or a checkpoint file."""
    path = Path(os.path.expanduser(run))
    if path.is_file() and path.suffix == ".npz":
        return Checkpoint.open(path)
    if not path.exists():
        raise UsageError(f"{path} does not exist")
    folder = RunFolder(path)
    if not (folder.config_file.is_file() or folder.checkpoints.files()):
        inner = next(path.rglob("checkpoints"), None)
        hint = f"; a run inside it is {inner.parent}" if inner else ""
        raise UsageError(f"{path} is not a run folder: it has no config.yaml{hint}")
    return folder.checkpoints.find(which)


def _read_summary(path: Path) -> dict[str, Any] | None:
    try:
        summary = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None
    return summary if isinstance(summary, dict) and "status" in summary else None


def _if_finished(summary: Any) -> dict[str, Any] | None:
    try:
        numbers = [summary[name] for name in _COSTS]
        numbers += [score["return"] for score in summary["eval"].values()]
        whole = all(map(math.isfinite, numbers)) and type(summary["real_steps"]) is int
    except (KeyError, TypeError, AttributeError):
        return None
    return summary if whole and summary["status"] == "finished" else None


def _versions() -> dict[str, str]:
    found = (next(iter(metadata.distributions(name=name)), None) for name in _PACKAGES)
    return {package.name: package.version for package in found if package}


def _commit() -> str | None:
    """Returns the commit of the checkout, or of an installation from a git URL."""
    root = Path(__file__).resolve().parents[1]
    try:
        if not (root / ".git").exists():
            origin = metadata.distribution("dyna-dqn").read_text("direct_url.json") or "{}"
            return json.loads(origin).get("vcs_info", {}).get("commit_id")  # type: ignore[no-any-return]
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired, metadata.PackageNotFoundError):
        return None
    return done.stdout.strip() or None
