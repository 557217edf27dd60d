"""Atomic, versioned checkpoints without pickle. docs/checkpoints.md gives the format."""

import copy
import json
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import RunError, UsageError, require_finite
from ..runtime import log
from ..specs import Array, Spec
from . import atomic

FORMAT_VERSION = 3
_META = "meta.json"
_OURS = re.compile(r"(step_\d+|milestone_\d+|best)\.npz(\.damaged|\.partial)?")


class DamagedError(RunError):
    """A checkpoint is cut short, fails its checksums, or is not laid out as one."""


class Checkpoint(Mapping[str, Array]):
    """One checkpoint file: `meta`, and arrays that are read when asked for.

    It keeps the file open, so a live run may prune or replace it meanwhile.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._prefix = atomic.shown(path), ""
        with self.reading():
            self._archive = zipfile.ZipFile(path)
            self.meta: dict[str, Any] = json.loads(self._archive.read(_META))
            self.format_version: int = self.meta["format_version"]
            if self.format_version > FORMAT_VERSION:
                raise UsageError(
                    f"{self.path} has format version {self.format_version}, and this release "
                    f"reads up to {FORMAT_VERSION}: upgrade dyna-dqn"
                )
            _check_meta(self.meta)
            self._names: list[str] = self.meta["arrays"]

    @classmethod
    def open(cls, path: Path) -> "Checkpoint":
        """Verifies the whole file. Raises `DamagedError`, or `UsageError` for a newer format."""
        opened = cls(path)
        with opened.reading():
            if missing := {f"{name}.npy" for name in opened} - {*opened._archive.namelist()}:
                raise ValueError(f"{min(missing)} is missing")
            if broken := opened._archive.testzip():
                raise ValueError(f"{broken} fails its checksum")
        return opened

    def close(self) -> None:
        """Lets go of the file. `meta` stays."""
        self._archive.close()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Reports a failure to make sense of the contents as a `DamagedError`."""
        try:
            yield
        except (UsageError, RunError):
            raise
        except PermissionError as error:
            raise UsageError(f"cannot read {self.path}: {error.strerror}") from None
        except MemoryError as error:  # which must not get a sound file set aside
            raise RunError(f"{self.path} does not fit in memory ({error})") from None
        except Exception as error:  # zipfile and NumPy raise a dozen kinds
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise DamagedError(f"{self.path} is damaged ({cause})") from error

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise KeyError(name)
        with self.reading(), self._archive.open(f"{self._prefix}{name}.npy") as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def under(self, prefix: str) -> "Checkpoint":
        """Returns the arrays whose names start with `prefix`, named without it."""
        part = copy.copy(self)
        part._names = [name.removeprefix(prefix) for name in self if name.startswith(prefix)]
        part._prefix += prefix
        return part

    @property
    def counters(self) -> dict[str, Any]:
        return dict(self.meta["counters"])

    def recent_metrics(self) -> list[tuple[int, dict[str, float]]]:
        """Returns the last metrics that the learner sent before it saved."""
        with self.reading():
            return [
                (int(step), dict(values)) for step, values in self.meta.get("recent_metrics", ())
            ]

    def variables(
        self, group: str, layout: Mapping[str, list[int]] | None = None
    ) -> dict[str, Array]:
        """Splits a vector into its variables, by name. Format 1 needs to be told its `layout`."""
        with self.reading():
            vector, shapes = self[group], layout or self.meta["variables"][group]
            ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
            if layout and vector.size != ends[-1]:
                raise UsageError(
                    f"{self.path} does not fit: {group} has {vector.size} numbers there and "
                    f"{ends[-1]} here, so the game's shape or the network has changed"
                )
            if vector.dtype.kind not in "fiub":
                raise ValueError(f"{group} is not numbers")
            parts = zip(shapes.items(), np.split(vector, ends[:-1]), strict=True)
            return {name: part.reshape(shape) for (name, shape), part in parts}

    def check_game(self, spec: Spec) -> None:
        """Raises `UsageError` if the game no longer has the shape that it was saved with."""
        saved, now = dict(self.meta.get("game", {})), describe_game(spec)
        if not saved and "replay/obs" in self:  # format 1
            saved["shape"] = list(self["replay/obs"].shape[1:])
        if changes := [
            f"{n} was {x} and is now {now[n]}" for n, x in saved.items() if now.get(n, x) != x
        ]:
            raise UsageError(
                f"the game has changed since {self.path} was saved: {'; '.join(changes)}. "
                "Restore the game, or give this run its own --comments."
            )


def describe_game(spec: Spec) -> dict[str, Any]:
    """Returns what must stay the same for a run's networks and replay to go on."""
    return {
        "shape": [*map(int, spec.shape)],
        "num_actions": int(spec.num_actions),
        "classes": [*map(int, spec.classes)],
    }


def _check_meta(meta: Mapping[str, Any]) -> None:
    counters, arrays = meta["counters"], meta["arrays"]
    sound = {
        "format_version": type(meta["format_version"]) is int and meta["format_version"] > 0,
        "config": isinstance(meta["config"], dict),
        "game": isinstance(meta.get("game", {}), dict),
        "counters": isinstance(counters, dict)
        and all(isinstance(x, int | float) and math.isfinite(x) for x in counters.values())
        and type(counters["real_steps"]) is int
        and counters["real_steps"] >= 0,
        "arrays": isinstance(arrays, list) and all(isinstance(name, str) for name in arrays),
    }
    if unsound := [name for name, is_sound in sound.items() if not is_sound]:
        raise ValueError(f"{_META} has an impossible {unsound[0]}")


def write(path: Path, meta: dict[str, Any], arrays: Iterable[tuple[str, Array]]) -> None:
    """Writes a checkpoint an array at a time. A non-finite value abandons it."""
    with atomic.writing(path):
        path.parent.mkdir(exist_ok=True)
    with atomic.replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        names = []
        for name, array in arrays:
            require_finite(array, f"{name}, which was about to be saved")
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
            names.append(name)
        whole = {"format_version": FORMAT_VERSION, **meta, "arrays": names}
        archive.writestr(_META, json.dumps(whole, indent=1))


class CheckpointManager:
    """The checkpoints of one run."""

    def __init__(self, folder: Path, finished_at: Callable[[], int | None] = lambda: None) -> None:
        """The checkpoint at the step `finished_at()` is a finished result's, so it is kept."""
        self.folder, self._finished_at = folder, finished_at
        self.best = folder / "best.npz"

    def recent(self) -> list[Path]:
        """Returns the checkpoints that a run can resume from, newest first."""
        paths = [path for path in self.folder.glob("step_*.npz") if _OURS.fullmatch(path.name)]
        return sorted(paths, reverse=True)

    def files(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("*") if _OURS.fullmatch(path.name))

    def milestone(self, step: int) -> Path:
        return self.folder / f"milestone_{step:012d}.npz"

    def add(
        self, step: int, meta: dict[str, Any], arrays: Iterable[tuple[str, Array]], keep: int
    ) -> None:
        """Writes a checkpoint, and only then removes those before the last `keep`.

        An extension that has taken no step leaves the finished run's as it is, limits and all.
        """
        if step != self._finished_at() or not self._at(step).exists():
            write(self._at(step), meta, arrays)
        self.prune(keep)

    def prune(self, keep: int) -> None:
        finished = self._finished_at()
        for path in self.recent()[keep:]:
            if finished is None or path != self._at(finished):
                with atomic.writing(path):
                    path.unlink(missing_ok=True)

    def newest(self) -> Checkpoint | None:
        """Returns the newest sound checkpoint, with a warning for each damaged one after it."""
        for path in (paths := self.recent()):
            try:
                return Checkpoint.open(path)
            except DamagedError as error:
                if path not in self.recent():  # a live run has pruned it, so there is a newer one
                    return self.newest()
                log.warning("%s; falling back to the checkpoint before it", error)
        if paths:
            raise DamagedError(
                f"every checkpoint in {self.folder} is damaged; --overwrite 1 starts again"
            )
        return None

    def rewind(self, resumed: Checkpoint) -> None:
        """Sets aside the damaged checkpoints after `resumed`, and removes what else was lost."""
        last = self.milestone(resumed.counters["real_steps"]).name
        for path in self.files():
            if path.suffix == atomic.PARTIAL or (path.name.startswith("mile") and path.name > last):
                path.unlink()
        for path in self.recent():
            if path.name > resumed.path.name:
                path.replace(path.with_name(path.name + ".damaged"))

    def find(self, which: str) -> Checkpoint:
        """Opens `last`, `best`, the checkpoint of a step, or a file."""
        if which == "last":
            if newest := self.newest():
                return newest
            raise UsageError(f"{self.folder.parent} has no checkpoint yet")
        whole = [path for path in self.files() if path.suffix == ".npz"]
        for path in whole:
            if which in (
                path.name,
                path.stem,
                re.sub(r"^0+(?=.)", "", path.stem.partition("_")[2]),
            ):
                try:
                    return Checkpoint.open(path)
                except DamagedError:
                    if path in self.files():
                        raise
                    return self.find(which)  # pruned meanwhile
        if Path(which).is_file():
            return Checkpoint.open(Path(which))
        choices = ", ".join(["last", *(path.stem for path in whole)])
        raise UsageError(f"no checkpoint {which!r} in {self.folder}: there are {choices}")

    def _at(self, step: int) -> Path:
        return self.folder / f"step_{step:012d}.npz"
