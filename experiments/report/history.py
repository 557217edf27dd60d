"""A finished run's evaluations, read a line at a time and thinned to what a figure can show."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from ...specs import Array
from ...store import metric_rows
from ...store.run_folder import RunFolder
from .. import statistics
from ..scoring import Metric
from .records import Record

Axis = Literal["steps", "time"]
_MOST_POINTS = 400
_GREEDY_TAGS = {"success": "Success/eval_", "return": "Performance/eval_"}
_SECONDS = "Other/wall_seconds"
_LEFT_OUT = "Other/levels_left_out"


class Trace(NamedTuple):
    """One learning curve of one run."""

    steps: Array
    seconds: Array
    scores: Array
    steps_to_threshold: float
    """Taken from every evaluation, before the curve was thinned."""

    def against(self, axis: Axis) -> tuple[Array, Array]:
        return self.steps if axis == "steps" else self.seconds, self.scores


class History(NamedTuple):
    traces: dict[str, Trace]
    """By tag. A curve that stops before the run did is not here."""
    flaws: list[str]


def tag(split: str, metric: Metric, budget: int) -> str:
    return (f"Planning/{metric}_" if budget else _GREEDY_TAGS[metric]) + split


def read(run: Record, tags: Iterable[str], threshold: float | None) -> History:
    points: dict[str, dict[int, float]] = {name: {} for name in (*tags, _SECONDS, _LEFT_OUT)}
    damaged, end = [], run.summary["real_steps"]
    for number, line in enumerate(metric_rows.lines(RunFolder(run.path).metrics_file), 1):
        line = line.strip()
        whole = line.startswith(b"{") and line.endswith(b"}") and b"\0" not in line
        if not line or (whole and b"/eval_" not in line and b"Planning/" not in line):
            continue  # parsing is most of a report's time, and most lines have no evaluation
        if not (row := metric_rows.parse(line)) or not isinstance(row.get("step"), int):
            damaged.append(number)
            continue
        if row["step"] > end:  # an extension that has not finished
            continue
        for name, own in points.items():
            if isinstance(value := row.get(name), int | float):
                own[row["step"]] = value

    clock = {0: 0.0} | (points.pop(_SECONDS) or {end: run.summary["wall_seconds"]})
    partial = sum(step < end for step in points.pop(_LEFT_OUT))  # a final score has its own mark
    traces, lacking = {}, []
    for name, own in points.items():
        steps, scores = _series(own)
        if not len(steps) or steps[-1] < end:
            lacking.append(int(steps.max(initial=0)))
            continue
        reached = statistics.first_reaching(
            steps, scores, np.inf if threshold is None else threshold
        )
        kept = np.linspace(0, len(steps) - 1, min(len(steps), _MOST_POINTS)).round().astype(int)
        seconds = np.interp(steps[kept], *_series(clock))
        traces[name] = Trace(steps[kept], seconds, scores[kept], reached)
    hung = [f"lacks levels whose reset hung at {partial:,} points of its curves"] * bool(partial)
    return History(traces, _flaws(lacking, damaged, end) + hung)


def _series(points: dict[int, float]) -> tuple[Array, Array]:
    steps, values = np.fromiter(points, float), np.fromiter(points.values(), float)
    order = steps.argsort()
    order = order[np.isfinite(values[order])]
    return steps[order], values[order]


def _flaws(lacking: list[int], damaged: list[int], end: int) -> list[str]:
    if lacking:
        cause = (
            f"has a metrics.jsonl that is cut short, at step {min(lacking):,} of {end:,}"
            if min(lacking)
            else "has no evaluations in metrics.jsonl"
        )
        return [f"{cause}, so curves and steps to a threshold lack it"]
    if damaged:
        more = f" and {len(damaged) - 1:,} more" if damaged[1:] else ""
        return [f"has damage in metrics.jsonl, on line {damaged[0]:,}{more}, which is skipped"]
    return []
