"""Turns signals into a request to stop, in the run's own processes and in no others."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

STOP_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
_forking = threading.local()


class StopSignals:
    """A context manager that notes the first stop signal. A second Ctrl-C stops at once."""

    def __init__(self, before_exit: Callable[[], None]) -> None:
        self.received: int | None = None
        self.winding_up = False
        """Set once only clearing up is left, which another Ctrl-C must not cut short."""
        self._before_exit, self._sparing = before_exit, False
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._previous = {number: signal.signal(number, self) for number in _heeded()}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    @contextmanager
    def sparing_the_run(self) -> Iterator[None]:
        """For the user's code, which may block: a second Ctrl-C ends that code alone."""
        self._sparing = True
        try:
            yield
        finally:
            self._sparing = False

    def __call__(self, number: int, _frame: object) -> None:
        if self.received is None:
            self.received = number
        # Schedulers repeat the other signals, and want the checkpoint.
        elif number == signal.SIGINT and not self.winding_up:
            if not self._sparing:
                self._before_exit()
            raise KeyboardInterrupt


def leave_to_main() -> None:
    """Has a child disregard stop signals. An environment's subprocesses would inherit SIG_IGN."""
    for number in _heeded():
        signal.signal(number, _disregard)
        signal.siginterrupt(number, False)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def _heeded() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [number for number in STOP_SIGNALS if not (number == signal.SIGHUP and under_nohup)]


def _disregard(_number: int, _frame: object) -> None:
    pass


def _before_fork() -> None:
    """Holds signals back, since the child may be sent one before it has its own handlers."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    _forking.ours = [
        n for n, h in handlers.items() if h is _disregard or isinstance(h, StopSignals)
    ]
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _forking.ours)


def _after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _after_fork_in_child() -> None:
    for number in _forking.ours:
        is_ctrl_c = number == signal.SIGINT
        signal.signal(number, signal.default_int_handler if is_ctrl_c else signal.SIG_DFL)
    _after_fork()


# `exec` resets handlers by itself. A bare fork, such as multiprocessing makes, does not.
os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
)
