"""A trial's learning curves on validation levels: its score, and whether it has fallen behind."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ...errors import RunError
from ...store.metric_rows import whole_rows
from ..scoring import Scoring
from ..sweep.jobs import Job
from .trials import Curves

POINTS = 10
LEAST_RIVALS = 3
_LEAST_SHARE = 1 / 3
_TAGS = {"success": "Success/validation", "return": "Performance/validation"}


def read(job: Job, scoring: Scoring) -> list[float]:
    """Returns a run's normalised validation score at each tenth of it that has been evaluated."""
    assert scoring.metric
    finished = (job.folder.summary() or {}).get("status") == "finished"
    shares, scores, episodes = [], [], 0
    for row in whole_rows(job.folder.metrics_file):
        episodes = row.get("Other/episodes", episodes)
        if _TAGS["return"] in row:
            if (score := row.get(_TAGS[scoring.metric])) is None:
                raise RunError(f"{job.config.game} has no notion of success: score it by `return`")
            normalised = scoring.normalise(score, scoring.metric)
            shares.append(job.config.progress(row["step"], episodes))
            scores.append(score if normalised is None else normalised)
    if not shares:
        return []
    tenths = np.arange(1, POINTS + 1) / POINTS
    # The last point waits for the summary, so that a whole curve means a finished run.
    tenths = tenths[(tenths <= shares[-1]) & (finished | (tenths < 1))]
    return [float(score) for score in np.interp(tenths, shares, scores)]


def levels_left_out(job: Job) -> int:
    """Returns the most validation levels that any evaluation lacks, because their reset hung."""
    rows = whole_rows(job.folder.metrics_file)
    return max((int(row.get("Other/validation_levels_left_out", 0)) for row in rows), default=0)


def share_done(curves: Curves) -> float:
    return fmean(len(run) for runs in curves.values() for run in runs) / POINTS


def score(curves: Curves, objective: str) -> float:
    """Returns the mean, over the runs that have any points, of the latest point or of all."""
    begun = [run for runs in curves.values() for run in runs if run]
    return fmean(run[-1] if objective == "final" else fmean(run) for run in begun)


def shortfall(curves: Curves, rivals: Sequence[Curves]) -> float | None:
    """The median stopping rule: returns how far behind a trial is, if it should be pruned.

    Each complete rival is cut to the very runs and steps that this trial has reached, so the
    order in which runs happen to go does not matter. Both the latest score and the mean so far
    must be behind, which spares a slow starter that has caught up, and one bad evaluation.
    """
    if len(rivals) < LEAST_RIVALS or share_done(curves) < _LEAST_SHARE:
        return None
    cut = [
        {g: [run[: len(own)] for run, own in zip(rival[g], curves[g], strict=True)] for g in curves}
        for rival in rivals
    ]
    gaps = [
        score(curves, objective) - float(np.median([score(rival, objective) for rival in cut]))
        for objective in ("final", "mean")
    ]
    return gaps[0] if max(gaps) < -1e-9 else None
