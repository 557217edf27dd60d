"""Runs the trials in rounds. Each round is one sweep, with the next trials of every arm."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ...errors import RunError, UsageError
from ..sweep import jobs
from ..sweep.jobs import Job
from . import curves, sampler
from .progress import TuneProgress
from .searches import Search
from .trials import State, Trial, TrialStore
from .tune_file import Rules

LOOK_SECONDS = 2.0
Execute = Callable[[Sequence[Job], Callable[[Job], bool]], int | None]
"""Trains jobs, stopping any that become unwanted. Returns the signal that stopped it, if any."""


def run(
    searches: Sequence[Search],
    rules: Rules,
    store: TrialStore,
    trials_a_round: int,
    execute: Execute,
    progress: TuneProgress,
) -> int | None:
    """Returns when every arm has had its trials, or with the signal that stopped them."""
    while True:
        for search in searches:
            trials = store.of(search)
            while len(trials) < rules.trials and len(_running(trials)) < trials_a_round:
                trials.append(Trial(len(trials) + 1, sampler.suggest(search.ranges, trials)))
        store.save()
        watches = [
            _Watch(search, trial, rules, store, progress)
            for search in searches
            for trial in _running(store.of(search))
        ]
        if not watches:
            return None
        if stopped_by := _train(watches, execute, progress):
            return stopped_by


def _running(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.state == "running"]


def _train(watches: Sequence["_Watch"], execute: Execute, progress: TuneProgress) -> int | None:
    owners = {job.folder.path: watch for watch in watches for job in watch.jobs}
    every = [job for watch in watches for job in watch.jobs]
    left = [job for job in every if job.state != "finished"]
    progress.finished += len(every) - len(left)
    stopped_by = execute(left, lambda job: owners[job.folder.path].unwanted(job)) if left else None
    for watch in watches:
        watch.look(may_prune=False, may_fail=not stopped_by)
    if not stopped_by and (stuck := [w for w in watches if w.trial.state == "running"]):
        raise RunError(
            f"{stuck[0].search}, trial {stuck[0].trial.number} was cut off through no fault of its "
            "settings, so it has not been judged. The same command resumes it."
        )
    return stopped_by


class _Watch:
    """Follows one trial's runs, and records the trial as soon as its fate is known."""

    def __init__(
        self, search: Search, trial: Trial, rules: Rules, store: TrialStore, progress: TuneProgress
    ) -> None:
        self.search, self.trial = search, trial
        self._rules, self._store, self._progress = rules, store, progress
        self._looked_at = time.monotonic()
        self._seen: set[Path] = set()
        self._curves: dict[Path, list[float]] = {}
        self.jobs: list[Job] = []
        try:
            arms = search.arms_for(trial.number, trial.params)
        except UsageError as error:
            progress.dropped += search.runs
            trial.cause = str(error)
            self._end("failed", None)
        else:
            self.jobs = jobs.plan(arms, search.seeds, here=search.here, thorough=False)

    def unwanted(self, job: Job) -> bool:
        """Looks afresh before a run starts, and now and then while it goes."""
        if job.folder.path not in self._seen or time.monotonic() - self._looked_at >= LOOK_SECONDS:
            self._seen.add(job.folder.path)
            self.look(may_prune=self._rules.prune, may_fail=True)
        return self.trial.state in ("pruned", "failed")

    def look(self, *, may_prune: bool, may_fail: bool) -> None:
        trial, self._looked_at = self.trial, time.monotonic()
        if trial.state != "running":
            return
        trial.curves = {game: [] for game in self.search.games}
        for job in self.jobs:  # which come in the order of their seeds
            if len(self._curves.get(path := job.folder.path, ())) < curves.POINTS:
                self._curves[path] = curves.read(job, self.search.scorings[job.arm.game_name])
            trial.curves[job.arm.game_name].append(self._curves[path])
        rivals = [each.curves for each in self._store.of(self.search) if each.state == "complete"]
        if curves.share_done(trial.curves) == 1:
            self._end("complete", curves.score(trial.curves, self._rules.objective))
        elif may_fail and (cause := self._own_failure()):
            trial.cause = cause
            self._end("failed", None)
        elif may_prune and (behind := curves.shortfall(trial.curves, rivals)):
            self._end("pruned", behind)

    def _own_failure(self) -> str | None:
        """Returns a run's own error. One that was killed, or found its folder in use, has none."""
        for job, cause in self._progress.failures:
            ours = job.folder.path in self._curves
            if ours and cause == job.last_error() and " is in use by " not in cause:
                return cause
        return None

    def _end(self, state: State, score: float | None) -> None:
        trial = self.trial
        trial.state, trial.score = state, score
        trial.levels_left_out = sum(map(curves.levels_left_out, self.jobs))
        self._store.save()
        share = curves.share_done(trial.curves) if trial.curves else 0
        self._progress.end_trial(self.search, trial, self._store.of(self.search), share)
