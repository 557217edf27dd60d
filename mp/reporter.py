"""Takes the learner's reports, and turns them into metrics, progress and calls of a callback."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..runtime import log
from ..store.metrics import Metrics
from .messages import Ended, Notice, Picture, Scalars
from .progress import Progress, tell

Callback = Callable[[int, dict[str, float]], Any]
_MEMORY_SECONDS = 5.0  # between measurements, or longer, to keep them to 1% of a core


class Reporter:
    def __init__(
        self,
        metrics: Metrics,
        progress: Progress,
        measure_memory: Callable[[], int],
        callback: Callback | None,
        offline: Metrics | None = None,
    ) -> None:
        self._offline = offline
        self._metrics, self._progress, self._callback = metrics, progress, callback
        self._measure_memory, self._memory, self._memory_due = measure_memory, 0, 0.0
        self.peak_memory = 0
        self.counters: dict[str, int] = {}
        self.ended: Ended | None = None
        self.stop_asked = False
        """Whether the callback has returned False, or raised `callback_error`."""
        self.callback_error: BaseException | None = None

    def take(self, report: Scalars | Picture | Notice | Ended) -> None:
        if isinstance(report, Scalars) and report.offline:
            assert self._offline
            self._offline.scalars(report.step, report.values, unsettled=report.step)
            self._progress.note(report.values)
        elif isinstance(report, Scalars):
            if "Other/sps" in report.values:
                report.values["Other/RAM"] = self._memory_in_use() / 1e9
            self._call_back(self._metrics.scalars(*report[:3]))
            self._progress.note(report.values)
        elif isinstance(report, Picture):
            self._metrics.picture(*report)
        elif isinstance(report, Notice):
            log.info("%s", report.text)
            tell(report.text)
        else:
            self.ended = report
            self._call_back(self._metrics.settle())

    def show(self, counters: Mapping[str, Any]) -> None:
        """Takes the shared Values of the counters."""
        self.counters = {name: value.value for name, value in counters.items()}
        self._progress.show(self.counters, self._memory_in_use())

    def _call_back(self, lines: list[tuple[int, dict[str, float]]]) -> None:
        for step, values in lines:
            if self._callback and not self.stop_asked:
                try:
                    answer = self._callback(step, values)
                except BaseException as error:  # noqa: BLE001  (raised once it is saved)
                    answer, self.callback_error = False, error
                self.stop_asked = answer is False or answer is np.False_

    def _memory_in_use(self) -> int:
        if (now := time.monotonic()) >= self._memory_due:
            before, self._memory = time.process_time(), self._measure_memory()
            self._memory_due = now + max(_MEMORY_SECONDS, 100 * (time.process_time() - before))
            self.peak_memory = max(self.peak_memory, self._memory)
        return self._memory
