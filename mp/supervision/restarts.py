"""How often a worker may be restarted."""

import time

from ..channels import PLENTY_OF_WORK, new_counter

_LONG_LIFE_SECONDS = 60.0


class RestartBudget:
    """Allows so many restarts in a row. Progress between two failures begins the count again.

    Any work that a worker delivered is progress, unless it ended by raising an exception. One
    that keeps coming soon after the start is a bug to be shown, not a simulator's bad moment.
    """

    def __init__(self, most: int) -> None:
        self.most, self.used = most, 0
        self.delivered = new_counter()
        """The transitions that the worker has sent since its last start."""
        self._since = time.monotonic()

    def spend(self, *, raised: bool) -> bool:
        """Notes a failure, and says whether the worker may be restarted."""
        is_young = time.monotonic() - self._since < _LONG_LIFE_SECONDS
        if self.delivered.value >= (PLENTY_OF_WORK if raised and is_young else 1):
            self.used = 0
        self.delivered.value, self._since = 0, time.monotonic()
        self.used += 1
        return self.used <= self.most
