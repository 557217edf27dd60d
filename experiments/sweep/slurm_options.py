"""What to ask of sbatch: each run's resources, and the user's own options."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import UsageError
from .jobs import Job
from .slurm_settings import SlurmSettings

Options = dict[str, str | None]
"""By sbatch's long name. None is for an option that takes no value."""

_RESERVED = {
    **dict.fromkeys(("array", "wrap"), "the sweep makes the array, and --parallel limits it"),
    **dict.fromkeys(("output", "error"), "the logs go in LOGDIR/slurm"),
    **dict.fromkeys(("signal", "requeue", "no-requeue"), "see --slurm_requeues"),
    "chdir": "runs start in the folder that you are in",
    "clusters": "set SLURM_CLUSTERS, so that squeue looks there too",
    "time": "give --slurm_time, in minutes",
    "wait": "give --slurm_wait",
}
# sbatch refuses these beside the option that the sweep would set.
_IN_PLACE_OF = {"mem-per-cpu": "mem", "mem-per-gpu": "mem", "cpus-per-gpu": "cpus-per-task"}


def for_jobs(jobs: Sequence[Job], settings: SlurmSettings) -> Options:
    """An array's jobs are alike, so they suit the largest run. Raises `UsageError`."""
    needed = max(job.memory for job in jobs) / 1e9
    if settings.slurm_mem_gb and settings.slurm_mem_gb < needed:
        raise UsageError(
            f"slurm_mem_gb is {settings.slurm_mem_gb:g}, and a run needs an estimated {needed:.1f}"
        )
    cpus = settings.slurm_cpus or max(
        max(2, job.config.num_explorers) + job.config.learner_threads - 1 for job in jobs
    )
    options = {
        "partition": settings.slurm_partition,
        "time": settings.slurm_time,
        "nodes": 1,
        "cpus-per-task": cpus,
        "gpus-per-node": settings.slurm_gpus or None,
        "mem": f"{math.ceil(1024 * (settings.slurm_mem_gb or 1.5 * needed))}M",
    }
    own = _checked(settings.slurm_options)
    options |= {ours: None for name, ours in _IN_PLACE_OF.items() if _is_set(own.get(name))} | own
    return {n: None if v is True else _text(v) for n, v in options.items() if _is_set(v)}


def as_flags(options: Mapping[str, str | None]) -> list[str]:
    return [f"--{name}" + ("" if text is None else f"={text}") for name, text in options.items()]


def _checked(given: Mapping[str, Any]) -> dict[str, Any]:
    options = {}
    for key, value in given.items():
        name = key.removeprefix("--").replace("_", "-")
        if not re.fullmatch(r"[a-z][a-z0-9-]+", name):
            raise UsageError(f"slurm_options: {key!r} is not the long name of an sbatch option")
        if name in _RESERVED:
            raise UsageError(f"slurm_options: {key} cannot be set: {_RESERVED[name]}")
        if name in options:
            raise UsageError(f"slurm_options: {name} is given twice")
        if isinstance(value, dict) or not _text(value).isprintable():
            raise UsageError(f"slurm_options: {key} must be one line of text, not {value!r}")
        options[name] = value
    return options


def _is_set(value: Any) -> bool:
    return value is not None and value is not False  # 0 is a value


def _text(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
