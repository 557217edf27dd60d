"""Gathers numbers between two lines of metrics."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class MetricLogger:
    def __init__(self) -> None:
        self._sums: dict[str, float] = defaultdict(float)
        self._weights: dict[str, float] = defaultdict(float)

    def mean(self, tag: str, value: float, weight: float = 1.0) -> None:
        self._sums[tag] += float(value) * weight
        self._weights[tag] += weight

    def add(self, tag: str, amount: float) -> None:
        self._sums[tag] += amount

    @contextmanager
    def timing(self, tag: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.add(tag, time.perf_counter() - started)

    def drain(self) -> dict[str, float]:
        """Returns each tag's mean or sum since the last call."""
        values = {tag: total / self._weights.get(tag, 1.0) for tag, total in self._sums.items()}
        self._sums.clear()
        self._weights.clear()
        return values
