"""Ends the processes that an environment starts, once the process that owned them has gone.

They cannot be found by their parent, which is dead, nor by their group or their environment
variables, which they may replace. But every descendant inherits resource limits, and Linux has
one that it no longer enforces, RLIMIT_LOCKS. So its value serves as a mark. The high bits are a
random token of one main process, and the low bits number one of that process's roles.

Run as a script, this file is the watchdog that clears up after a main process that was killed.
For that it imports only the standard library. On systems other than Linux, it marks nothing.
"""

import itertools
import os
import resource
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

_LIMIT = 10  # RLIMIT_LOCKS
_ROLE_BITS = 24
_POLL_SECONDS = 0.2


class Reaper:
    """A context manager. Nothing with one of its marks outlives it, even if it is killed."""

    _lock = threading.Lock()
    _users = 0  # all that are open in a process share one token and one watchdog
    _token = 0
    _numbers = itertools.count()
    _watchdog: "subprocess.Popen[bytes] | None" = None

    def __enter__(self) -> Self:
        self._marks: set[int] = set()
        with Reaper._lock:
            if not Reaper._users:
                Reaper._token = int.from_bytes(os.urandom(4)) | 1 << 36
                Reaper._watchdog = _start_watchdog(Reaper._token)
            Reaper._users += 1
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.kill_all()
        finally:
            with Reaper._lock:
                Reaper._users -= 1
                if not Reaper._users and Reaper._watchdog:
                    with suppress(subprocess.TimeoutExpired):
                        Reaper._watchdog.communicate(b"done", timeout=5)

    def new_mark(self) -> int:
        mark = Reaper._token << _ROLE_BITS | next(self._numbers) % (1 << _ROLE_BITS)
        self._marks.add(mark)
        return mark

    def kill(self, mark: int) -> None:
        _kill(lambda found: found == mark, spare=os.getpid())

    def kill_all(self) -> None:
        _kill(self._marks.__contains__, spare=os.getpid())


def wear(mark: int) -> None:
    """Marks this process, and so all that it starts from now on."""
    if sys.platform == "linux":
        with suppress(OSError, ValueError):  # the hard limit has been lowered
            resource.setrlimit(_LIMIT, (mark, resource.getrlimit(_LIMIT)[1]))


@contextmanager
def wearing(mark: int) -> Iterator[None]:
    """Marks what is started meanwhile. A limit is shared by all threads, so only the main may."""
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = resource.getrlimit(_LIMIT)[0]
    wear(mark)
    try:
        yield
    finally:
        wear(before)


@contextmanager
def contained() -> Iterator[None]:
    """No process that is started inside this context outlives it."""
    with Reaper() as reaper, wearing(reaper.new_mark()):
        yield


def _start_watchdog(token: int) -> "subprocess.Popen[bytes] | None":
    if sys.platform != "linux":
        return None
    with wearing(resource.RLIM_INFINITY):  # or a sweep's watchdog would kill its runs' watchdogs
        watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, str(token), str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,  # closes when it has finished
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
    watchdog.wait()  # it has forked, and is no child of the caller's
    return watchdog


def _kill(is_doomed: Callable[[int], bool], spare: int) -> None:
    """Looks again until none is left, since one may have forked meanwhile."""
    for _ in range(500 if sys.platform == "linux" else 0):
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()} - {spare}
        doomed = [pid for pid in pids if is_doomed(_mark_of(pid)) and _is_alive(pid)]
        if not doomed:
            return
        for pid in doomed:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def _mark_of(pid: int) -> int:
    try:
        return resource.prlimit(pid, _LIMIT)[0]
    except OSError:  # it has gone, or is another user's
        return resource.RLIM_INFINITY


def _is_alive(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b") ")[2][:1] not in b"ZX"
    except OSError:
        return False


def _watch(token: int, main: int) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)  # a scheduler signals every process of a job
    if os.fork():
        os._exit(0)
    # The pipe's end would not tell of a death while a forked child of `main` held it open.
    while _is_alive(main) and not select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
        pass
    _kill(lambda mark: mark >> _ROLE_BITS == token, spare=main)


if __name__ == "__main__":
    _watch(int(sys.argv[1]), int(sys.argv[2]))
