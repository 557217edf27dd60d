"""Turns signals into a request to stop."""

import signal
import threading
from collections.abc import Callable
from typing import Any, Self

from .launcher import STOP_SIGNALS


class StopSignals:
    """A context manager that notes the first stop signal. A second Ctrl-C stops at once."""

    def __init__(self, before_exit: Callable[[], None]) -> None:
        self.received: int | None = None
        self._before_exit = before_exit
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._previous = {number: signal.signal(number, self._note) for number in STOP_SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _note(self, number: int, _frame: object) -> None:
        if self.received is None:
            self.received = number
        elif number == signal.SIGINT:  # schedulers repeat the others, and want the checkpoint
            self._before_exit()
            raise KeyboardInterrupt
