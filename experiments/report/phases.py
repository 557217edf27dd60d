"""How the arms of a game fared after each change of phase."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...specs import Array
from .. import markup, statistics
from ..markup import Table
from . import caveats
from .history import Trace
from .results import Result, by_game
from .wording import estimates

RECOVERED = 0.9
KEY = (
    "After a change of phase, regret is the mean gap to the best score that any run of the game "
    f"had in that phase. A run has recovered once it stays {RECOVERED:.0%} of the way from the "
    "worst such score to the best; those steps are the median over seeds, with how many did."
)


class Recovery(NamedTuple):
    result: Result
    phase: int
    """Counted from 1."""
    regrets: list[float]
    steps: list[float]
    """Infinite for a run that has not recovered by the end of the phase."""


def ends(result: Result) -> list[int]:
    """Returns the last step of each phase, if all of the arm's runs have the same."""
    each = {
        tuple(itertools.accumulate(phase["steps"] for phase in run.settings.get("phases") or ()))
        for run in result.runs
    }
    return list(each.pop()) if len(each) == 1 else []


def collect(results: Sequence[Result]) -> list[Recovery]:
    found = []
    for of_game in by_game(results):
        curves: dict[tuple[str, str], list[tuple[Result, int, list[tuple[Array, Array]]]]] = {}
        for result in (each for each in of_game if not each.budget):
            for phase, (first, last) in enumerate(itertools.pairwise(ends(result)), 2):
                if own := list(_within(result.traces, first, last)):
                    so_far = repr(result.runs[0].settings["phases"][:phase])
                    curves.setdefault((result.split, so_far), []).append((result, phase, own))
        for arms in curves.values():
            every = np.concatenate([scores for *_, own in arms for _, scores in own])
            if not np.ptp(every):  # all may have failed, or none
                continue
            goal = every.max() - (1 - RECOVERED) * np.ptp(every)
            for result, phase, own in arms:
                regrets = [regret(*curve, every.max()) for curve in own]
                found.append(Recovery(result, phase, regrets, [steps_to(*c, goal) for c in own]))
    return found


def _within(traces: Sequence[Trace], first: int, last: int) -> Iterator[tuple[Array, Array]]:
    for trace in traces:
        if (own := (trace.steps > first) & (trace.steps <= last)).any():
            yield trace.steps[own] - first, trace.scores[own]


def regret(steps: Array, scores: Array, best: float) -> float:
    """The first score also stands for the steps before it."""
    return float(best - np.trapezoid(np.r_[scores[0], scores], np.r_[0, steps]) / steps[-1])


def steps_to(steps: Array, scores: Array, goal: float) -> float:
    stays = np.minimum.accumulate(scores[::-1])[::-1] >= goal
    return float(steps[stays][0]) if stays.any() else math.inf


def summaries(found: Sequence[Recovery]) -> Iterator[Table]:
    for game, own in itertools.groupby(found, lambda each: each.result.group.game):
        arms = list(own)
        regrets = estimates([statistics.mean(each.regrets) for each in arms])
        rows = [
            [
                *(each.result.split, caveats.marked(each.result.group.name, [each.result])),
                *(str(each.phase), regret, _steps(each.steps)),
            ]
            for each, regret in zip(arms, regrets, strict=True)
        ]
        title = f"{game}: {arms[0].result.metric} after each change"
        notes = caveats.notes([each.result for each in arms])
        yield Table(title, ["Split", "Arm", "Phase", "Regret", "Steps to recover"], rows, 2, notes)


def files(found: Sequence[Recovery]) -> dict[str, str]:
    return {"phases.csv": markup.comma_separated([*map(_numbers, found)])} if found else {}


def _numbers(each: Recovery) -> dict[str, Any]:
    result, regret = each.result, statistics.mean(each.regrets)
    return {
        **{"game_name": result.group.game, "arm": result.group.name, "split": result.split},
        **{"phase": each.phase, "metric": result.metric, "seeds": len(each.regrets)},
        **caveats.counts([result]),
        **dict(zip(("regret", "regret_low", "regret_high"), regret, strict=True)),
        "steps_to_recover": float(np.median(each.steps)),
        "seeds_recovering": int(np.isfinite(each.steps).sum()),
    }


def _steps(steps: Sequence[float]) -> str:
    median = float(np.median(steps))
    said = f"{median:,.0f}" if math.isfinite(median) else "not reached"
    return f"{said} ({np.isfinite(steps).sum()}/{len(steps)})"
