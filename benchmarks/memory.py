"""Memory over a run ten times the usual length, the size of pixel replay, and a large dataset.

python -m benchmarks.memory
"""

import os
import subprocess
import sys
import tempfile
from typing import Any

import numpy as np
import psutil

from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.collection import Collector
from dyna_dqn.replay.buffer import Replay

from .harness import ROOT, train

PIXEL_GAMES = ("procgen-starpilot-v0", "ALE/Pong-v5")
PIXEL_STEPS, LOGGED_STEPS = 100_000, 1_000_000


def long_run() -> None:
    config = Config()
    rows, _ = train(steps_stop=10 * config.steps_stop, updates_per_step=0.05, imagined_per_step=1)
    print(f"The real buffer is full at step {config.size_buffer:,}.")
    for row in rows[len(rows) // 10 - 1 :: len(rows) // 10]:
        print(f"step {row['step']:,}: {row['Other/RAM']:.3f} GB", flush=True)


def pixel_replay(name: str) -> Replay:
    game, rng = open_game(Config(game=name)), np.random.default_rng(0)
    levels = ({"seed": seed} for seed in range(PIXEL_STEPS))
    actor, before = Collector(game, 8, levels.__next__), psutil.Process().memory_info().rss
    replay = Replay(game.spec, PIXEL_STEPS, rng, alpha=0.6)
    while len(replay) < PIXEL_STEPS:
        rows, _ = actor.collect(lambda o: rng.integers(game.spec.num_actions, size=len(o)), 64, 64)
        replay.add(rows)
    grown = psutil.Process().memory_info().rss - before
    print(f"{PIXEL_STEPS:,} random steps of {name}: {grown / 1e9:.2f} GB", flush=True)
    return replay


def loading(width: int, steps: int) -> tuple[int, int]:
    """Returns the bytes in a dataset of vectors, and the peak of a run that learns from it."""
    rng = np.random.default_rng(0)
    seen, ends = rng.random((steps + 1, width), np.float32), np.arange(1, steps + 1) % 100 == 0
    columns: dict[str, Any] = {"observations": seen[:-1], "next_observations": seen[1:]}
    columns |= {"actions": rng.integers(4, size=steps), "rewards": rng.random(steps)}
    columns |= {"terminations": ends, "truncations": ends & False}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(data := f"{folder}/data.npz", **columns)
        flags = ["--dataset", data, "--logdir", folder, "--offline_updates", "16", "--inline", "1"]
        command = [sys.executable, str(ROOT / "main.py"), "--method", "DQN", *flags]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"the run ended with status {status}")
    return sum(each.nbytes for each in columns.values()), 1024 * usage.ru_maxrss


def large_datasets() -> None:
    for width in (4, 64):
        (_, least), (size, peak) = loading(width, 1000), loading(width, LOGGED_STEPS)
        print(f"{width} floats: {size / 1e6:.0f} MB add {(peak - least) / 1e6:.0f} MB", flush=True)


def main() -> None:
    large_datasets()
    long_run()
    # All are kept to the end, so that none can reuse memory that another has freed.
    _ = [pixel_replay(name) for name in PIXEL_GAMES]


if __name__ == "__main__":
    main()
