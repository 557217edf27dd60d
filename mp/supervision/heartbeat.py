"""How a parent tells that a child has stalled."""

import time

from ..channels import new_counter

PATIENCE_SECONDS = 60.0
"""The least silence allowed to a process that is starting up, compiling or saving."""


class Heartbeat:
    """The parent's view of a counter that the child raises whenever it makes progress."""

    def __init__(self) -> None:
        self.counter = new_counter()
        self.silence = 0.0  # seconds since the last beat
        self._beats, self._checked_at = 0, time.monotonic()

    def listen(self) -> None:
        """Brings `silence` up to date. A job that was suspended and continued has not stalled."""
        now, beats = time.monotonic(), self.counter.value
        elapsed = min(now - self._checked_at, 1.0)
        self.silence = self.silence + elapsed if beats == self._beats else 0.0
        self._beats, self._checked_at = beats, now

    def limit(self, stall_timeout: float, *, patient: bool = False) -> float:
        """Returns the seconds of silence that mean a stall."""
        return max(stall_timeout, PATIENCE_SECONDS) if patient or not self._beats else stall_timeout
