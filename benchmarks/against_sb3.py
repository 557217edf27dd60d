"""Steps/s of `--method DQN` and of Stable-Baselines3's DQN, with the same work a step.

    python -m benchmarks.against_sb3

Both train a 448-128-128-3 network on RandDistShift's one-hot grid, with batches of 128, and are
timed after a warm-up, in three pairs. The peer has its usual one environment, and the number of
threads that a first trial finds best. It is installed in .venv-sb3, unless that is already there.
"""

import json
import os
import statistics
import subprocess

from . import peers
from .harness import NO_EVALUATION, ROOT, rate, train

PAIRS = 3
WARM_UP = 3000
STEPS = {2: 12_000, 16: 40_000}  # by steps an update


def theirs(every: int, threads: int) -> float:
    numbers = map(str, (every, threads, WARM_UP, STEPS[every]))
    command = [str(peers.python("sb3", *peers.SB3)), "-m", "benchmarks.sb3_peer", *numbers]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    return float(json.loads(output.splitlines()[-1]))


def ours(every: int) -> float:
    rows, _ = train(
        method="DQN",
        type_extractor="mlp",
        size_hidden=128,
        size_batch=128,
        updates_per_step=1 / every,
        steps_stop=WARM_UP + 3 * STEPS[every],
        **NO_EVALUATION,
    )
    return rate(rows, WARM_UP)


def main() -> None:
    peers.python("sb3", *peers.SB3)
    threads = sorted({1, 2, os.cpu_count() or 1})
    for every in STEPS:
        _, best = max((theirs(every, count), count) for count in threads)
        pairs = [(ours(every), theirs(every, best)) for _ in range(PAIRS)]
        ratio = statistics.median(own / peer for own, peer in pairs)
        each = ", ".join(f"{own:,.0f} against {peer:,.0f}" for own, peer in pairs)
        print(f"one update per {every} steps: {ratio:.2f}x ({each}; {best} threads)", flush=True)


if __name__ == "__main__":
    main()
