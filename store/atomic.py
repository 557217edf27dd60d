"""Writes that leave either the old file or the new one, whenever the process dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ..errors import RunError

PARTIAL = ".partial"


def shown(path: Path) -> Path:
    """Returns a path as people know it, if it is one that `locking.pinned` made."""
    return Path(os.path.realpath(path)) if path.is_relative_to("/proc") else path


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Reports a failed write, such as on a full disk, as a `RunError` that names the file."""
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write {shown(path)}: {error.strerror or error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yields a file that takes the place of `path` once it is whole and on disk."""
    partial = path.with_name(path.name + PARTIAL)
    with writing(path):
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
