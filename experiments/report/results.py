"""What a report shows: one result for each game, arm, policy and split."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import UsageError, suggestion
from .. import statistics
from ..scoring import Metric, headline_first
from . import history
from .groups import Group
from .history import Trace
from .records import Record

_USUAL_THRESHOLD = {"success": 0.9}
_UNKNOWN = statistics.Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Result:
    group: Group
    budget: int
    """Expansions a decision, or 0 for the greedy policy."""
    split: str
    metric: Metric
    threshold: float | None
    runs: list[Record]
    """Empty if none of the arm's runs has finished."""
    traces: list[Trace]
    """The learning curves of those runs that have a whole one."""

    @property
    def policy(self) -> str:
        return f"planning {self.budget}" if self.budget else "greedy"

    @property
    def bounds(self) -> tuple[float, float]:
        return (0, 1) if self.metric == "success" else (-np.inf, np.inf)

    @property
    def scores(self) -> list[dict[str, Any]]:
        return [run.budgets[self.budget][self.split] for run in self.runs]

    @property
    def finals(self) -> list[float]:
        return [score[self.metric] for score in self.scores]

    @property
    def seen(self) -> float | None:
        """The mean share of first observations that training saw, if every run knows its own."""
        shares = [run.budgets[0][self.split].get("seen") for run in self.runs]
        return float(np.mean(shares)) if shares and None not in shares else None

    @property
    def left_out(self) -> list[int]:
        """The seeds that should have a score here, and do not."""
        return sorted(self.group.expected - {run.seed for run in self.runs})

    @property
    def levels_left_out(self) -> int:
        return sum(run.levels_left_out(self.budget, self.split) for run in self.runs)

    @property
    def whole(self) -> bool:
        return not (self.left_out or self.levels_left_out)

    @cached_property
    def mean(self) -> statistics.Estimate:
        return statistics.mean(self.finals).within(*self.bounds) if self.runs else _UNKNOWN

    @cached_property
    def interquartile_mean(self) -> statistics.Estimate:
        if not self.runs:
            return _UNKNOWN
        return statistics.interquartile_mean([self.finals]).within(*self.bounds)

    @cached_property
    def steps_to_threshold(self) -> tuple[float, int]:
        """The median over the traces, infinite unless most get there, and how many do."""
        if self.threshold is None or not self.traces:
            return np.nan, 0
        steps = [trace.steps_to_threshold for trace in self.traces]
        return float(np.median(steps)), int(np.isfinite(steps).sum())

    def cost(self, name: str) -> float:
        return float(np.mean([run.cost(name) for run in self.runs])) if self.runs else np.nan


def compute(
    groups: Sequence[Group],
    metric: Metric | None,
    threshold: float | None,
    splits: Sequence[str] | None,
) -> tuple[list[Result], list[str]]:
    """Returns results by game, then policy, arm and split, and warnings.

    `splits` selects and orders them.
    """
    known = _splits([run for group in groups for run in group.finished])
    for split in splits or ():
        if split not in known:
            hint = suggestion(split, known)
            raise UsageError(f"no run has a split {split!r}: there are {', '.join(known)}.{hint}")
    shown = list(dict.fromkeys(splits or known))
    games = [list(own) for _, own in itertools.groupby(groups, lambda group: group.game)]
    results: list[Result] = []
    warnings: list[str] = []
    for own, chosen in zip(games, [_metric(own, metric) for own in games], strict=True):
        goal = _USUAL_THRESHOLD.get(chosen) if threshold is None else threshold
        scored = _splits([run for group in own for run in group.finished])
        here = [s for s in shown if s in scored] if scored else [own[0].scoring.split or shown[0]]
        found = [each for group in own for each in _of_arm(group, chosen, goal, here, warnings)]
        results += sorted(found, key=lambda result: result.budget)
    return results, warnings


def by_game(results: Sequence[Result]) -> list[list[Result]]:
    return [list(own) for _, own in itertools.groupby(results, lambda each: each.group.game)]


def _metric(groups: Sequence[Group], asked: Metric | None) -> Metric:
    scores = [s for group in groups for run in group.finished for s in run.budgets[0].values()]
    judged = all(score.get("success") is not None for score in scores)
    metric = asked or groups[0].scoring.metric_for(judged and bool(scores))
    if metric == "success" and not judged:
        cure = "use --metric return" if asked else "score it by `return` in the sweep file"
        raise UsageError(f"{groups[0].game} has no notion of success: {cure}")
    return metric


def _of_arm(
    group: Group,
    metric: Metric,
    threshold: float | None,
    splits: Sequence[str],
    warnings: list[str],
) -> Iterator[Result]:
    """Reads each run's metrics once, and adds what is wrong with them to `warnings`."""
    finished, traces = group.finished, {}
    for run in finished:
        scored = ((b, s) for b, scores in run.budgets.items() for s in splits if s in scores)
        read = history.read(run, [history.tag(s, metric, b) for b, s in scored], threshold)
        traces[run.seed] = read.traces
        warnings += [f"{group.label}: seed {run.seed} {flaw}" for flaw in read.flaws]
    for budget in sorted({0, *(budget for run in finished for budget in run.budgets)}):
        for split in splits:
            own = [run for run in finished if split in run.budgets.get(budget, {})]
            if own or not finished:
                tag = history.tag(split, metric, budget)
                whole = [traces[run.seed][tag] for run in own if tag in traces[run.seed]]
                yield Result(group, budget, split, metric, threshold, own, whole)


def _splits(runs: Sequence[Record]) -> list[str]:
    names = dict.fromkeys(split for run in runs for split in run.budgets[0])
    return headline_first(names)
