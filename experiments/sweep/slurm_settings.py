"""What a sweep asks of Slurm for each run."""

from dataclasses import dataclass
from typing import Any

from ...settings.values import setting


@dataclass(frozen=True)
class SlurmSettings:
    """Slurm, for each run."""

    slurm_partition: str | None = setting(None, "the partition; None is the cluster's default")
    slurm_time: int = setting(60, "minutes before the job checkpoints and requeues", least=1)
    slurm_cpus: int | None = setting(None, "CPUs; None is one an explorer, at least 2", least=1)
    slurm_gpus: int = setting(0, "GPUs", least=0)
    slurm_mem_gb: float | None = setting(
        None, "memory; None is 1.5 times the run's estimate", least=0.1
    )
    slurm_requeues: int = setting(100, "the most times that a job requeues itself", least=0)
    slurm_options: dict[str, Any] = setting({}, "more sbatch options, as '{account: lab}'")
    slurm_wait: bool = setting(False, "show progress until the jobs end, and list failures")
