"""Interrupts a call into an environment that does not return."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ..runtime import warn_once

_LEAST_SECONDS = 10.0
_LEAST_SHARE = 1 / 27  # of the most, which gives 10 s at the default --stall_timeout
_TIMES_THE_SLOWEST = 100


class Overdue(BaseException):
    """Not an `Exception`, which a loop that retries for ever would catch."""


class Deadline:
    """Allows a call 100 times as long as the slowest before it, from a floor up to `most`."""

    def __init__(self, most: float) -> None:
        self._most = most
        self._slowest: float | None = None

    @property
    def was_met(self) -> bool:
        return self._slowest is not None

    @property
    def seconds(self) -> float:
        if self._slowest is None:
            return self._most
        least = max(_LEAST_SECONDS, _LEAST_SHARE * self._most)
        return min(self._most, max(least, _TIMES_THE_SLOWEST * self._slowest))

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Raises `Overdue` inside the block. Only the main thread can be interrupted.

        The time runs in two halves, so that a pause by Ctrl-Z uses up only one.
        """
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        started, handler = time.monotonic(), signal.signal(signal.SIGALRM, self._at_half_time)
        theirs, interval = signal.setitimer(signal.ITIMER_REAL, self.seconds / 2)
        try:
            yield
            self._slowest = max(self._slowest or 0, time.monotonic() - started)
        finally:
            signal.signal(signal.SIGALRM, lambda *_: None)  # or half time could restart the timer
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler)
            if theirs:
                left = max(theirs - (time.monotonic() - started), 1e-3)
                signal.setitimer(signal.ITIMER_REAL, left, interval)

    def _at_half_time(self, *_: object) -> None:
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, self.seconds / 2, 1.0)


class Watch:
    """What the environments of one role share: its sign of life, and the levels that hang."""

    def __init__(
        self,
        stall_timeout: float = 300.0,
        beat: Callable[[], None] = lambda: None,
        resetting: Callable[[int], None] = lambda seed: None,
        stuck: Sequence[int] = (),
    ) -> None:
        """`resetting` is told each level's seed before its reset, and -1 after it."""
        self.deadline = Deadline(0.9 * stall_timeout)
        self.beat, self.resetting, self.stuck = beat, resetting, set(stuck)

    def leave_out(self, seed: int) -> None:
        self.stuck.add(seed)
        waited = f"reset(seed={seed}) did not return in {self.deadline.seconds:.0f} s"
        warn_once(("stuck", seed), f"{waited}, so that level is left out (--stall_timeout)")


def interrupt(*_: object) -> None:
    if "bdb" not in getattr(sys.gettrace(), "__module__", ""):  # a debugger may take its time
        raise Overdue
