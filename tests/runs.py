"""Starts real runs from the command line, and reads what they leave."""

import json
import os
import re
import struct
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil
from tensorboardX.proto.event_pb2 import Event

from dyna_dqn.store.metric_rows import read_rows

ROOT = Path(__file__).parents[1]
CORRIDOR = {
    "game": "tests.games:Corridor-v0",
    "steps_stop": 1500,
    "learning_starts": 100,
    "size_hidden": 32,
    "size_model": 32,
    "size_batch": 32,
    "updates_per_step": 0.5,
    "imagined_per_step": 4,
    "envs_per_explorer": 4,
    "size_chunk": 64,
    "rollouts_per_order": 16,
    "world_model": "mlp",
    "model_updates_per_step": 0.5,
    "size_buffer": 2000,
    "size_buffer_imagined": 2000,
    "lr_model": 0.01,
    "model_warmup": 50,
    "target_every": 32,
    "log_every_steps": 100,
    "eval_every_steps": 500,
    "eval_episodes": 2,
    "final_episodes": 10,
}


class Run:
    """One launch, in a process group of its own."""

    poll_seconds = 0.02

    def __init__(self, logdir, base=CORRIDOR, *, prefix=(), stdout=None, **settings):
        """`prefix` is a command such as `nohup`. `stdout` takes the place of the output file."""
        settings = base | settings | {"logdir": logdir}
        words = [f"--{name}={_text(value)}" for name, value in settings.items()]
        self.logdir = Path(logdir)
        self.logdir.mkdir(exist_ok=True)
        with (self.logdir / "output.txt").open("w") as output:
            self.process = subprocess.Popen(
                [*prefix, sys.executable, "main.py", *words],
                cwd=ROOT,
                stdout=stdout or output,
                stderr=output,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def output(self):
        return (self.logdir / "output.txt").read_text()

    @property
    def folder(self):
        return next(self.logdir.glob("*/*/*/*/.lock")).parent

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def rows(self):
        return [row for path in self.logdir.rglob("metrics.jsonl") for row in read_rows(path)]

    def children(self):
        """Returns the living processes by role."""
        named = {}
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    if child.status() != psutil.STATUS_ZOMBIE:
                        # A parent comes before its forks, which share its name at first.
                        named.setdefault(child.name().removeprefix("dyna:"), child)
        return named

    def survivors(self):
        """Returns whatever is still alive in the run's process group."""
        alive = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                ours = os.getpgid(process.pid) == self.process.pid
                if ours and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        return alive

    def until(self, condition):
        while not (result := condition()):
            assert self.process.poll() is None, self.output
            time.sleep(self.poll_seconds)
        return result

    def until_step(self, step):
        self.until(lambda: any(row["step"] >= step for row in self.rows))

    def until_output(self, pattern):
        self.until(lambda: re.search(pattern, self.output))

    def finish(self, status=0):
        assert self.process.wait() == status, self.output
        return self

    def until_all_gone(self):
        while self.survivors():  # pytest's time-out ends this if one stays
            time.sleep(0.05)


def train(logdir, base=CORRIDOR, status=0, **settings):
    with Run(logdir, base, **settings) as run:
        run.finish(status)
        assert not run.survivors()
        return run


def tensorboard_steps(folder):
    """Returns each tag's steps, in the order in which they were written."""
    steps = defaultdict(list)
    for path in sorted(folder.glob("events.*")):
        data = path.read_bytes()
        while data:
            (size,) = struct.unpack_from("<Q", data)
            event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
            for value in event.summary.value:
                steps[value.tag].append(event.step)
    return steps


def assert_steps_only_rise(run):
    by_tag = tensorboard_steps(run.folder)
    for steps in (*by_tag.values(), [row["step"] for row in run.rows]):
        assert steps == sorted(set(steps))


def _text(value):
    return json.dumps(value) if isinstance(value, dict) else value
