"""Calls Slurm's commands. No shell reads their arguments, and no inherited setting skews them."""

import os
import subprocess

from ...errors import RunError

# SBATCH_* variables stay: they are the user's defaults, and flags on the command line beat them.
_DROPPED = ("SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_", "SBATCH_WAIT", "SBATCH_CLUSTERS")
_KEPT = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")  # how to reach the cluster


def call(*command: str) -> str:
    """Returns what the command printed, or raises `RunError` with its complaint."""
    done = subprocess.run(
        command,
        env=_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = " ".join(done.stderr.split())
        raise RunError(said or f"{command[0]} exited with status {done.returncode}")
    return done.stdout


def _environment() -> dict[str, str]:
    """Inside a job, the environment describes that job's resources, and not those of a new one."""
    dropped = (*_DROPPED, "CUDA_VISIBLE_DEVICES") if "SLURM_JOB_ID" in os.environ else _DROPPED
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_KEPT) or not name.startswith(dropped)
    }
