"""Holds a folder for one process, and keeps hold of it when it is renamed."""

import fcntl
import os
import platform
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ..errors import UsageError
from ..runtime import log
from . import atomic

LEASE_SECONDS = 60.0
_RELEASED = "released"


@contextmanager
def pinned(folder: Path) -> Iterator[Path]:
    """Yields a path that leads to this very folder wherever it moves, for child processes too."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        found = os.fstat(descriptor)
        by_identity = f"/proc/{os.getpid()}/fd/{descriptor}", f"/.vol/{found.st_dev}/{found.st_ino}"
        usable = (
            p for p in by_identity if os.path.isdir(p) and os.path.samestat(os.stat(p), found)
        )
        yield Path(next(usable, folder.absolute()))
    finally:
        os.close(descriptor)


@contextmanager
def exclusive(folder: Path, advice: str) -> Iterator[None]:
    """Raises `UsageError` if another process has the folder. A dead process has none."""
    with (folder / ".lock").open("a+", errors="replace") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            refusal = None
        except BlockingIOError:
            file.seek(0)
            raise _in_use(folder, file.read(200), advice) from None
        except OSError as error:  # some Lustre and NFS mounts
            refusal = error.strerror
        if refusal:
            with _lease(folder, advice):
                log.warning(
                    "%s cannot be locked (%s), so a lease file guards it",
                    *(atomic.shown(folder), refusal),
                )
                yield
        else:
            with atomic.writing(folder):
                file.truncate(0)
                os.write(file.fileno(), _owner().encode())
            yield


@contextmanager
def _lease(folder: Path, advice: str) -> Iterator[None]:
    """Leases are numbered, so that of two processes that find one stale, only one succeeds it."""
    numbers = [
        int(path.suffix[1:]) for path in folder.glob(".lease.*") if path.suffix[1:].isdecimal()
    ]
    last = max(numbers, default=0)
    if holder := _holder(folder / f".lease.{last}"):
        raise _in_use(folder, holder, advice)
    lease = folder / f".lease.{last + 1}"
    try:
        with lease.open("x") as file:
            file.write(_owner())
    except FileExistsError:
        raise _in_use(folder, "", advice) from None
    for number in numbers:
        (folder / f".lease.{number}").unlink(missing_ok=True)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            with suppress(OSError):
                os.utime(lease)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        with suppress(OSError):
            lease.write_text(_RELEASED)


def _holder(lease: Path) -> str | None:
    """Returns who holds a lease. Of another machine's process, only its renewals are known."""
    try:
        owner, renewed = lease.read_text(errors="replace"), lease.stat().st_mtime
    except FileNotFoundError:
        return None
    if (named := re.fullmatch(r"process (\d+) on (.*)", owner)) and named[2] == platform.node():
        try:
            process = psutil.Process(int(named[1]))
            is_same = process.create_time() <= renewed + LEASE_SECONDS  # ids are reused
            return owner if is_same and process.status() != psutil.STATUS_ZOMBIE else None
        except psutil.Error:
            return None
    if owner == _RELEASED or time.time() - renewed > LEASE_SECONDS:
        return None
    return f"{owner or 'another process'}, or was in the last {LEASE_SECONDS:g} s"


def _owner() -> str:
    return f"process {os.getpid()} on {platform.node()}"


def _in_use(folder: Path, owner: str, advice: str) -> UsageError:
    return UsageError(
        f"{atomic.shown(folder)} is in use by {owner or 'another process'}: "
        f"wait for it, or {advice}"
    )
