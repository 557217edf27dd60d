"""Steps/s of `--method DQN`, of Stable-Baselines3's DQN and of SBX's, with the same work a step.

    python -m benchmarks.against_sb3

All train a 448-128-128-3 network on RandDistShift's one-hot grid, with batches of 128, and are
timed after a warm-up, in three pairs. A peer has its usual one environment. Stable-Baselines3 has
the number of threads that a first trial finds best, and SBX, its JAX port, takes all cores. Both
are installed in .venv-sb3, unless they are already there.
"""

import json
import os
import statistics
import subprocess

from . import peers
from .harness import NO_EVALUATION, ROOT, rate, train

_PEERS = "stable_baselines3", "sbx"
PAIRS = 3
WARM_UP = 3000
STEPS = {2: 12_000, 16: 40_000}  # by steps an update


def theirs(library: str, every: int, threads: int) -> float:
    numbers = map(str, (every, threads, WARM_UP, STEPS[every]))
    python = str(peers.python("sb3", *peers.SB3))
    command = [python, "-m", "benchmarks.sb3_peer", library, *numbers]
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
        _, best = max((theirs(_PEERS[0], every, count), count) for count in threads)
        rounds = [(ours(every), *(theirs(x, every, best) for x in _PEERS)) for _ in range(PAIRS)]
        for place, library in enumerate(_PEERS, 1):
            pairs = [(rates[0], rates[place]) for rates in rounds]
            ratio = statistics.median(own / peer for own, peer in pairs)
            each = ", ".join(f"{own:,.0f} against {peer:,.0f}" for own, peer in pairs)
            print(f"{library}, one update per {every} steps: {ratio:.2f}x ({each})", flush=True)


if __name__ == "__main__":
    main()
