"""Runs a sweep's jobs on this machine, several at once."""

import math
import os
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ... import runtime
from ...mp.supervision import memory
from ...mp.supervision.signals import StopSignals
from ...runtime import python_path
from .jobs import Job
from .progress import SweepProgress

_TICK_SECONDS = 0.1


def room() -> tuple[int, float]:
    """Returns the cores and the bytes that a sweep may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # no container, or one with no quota
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores or 1, math.ceil(quota / period))
    return cores or 1, min(memory.limit(), psutil.virtual_memory().available)


def cores_for(job: Job) -> int:
    """Explorers mostly wait for the learner, so two of them and the learner share a core."""
    return max(1, math.ceil(job.config.num_explorers / 2)) + job.config.learner_threads - 1


def width(jobs: Sequence[Job], cores: int, available: float, gpus: int) -> int:
    """Returns how many jobs fit at once, even if they are the largest. Each has a GPU to itself."""
    if any(job.config.listen for job in jobs):
        return 1  # they would contend for the port
    by_cores = cores // max(map(cores_for, jobs))
    by_memory = int(available // max(job.memory for job in jobs))
    return max(1, min(by_cores, by_memory, gpus or by_cores))


class _Running:
    def __init__(self, job: Job, gpu: str | None) -> None:
        self.job, self.gpu = job, gpu
        own = {"PYTHONPATH": python_path()} | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
        job.folder.path.mkdir(parents=True, exist_ok=True)
        with job.console_file.open("ab") as console:
            self._since = console.tell()
            self.process = subprocess.Popen(
                job.command(),
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=subprocess.STDOUT,
                env=os.environ | own,
                preexec_fn=runtime.die_with_parent,
            )

    def cause(self) -> str:
        status = self.process.returncode
        if status < 0:
            return f"killed by {signal.Signals(-status).name}"
        if status - 128 in signal.valid_signals():
            return f"stopped by {signal.Signals(status - 128).name}"
        return self.job.last_error(self._since) or f"exited with status {status}"


def execute(
    jobs: Sequence[Job],
    at_once: int,
    gpus: Sequence[str],
    progress: SweepProgress,
    unwanted: Callable[[Job], bool] = lambda _: False,
) -> int | None:
    """Returns the signal that stopped the sweep, if one did, once every run has saved.

    A job gets the least busy GPU. One that becomes `unwanted` is stopped, or never started.
    """
    waiting, running = deque(jobs), list[_Running]()

    def kill_all() -> None:
        for each in running:
            each.process.kill()  # its watchdog, or this command's, ends what it started

    with StopSignals(kill_all) as signals:
        while running or (waiting and not signals.received):
            while waiting and len(running) < at_once and not signals.received:
                if unwanted(job := waiting.popleft()):
                    progress.dropped += 1
                    continue
                busy = [each.gpu for each in running]
                try:
                    running.append(_Running(job, min(gpus, key=busy.count) if gpus else None))
                except OSError as error:
                    progress.fail(job, f"cannot start: {error}")
            time.sleep(_TICK_SECONDS)
            for each in list(running):
                if (status := each.process.poll()) is None:
                    if signals.received or unwanted(each.job):
                        each.process.terminate()  # a second SIGINT would forgo the checkpoint
                    continue
                running.remove(each)
                if status == 0:
                    progress.finish(each.job)
                elif unwanted(each.job):
                    progress.dropped += 1
                elif status in (1, 2) or not signals.received:
                    progress.fail(each.job, each.cause())
            progress.show(each.job for each in running)
        return signals.received
