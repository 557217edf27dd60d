"""The peak memory and the time of a report on 500 runs with 20,000 lines of metrics each.

python -m benchmarks.report_memory [RUNS]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

LINES, STEPS_A_LINE, LINES_AN_EVALUATION = 20_000, 1000, 5  # the default periods
SPLITS = ("train", "ood_0.25", "ood_0.35", "ood_0.45", "ood_0.55")
TRAINING_TAGS = 38  # as many as a default run logs
ARMS = 5


def write_metrics(path: Path) -> None:
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        for line in range(1, LINES + 1):
            row = {"step": line * STEPS_A_LINE, "Other/wall_seconds": float(line)}
            row |= {f"Training/measure_{i}": rng.random() for i in range(TRAINING_TAGS)}
            for split in SPLITS if line % LINES_AN_EVALUATION == 0 else ():
                score = line / LINES
                row |= {f"Success/eval_{split}": score, f"Performance/eval_{split}": score}
            file.write(json.dumps(row) + "\n")


def write_runs(root: Path, runs: int) -> None:
    """The runs link to one metrics file, to spare the disk. A report reads it for each of them."""
    write_metrics(metrics := root / "shared.jsonl")
    summary = {"status": "finished", "real_steps": LINES * STEPS_A_LINE, "wall_seconds": LINES}
    summary |= {"imagined_steps": 0, "updates": 0}
    summary["eval"] = {split: {"success": 1.0, "return": 1.0} for split in SPLITS}
    for run in range(runs):
        seed, arm = divmod(run, ARMS)
        (folder := root / f"arm{arm}" / str(seed)).mkdir(parents=True)
        settings = {"game": "G-v0", "method": "DQN", "comments": f"arm{arm}", "seed": seed}
        (folder / "config.yaml").write_text(json.dumps(settings))
        (folder / "summary.json").write_text(json.dumps(summary))
        (folder / "metrics.jsonl").hardlink_to(metrics)
    print(f"{runs} runs of {LINES:,} lines and {metrics.stat().st_size / 1e6:.0f} MB each")


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        write_runs(Path(root), int(sys.argv[1]) if sys.argv[1:] else 500)
        started = time.monotonic()
        command = [sys.executable, "-m", "dyna_dqn.main", "report", root]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    print(f"peak memory {peak / 1e9:.2f} GB, in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
