"""Steps/s with one remote explorer, and with two `join` commands of four each.

    python -m benchmarks.remote_explorers

One run on loopback serves both. Its environment sleeps, so the explorers need few cores.
"""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from dyna_dqn.store.metric_rows import read_rows

ROOT = Path(__file__).resolve().parents[1]
MODULE = "benchmarks.slow_env"
TEAMS = ((1,), (4, 4))  # the explorers of each `join`
SETTLE_SECONDS = 4.0  # for new explorers to compile their networks
SETTINGS = f"""
    --method DQN --game {MODULE}:SlowEnv-v0 --env_kwargs {{"seconds":0.02}} --num_explorers 0
    --envs_per_explorer 4 --size_chunk 32 --size_batch 32 --size_hidden 64 --updates_per_step 0.25
    --learning_starts 32 --log_every_steps 32 --steps_stop 1e7 --eval_every_steps 1e7
"""

Process = subprocess.Popen[bytes]


@contextmanager
def command(*arguments: str) -> Iterator[Process]:
    line = [sys.executable, "main.py", *arguments]
    with subprocess.Popen(line, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def watch(processes: list[Process], seconds: float = 0.2) -> None:
    time.sleep(seconds)
    if any(process.poll() is not None for process in processes):
        sys.exit("a process of the benchmark has ended early")


def measure(logdir: Path, explorers: int, seconds: float, processes: list[Process]) -> float:
    """Returns the learner's steps/s, from a little after all the explorers have joined."""

    def latest() -> dict[str, Any]:
        rows = [row for path in logdir.rglob("metrics.jsonl") for row in read_rows(path)]
        return rows[-1] if rows else {}

    while latest().get("Other/explorers") != explorers:
        watch(processes)
    watch(processes, SETTLE_SECONDS)
    first = latest()
    watch(processes, seconds)
    while (last := latest()) == first:
        watch(processes)
    elapsed = last["Other/wall_seconds"] - first["Other/wall_seconds"]
    return float((last["step"] - first["step"]) / elapsed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=20.0, help="to measure each case for")
    seconds = parser.parse_args().seconds
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    with ExitStack() as stack:
        logdir = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        key = logdir / "remote.key"
        flags = [f"--logdir={logdir}", f"--listen={port}", f"--key_file={key}"]
        run = stack.enter_context(command(*SETTINGS.split(), *flags))
        while not (key.exists() and key.stat().st_size):
            watch([run])
        print("joins  explorers  steps/s  speed-up", flush=True)
        rates = []
        for team in TEAMS:
            with ExitStack() as joins:
                join = ["join", port, f"--key_file={key}", f"--allow={MODULE}", "--num_explorers"]
                started = [joins.enter_context(command(*join, str(size))) for size in team]
                rates.append(rate := measure(logdir, sum(team), seconds, [run, *started]))
            print(f"{len(team):5}  {sum(team):9}  {rate:7.1f}  {rate / rates[0]:7.2f}x", flush=True)


if __name__ == "__main__":
    main()
