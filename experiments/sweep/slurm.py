"""Submits a sweep's jobs to Slurm as an array, through submitit."""

import hashlib
import importlib.util
import math
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ...errors import RunError, UsageError
from ...mp import preflight
from ...mp.progress import say
from ...runtime import python_path
from ...store import atomic
from .jobs import Job
from .progress import SweepProgress
from .slurm_settings import SlurmSettings
from .slurm_task import NOTICE, Task, contents

POLL_SECONDS = 10.0
_MAX_ARRAY = 1000  # Slurm's default MaxArraySize allows no more
_NOTICE_SECONDS = 90
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
}


def check() -> None:
    if not importlib.util.find_spec("submitit"):
        raise UsageError(
            '--executor slurm needs the `slurm` extra. In the checkout, run: pip install ".[slurm]"'
        )
    for command in ("sbatch", "srun", "squeue"):
        if not shutil.which(command):
            raise UsageError(f"--executor slurm: there is no {command} here: use a login node")


def parameters(jobs: Sequence[Job], settings: SlurmSettings, at_once: int | None) -> dict[str, Any]:
    """Returns submitit's parameters. An array's jobs are alike, so they suit the largest run."""
    needed = max(job.memory for job in jobs) / 1e9
    if settings.slurm_mem_gb and settings.slurm_mem_gb < needed:
        raise UsageError(
            f"slurm_mem_gb is {settings.slurm_mem_gb:g}, and a run needs an estimated {needed:.1f}"
        )
    cpus = settings.slurm_cpus or max(
        max(2, job.config.num_explorers) + job.config.learner_threads - 1 for job in jobs
    )
    notice = min(_NOTICE_SECONDS, 15 * settings.slurm_time)
    return {
        "partition": settings.slurm_partition,
        "time": settings.slurm_time,
        "cpus_per_task": cpus,
        "gpus_per_node": settings.slurm_gpus or None,
        "mem": f"{math.ceil(1024 * (settings.slurm_mem_gb or 1.5 * needed))}M",
        "array_parallelism": at_once or _MAX_ARRAY,
        "wckey": None,
        "stderr_to_stdout": True,
        "srun_args": [f"--cpus-per-task={cpus}"],  # some versions of srun do not inherit it
        "setup": [f"export PYTHONPATH={shlex.quote(python_path())}"],
        "additional_parameters": settings.slurm_options
        | {"requeue": True, "signal": f"{NOTICE.name.removeprefix('SIG')}@{notice}"},
    }


def queued(jobs: Sequence[Job]) -> list[Job]:
    """Returns the jobs that Slurm is running or still means to run."""
    states = _states()
    return [job for job in jobs if states.get(_ticket(job), "COMPLETED") not in _ENDED]


def submit(jobs: Sequence[Job], settings: SlurmSettings, at_once: int | None) -> None:
    import submitit

    for first in range(0, len(jobs), _MAX_ARRAY):
        batch = jobs[first : first + _MAX_ARRAY]
        logs = Path(batch[0].config.logdir).expanduser().absolute() / "slurm"
        # Slurm reuses ids, so a job is known by its id and its name together.
        name = "dyna-" + hashlib.sha256(bytes(logs)).hexdigest()[:8]
        executor = submitit.SlurmExecutor(logs)
        executor.update_parameters(job_name=name, **parameters(jobs, settings, at_once))
        try:
            submitted = executor.submit_array([_task(job, settings) for job in batch])
        except submitit.core.utils.FailedJobError as error:
            reasons = [line for line in str(error).splitlines() if line.startswith("sbatch:")]
            raise UsageError(f"Slurm refused the jobs: {' '.join(reasons) or error}") from None
        for job, each in zip(batch, submitted, strict=True):
            atomic.write_text(_ticket_file(job), f"{each.job_id} {name}\n")
        array = submitted[0].job_id.partition("_")[0]
        say(f"Submitted {len(batch)} as Slurm job {array}. To stop them: scancel {array}")


def follow(
    jobs: Sequence[Job], progress: SweepProgress, unwanted: Callable[[Job], bool] = lambda _: False
) -> None:
    """Returns when Slurm is done with every job. Those that become `unwanted` are cancelled."""
    # A job that is being requeued can look ended for a moment, so it must be seen so twice.
    watched, suspects = list(jobs), list[Job]()
    while watched:
        active = queued(watched)
        if cancelled := [_ticket(job).split()[0] for job in active if unwanted(job)]:
            subprocess.run(["scancel", *cancelled], capture_output=True)  # or on the next pass
        for job in [job for job in suspects if job not in active]:
            watched.remove(job)
            if preflight.finished_result(job.config, job.folder):
                progress.finish(job)
            elif unwanted(job):
                progress.dropped += 1
            else:
                ended = f"Slurm job {_ticket(job).split()[0]} ended before the run did"
                progress.fail(job, job.last_error() or ended)
        suspects = [job for job in watched if job not in active]
        progress.show(watched)
        time.sleep(POLL_SECONDS if watched else 0)


def _task(job: Job, settings: SlurmSettings) -> Task:
    with atomic.writing(job.folder.path):
        job.folder.path.mkdir(parents=True, exist_ok=True)
        job.console_file.write_bytes(b"")  # an earlier job's error is not this one's
    launches = job.folder.launches_file.absolute()
    console = job.console_file.absolute()
    return Task(job.command(), console, launches, contents(launches), settings.slurm_requeues)


def _ticket_file(job: Job) -> Path:
    return job.folder.path / "slurm_job"


def _ticket(job: Job) -> str:
    """Returns the id and name of the Slurm job last submitted for a run."""
    return contents(_ticket_file(job)).decode().strip()


def _states() -> dict[str, str]:
    """Asks squeue, since sacct needs accounting, which some clusters lack."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--states=all", "-o", "%i %j %T"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RunError(f"cannot tell which jobs are queued: {' '.join(done.stderr.split())}")
    lines = (line.rpartition(" ") for line in done.stdout.splitlines())
    return {ticket: state for ticket, _, state in lines}
