"""Carries out a checked sweep, here or on Slurm. Each function returns the exit status."""

import shlex
import signal
from collections.abc import Sequence
from contextlib import ExitStack, closing

from ...errors import RunError
from ...mp.progress import say
from ...store import locking
from ...store.run_folder import RunFolder
from . import gpus, local, slurm, slurm_options
from .jobs import Job, write_manifests
from .progress import SweepProgress
from .slurm_settings import SlurmSettings


def here(jobs: Sequence[Job], parallel: int | None, *, dry_run: bool) -> int:
    left = [job for job in jobs if job.state != "finished"]
    cards = gpus.usable() if left else []
    at_once = min(len(left), parallel or local.width(jobs, *local.room(), len(cards)))
    where = f", on GPU {', '.join(cards)}" if cards else ""
    say(f"{_to_do(jobs, left)}, {at_once} at once{where}." if left else "Every run is finished.")
    if dry_run:
        return 0
    write_manifests(jobs)
    if not left:
        return 0
    with ExitStack() as stack:
        paths = {job.folder.path.parent for job in left}
        arms = {path: RunFolder(path, stack.enter_context(locking.pinned(path))) for path in paths}
        progress = stack.enter_context(closing(SweepProgress(len(left))))
        stopped_by = local.execute(
            left, at_once, cards, progress, lambda job: arms[job.folder.path.parent].moved
        )
        if progress.dropped and (arm := next((a for a in arms.values() if a.moved), None)):
            raise RunError(
                f"{arm.path} was moved to {arm.location}, so its runs have stopped. "
                "To resume, give the new --logdir."
            )
    if stopped_by:
        say(f"Stopped by {signal.Signals(stopped_by).name}. The same command resumes.")
        return 128 + stopped_by
    return 1 if progress.failures else 0


def on_slurm(
    jobs: Sequence[Job], settings: SlurmSettings, parallel: int | None, *, dry_run: bool
) -> int:
    asked = slurm_options.as_flags(slurm_options.for_jobs(jobs, settings))
    slurm.check()
    left = [job for job in jobs if job.state != "finished"]
    queued = {job.folder.path for job in slurm.queued(left)}
    absent = [job for job in left if job.folder.path not in queued]
    say(
        f"{_to_do(jobs, left)}: {len(queued)} already queued and {len(absent)} to submit, "
        f"each with {shlex.join(asked)}"
        if left
        else "Every run is finished."
    )
    for job in absent:
        if cause := job.last_error():
            say(f"  {job} failed last time: {cause}")
    if dry_run:
        return 0
    write_manifests(jobs)
    slurm.submit(absent, settings, parallel)
    if not (left and settings.slurm_wait):
        return 0
    say("Waiting. Ctrl-C leaves the jobs in the queue.")
    with closing(SweepProgress(len(left))) as progress:
        slurm.follow(left, progress)
    return 1 if progress.failures else 0


def _to_do(jobs: Sequence[Job], left: Sequence[Job]) -> str:
    return f"{len(left)} of {len(jobs)} runs to train"
