"""Atomic, versioned checkpoints without pickle. docs/checkpoints.md gives the format."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import RunError, UsageError, require_finite
from ..runtime import log
from ..specs import Array, Weights
from . import atomic

FORMAT_VERSION = 1
_META = "meta.json"
_OURS = re.compile(r"(step_\d+|milestone_\d+|best)\.npz(\.damaged|\.partial)?")


class DamagedError(RunError):
    """A checkpoint is cut short or fails its checksums."""


class Checkpoint(Mapping[str, Array]):
    """One checkpoint file: `meta`, and arrays that are read when asked for."""

    def __init__(
        self, path: Path, meta: dict[str, Any], names: list[str], prefix: str = ""
    ) -> None:
        self.path, self.meta, self._names, self._prefix = path, meta, names, prefix

    @classmethod
    def open(cls, path: Path) -> "Checkpoint":
        """Verifies the whole file. Raises `DamagedError`, or `UsageError` for a newer format."""
        try:
            with zipfile.ZipFile(path) as archive:
                meta = json.loads(archive.read(_META))
                if meta["format_version"] > FORMAT_VERSION:
                    raise UsageError(
                        f"{path} has format version {meta['format_version']}, and this release "
                        f"reads up to {FORMAT_VERSION}: upgrade dyna-dqn"
                    )
                if missing := {f"{name}.npy" for name in meta["arrays"]} - {*archive.namelist()}:
                    raise zipfile.BadZipFile(f"{min(missing)} is missing")
                if broken := archive.testzip():
                    raise zipfile.BadZipFile(f"{broken} fails its checksum")
        except UsageError:
            raise
        except PermissionError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        except (
            zipfile.BadZipFile,
            zlib.error,
            OSError,
            EOFError,
            KeyError,
            ValueError,
            TypeError,
            RuntimeError,
        ) as error:
            raise DamagedError(f"{path} is damaged ({error})") from error
        return cls(path, meta, meta["arrays"])

    def __getitem__(self, name: str) -> Array:
        with (
            zipfile.ZipFile(self.path) as archive,
            archive.open(f"{self._prefix}{name}.npy") as file,
        ):
            return np.lib.format.read_array(file, allow_pickle=False)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def under(self, prefix: str) -> "Checkpoint":
        """Returns the arrays whose names start with `prefix`, named without it."""
        names = [name.removeprefix(prefix) for name in self if name.startswith(prefix)]
        return Checkpoint(self.path, self.meta, names, self._prefix + prefix)

    @property
    def counters(self) -> dict[str, Any]:
        return dict(self.meta["counters"])

    def weights(self) -> Weights:
        return Weights(0, self["policy"], self.get("model"), self.get("shared"))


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

    def __init__(self, folder: Path) -> None:
        self.folder = folder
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
        """Writes a checkpoint, and only then removes those before the last `keep`."""
        write(self.folder / f"step_{step:012d}.npz", meta, arrays)
        for path in self.recent()[keep:]:
            path.unlink()

    def newest(self) -> Checkpoint | None:
        """Returns the newest sound checkpoint, with a warning for each damaged one after it."""
        for path in self.recent():
            try:
                return Checkpoint.open(path)
            except DamagedError as error:
                log.warning("%s; falling back to the checkpoint before it", error)
        if self.recent():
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
            if which in (path.name, path.stem, path.stem.partition("_")[2].lstrip("0")):
                return Checkpoint.open(path)
        if Path(which).is_file():
            return Checkpoint.open(Path(which))
        choices = ", ".join(["last", *(path.stem for path in whole)])
        raise UsageError(f"no checkpoint {which!r} in {self.folder}: there are {choices}")
