"""What a report shows: one result for each arm, policy and split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import UsageError, suggestion
from .. import statistics
from .groups import Group
from .records import Metric, Record

_USUAL_THRESHOLD = {"success": 0.9}


@dataclass(frozen=True)
class Result:
    group: Group
    budget: int
    """Expansions a decision, or 0 for the greedy policy."""
    split: str
    metric: Metric
    threshold: float | None
    runs: list[Record]

    @property
    def policy(self) -> str:
        return f"planning {self.budget}" if self.budget else "greedy"

    @property
    def finals(self) -> list[float]:
        return [run.budgets[self.budget][self.split][self.metric] for run in self.runs]

    @cached_property
    def mean(self) -> statistics.Estimate:
        return statistics.mean(self.finals)

    @cached_property
    def interquartile_mean(self) -> statistics.Estimate:
        return statistics.interquartile_mean(self.finals)

    @cached_property
    def steps_to_threshold(self) -> tuple[float, int]:
        """The median over all seeds, infinite unless most get there, and how many do."""
        if self.threshold is None:
            return np.nan, 0
        curves = (run.curve(self.split, self.metric, self.budget, "steps") for run in self.runs)
        steps = [statistics.first_reaching(*curve, self.threshold) for curve in curves]
        return float(np.median(steps)), int(np.isfinite(steps).sum())

    def cost(self, name: str) -> float:
        return float(np.mean([run.summary[name] for run in self.runs]))


def compute(
    groups: Sequence[Group],
    metric: Metric | None,
    threshold: float | None,
    splits: Sequence[str] | None,
) -> list[Result]:
    """Returns results by game, then policy, arm and split. `splits` selects and orders them."""
    known = _splits([run for group in groups for run in group.finished])
    for split in splits or ():
        if split not in known:
            hint = suggestion(split, known)
            raise UsageError(f"no run has a split {split!r}: there are {', '.join(known)}.{hint}")
    results: list[Result] = []
    for game in dict.fromkeys(group.game for group in groups):
        own = [group for group in groups if group.game == game]
        results += _of_game(own, metric, threshold, list(dict.fromkeys(splits or known)))
    return results


def warnings(results: Sequence[Result]) -> Iterator[str]:
    """Names the finished seeds that a curve lacks."""
    bare: dict[str, None] = {}
    for result in results:
        for run in result.runs:
            if not len(run.curve(result.split, result.metric, result.budget, "steps")[0]):
                where = f"{result.group.name}: seed {run.seed}"
                bare[f"{where} has no evaluations in metrics.jsonl, so curves lack it"] = None
    yield from bare


def _of_game(
    groups: Sequence[Group], metric: Metric | None, threshold: float | None, splits: Sequence[str]
) -> Iterator[Result]:
    runs = [run for group in groups for run in group.finished]
    judged = all(s.get("success") is not None for run in runs for s in run.budgets[0].values())
    if metric == "success" and not judged:
        raise UsageError(f"{groups[0].game} has no notion of success: use --metric return")
    metric = metric or ("success" if judged else "return")
    threshold = _USUAL_THRESHOLD.get(metric) if threshold is None else threshold
    for budget in sorted({budget for run in runs for budget in run.budgets}):
        for group in groups:
            finished = group.finished
            for split in splits:
                if own := [run for run in finished if split in run.budgets.get(budget, {})]:
                    yield Result(group, budget, split, metric, threshold, own)


def _splits(runs: Sequence[Record]) -> list[str]:
    names = dict.fromkeys(split for run in runs for split in run.budgets[0])
    return sorted(names, key=lambda split: split != "train")
