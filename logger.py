"""Gathers numbers between two lines of metrics, from NumPy code and from compiled code alike."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from .errors import UsageError
from .runtime import warn_once

MAX_TAG_LENGTH = 100
_in_update: ContextVar[dict[str, list[Any]] | None] = ContextVar("in_update", default=None)


class Metric(NamedTuple):
    """A running mean, on its way from a worker to the learner."""

    tag: str
    mean: float
    weight: float


class MetricLogger:
    def __init__(self) -> None:
        self._sums: dict[str, float] = defaultdict(float)
        self._weights: dict[str, float] = defaultdict(float)

    def mean(self, tag: str, value: float, weight: float = 1.0) -> None:
        if abs(value) < 3e38:  # the limit of float32, in which events are written
            self._sums[tag] += float(value) * weight
            self._weights[tag] += weight
        else:
            warn_once(("metric", tag), f"the metric {tag} was {value}; such values are left out")

    def means(self, values: Iterable[tuple[str, float] | Metric]) -> None:
        for each in values:
            self.mean(*each)

    def add(self, tag: str, amount: float) -> None:
        self._sums[tag] += amount

    @contextmanager
    def timing(self, tag: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.add(tag, time.perf_counter() - started)

    def drain(self) -> list[Metric]:
        """Returns each tag's mean or sum since the last call."""
        weights = {tag: self._weights.get(tag, 1.0) for tag in self._sums}
        drained = [Metric(tag, self._sums[tag] / weight, weight) for tag, weight in weights.items()]
        self._sums.clear()
        self._weights.clear()
        return drained


def is_tag(tag: object) -> bool:
    fits = isinstance(tag, str) and 0 < len(tag) <= MAX_TAG_LENGTH and tag.isprintable()
    return fits and tag != "step"


def check_tag(tag: str) -> None:
    if not is_tag(tag):
        raise UsageError(f"{tag!r} cannot name a metric: use short text such as 'Mine/bonus'")


@contextmanager
def gathering() -> Iterator[dict[str, list[Any]]]:
    """Yields the tensors that are logged while an update is traced, for it to return."""
    gathered: dict[str, list[Any]] = {}
    token = _in_update.set(gathered)
    try:
        yield gathered
    finally:
        _in_update.reset(token)


def log_in_update(tag: str, value: Any) -> bool:
    """Logs a tensor if an update is under way, and says whether one is."""
    check_tag(tag)
    if (gathered := _in_update.get()) is not None:
        gathered.setdefault(tag, []).append(value)
    return gathered is not None
