"""What one Slurm job does: trains a run, and requeues itself when Slurm gives notice."""

import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

NOTICE = signal.SIGUSR2
_OVERWRITE = "--overwrite=1"


@dataclass(frozen=True)
class Task:
    command: list[str]
    console_file: Path
    launches_file: Path
    launches: bytes
    """What `launches_file` held when the job was submitted."""
    max_requeues: int

    def __call__(self) -> None:
        # These replace submitit's handlers, which would requeue before the run had saved.
        received: set[int] = set()
        for number in (NOTICE, signal.SIGTERM):
            signal.signal(number, lambda number, _: received.add(number))
        status = self._train(received)
        if status == 0:
            return
        # After SIGTERM alone, Slurm requeues a job that was pre-empted and not one cancelled.
        if NOTICE in received and status not in (1, 2):
            if int(os.environ.get("SLURM_RESTART_COUNT", 0)) < self.max_requeues:
                subprocess.run(["scontrol", "requeue", _own_id()], check=True)
                return
            with self.console_file.open("a") as console:
                console.write(f"error: still unfinished after {self.max_requeues} requeues\n")
        raise RuntimeError(f"the run exited with status {status}: see {self.console_file}")

    def _train(self, received: set[int]) -> int:
        command = self.command
        if contents(self.launches_file) != self.launches:  # a requeue must not start again
            command = [word for word in command if word != _OVERWRITE]
        with self.console_file.open("ab") as console:
            run = subprocess.Popen(command, stdout=console, stderr=subprocess.STDOUT)
        while True:
            try:
                return run.wait(timeout=0.5)
            except subprocess.TimeoutExpired:
                if received:
                    run.terminate()


def _own_id() -> str:
    """One task's SLURM_JOB_ID is that of its whole array."""
    if task := os.environ.get("SLURM_ARRAY_TASK_ID"):
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task}"
    return os.environ["SLURM_JOB_ID"]


def contents(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
