"""One launch of `tune`, from its checks to its files."""

import dataclasses
import math
import shlex
import signal
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from ...errors import RunError
from ...mp.progress import say, warn
from ...settings.schema import Schema
from ...store.run_folder import RunFolder
from .. import seed_lists
from ..sweep import gpus, local, slurm, slurm_options
from ..sweep.command import SweepSettings
from ..sweep.jobs import Job
from ..sweep.slurm_settings import SlurmSettings
from . import figure, outputs, rounds, searches
from .progress import TuneProgress
from .searches import Search
from .trials import TrialStore, ranked
from .tune_file import TuneFile

_LEAST_ROUNDS = 4  # a trial learns, and is pruned, only from those of earlier rounds


def carry_out(
    file: TuneFile,
    schema: Schema,
    source: Path,
    folder: Path,
    executor: SweepSettings,
    cluster: SlurmSettings,
) -> int:
    """Returns the exit status."""
    rules, here = file.rules, executor.executor == "local"
    planned = searches.plan(file, schema, folder, here=here)
    sample = [job for search in planned for job in search.sample_jobs()]
    stored = TrialStore(folder, planned, rules.objective)  # read again once the folder is locked
    if (begun := max(len(stored.of(search)) for search in planned)) > rules.trials:
        say(f"{begun} trials have begun already, and all of them count.")
        rules = dataclasses.replace(rules, trials=begun)
    if not here:
        slurm_options.for_jobs(sample, cluster)
        slurm.check()
    cards = gpus.usable() if here else []
    at_once = executor.parallel or (
        local.width(sample, *local.room(), len(cards)) if here else None
    )
    most = rules.trials if executor.parallel else math.ceil(rules.trials / _LEAST_ROUNDS)
    trials_a_round = min(most, math.ceil(at_once / len(sample)) if at_once else most)
    say(_listing(planned, file))
    say(
        f"{rules.trials} trials an arm, {trials_a_round} at a time: at most "
        f"{rules.trials * len(sample):,} runs, in {folder}."
    )
    if executor.dry_run:
        return 0

    def execute(jobs: Sequence[Job], unwanted: Callable[[Job], bool]) -> int | None:
        def needless(job: Job) -> bool:  # runs are found by name, which may be another's by now
            return locked.moved or unwanted(job)

        stopped_by = None
        if here:
            stopped_by = local.execute(jobs, at_once or 1, cards, progress, needless)
        else:
            queued = slurm.queued(jobs)
            slurm.submit([job for job in jobs if job not in queued], cluster, at_once)
            slurm.follow(jobs, progress, needless)
        if locked.moved:
            raise RunError(
                f"{folder} was moved to {locked.location}. To resume, give its new --logdir."
            )
        return stopped_by

    with RunFolder(folder).lock("choose another --logdir") as locked:
        store = TrialStore(folder, planned, rules.objective, pinned=locked.root)
        for warning in store.warnings:
            warn(warning)
        if failed := sum(map(store.reopen_failed, planned)):
            say(f"Trying {failed} failed trial{'s' * (failed > 1)} again.")
        left = sum(
            search.runs * (rules.trials - sum(t.state != "running" for t in store.of(search)))
            for search in planned
        )
        stopped_by = None
        try:
            if left:
                with closing(progress := TuneProgress(left)):
                    stopped_by = rounds.run(
                        planned, rules, store, trials_a_round, execute, progress
                    )
        finally:
            ended = [(search, store.of(search)) for search in planned]
            if any(trials for _, trials in ended):
                outputs.write_table(ended, rules.objective, locked.root / "trials.csv")
        if stopped_by:
            say(f"Stopped by {signal.Signals(stopped_by).name}. The same command resumes.")
            return 128 + stopped_by
        _conclude(ended, file, source, locked)
    return 0


def _conclude(ended: outputs.Ended, file: TuneFile, source: Path, locked: RunFolder) -> None:
    folder = locked.path
    for search, trials in ended:
        if (best := ranked(trials)[0]).state != "complete":
            raise RunError(
                f"every trial of {search} failed, the first with: {best.cause}. "
                "Once that is mended, the same command tries them again."
            )
        if len(trials) > 1 and all(trial.score == best.score for trial in trials):
            warn(f"every trial of {search} scored the same, so its best settings mean nothing")
        if partial := ", ".join(str(trial.number) for trial in trials if trial.levels_left_out):
            warn(f"these trials of {search} were scored without levels whose reset hung: {partial}")
    outputs.write_best(ended, file, source, locked.root)
    for warning in figure.write(ended, file.rules.objective, locked.root / "importance"):
        warn(warning)
    say("\n" + outputs.overview(ended))
    if untuned := [name for name in file.sweep.arms if file.arms and name not in file.arms]:
        say(f"Not tuned, and left as they were: {', '.join(untuned)}.")
    say(f"In {folder}: best.yaml, a config file for each arm in best/, trials.csv and importance.")
    say(f"To train with them: dyna-dqn sweep {shlex.quote(str(folder / 'best.yaml'))}")


def _listing(planned: Sequence[Search], file: TuneFile) -> str:
    lines = []
    for search in planned:
        games = ", ".join(f"{game} ({each.metric})" for game, each in search.scorings.items())
        lines.append(f"{search}: seeds {seed_lists.spell(search.seeds)} of {games}")
        lines += [f"  {name}: {values}" for name, values in search.ranges.items()]
        for name in [name for name in file.search if name not in search.ranges]:
            why = "sets" if name in file.sweep.arms.get(search.name, {}) else "would ignore"
            lines.append(f"  {name}: not searched, since this arm {why} it")
    return "\n".join(lines)
