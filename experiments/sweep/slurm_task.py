"""What one Slurm job does: trains a run, and requeues itself when Slurm gives notice.

Its argument is a JSON file with a task for each index of the array.
"""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from ...errors import RunError
from .slurm_commands import call

NOTICE = signal.SIGUSR2
_OVERWRITE = "--overwrite=1"
_RETRY_SECONDS = 2.0


@dataclass(frozen=True)
class Task:
    command: list[str]
    console_file: str
    launches_file: str
    launches: str
    """What `launches_file` held when the job was submitted."""
    max_requeues: int

    def carry_out(self, job_id: str) -> int:
        """Returns the job's exit status."""
        received: set[int] = set()
        for number in (NOTICE, signal.SIGTERM):
            signal.signal(number, lambda number, _: received.add(number))
        status = self._train(received)
        if received and status not in (0, 1, 2):
            if int(os.environ.get("SLURM_RESTART_COUNT", 0)) < self.max_requeues:
                requeue_if_running(job_id)
            else:
                with open(self.console_file, "a") as console:
                    console.write(f"error: still unfinished after {self.max_requeues} requeues\n")
        print(f"The run exited with status {status}: see {self.console_file}")
        return int(status != 0)

    def _train(self, received: set[int]) -> int:
        command = self.command
        if contents(Path(self.launches_file)) != self.launches:  # a requeue must not start again
            command = [word for word in command if word != _OVERWRITE]
        with open(self.console_file, "ab") as console:
            run = subprocess.Popen(command, stdout=console, stderr=subprocess.STDOUT)
        while True:
            try:
                return run.wait(timeout=0.5)
            except subprocess.TimeoutExpired:
                if received:
                    run.terminate()


def requeue_if_running(job_id: str) -> None:
    """A job that still counts as running was only warned, of its time limit or of pre-emption.

    One that was cancelled, or that Slurm has requeued itself, gets the same SIGTERM but has
    another state by then. This tries until Slurm answers, or ends the job.
    """
    while True:
        try:
            state = call("squeue", f"--jobs={job_id}", "--states=all", "--noheader", "--format=%T")
            if "RUNNING" in state.split():
                call("scontrol", "requeue", job_id)
            return
        except RunError as error:
            print(error, flush=True)
            time.sleep(_RETRY_SECONDS)


def contents(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""


if __name__ == "__main__":
    index = int(os.environ["SLURM_ARRAY_TASK_ID"])
    task = Task(**json.loads(Path(sys.argv[1]).read_bytes())[index])
    # Not SLURM_JOB_ID, which for one task is that of its whole array.
    sys.exit(task.carry_out(f"{os.environ['SLURM_ARRAY_JOB_ID']}_{index}"))
