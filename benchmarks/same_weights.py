"""Says whether this checkout learns exactly what another commit does, for checking a refactor.

python -m benchmarks.same_weights COMMIT

Rounding differs between processors, so no test can hold the weights themselves.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from .harness import ROOT, unpack

SHORT = "--deterministic 1 --steps_stop 3000 --learning_starts 300 --model_warmup 300"
ARMS = {"Dyna": "", "Dyna*": "--learn_dyna_model 0", "DQN": "--method DQN"}


def arrays(code: Path, flags: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as logdir:
        words = f"{SHORT} --eval_episodes 2 --final_episodes 2 {flags}".split()
        command = [sys.executable, "main.py", "--logdir", logdir, *words]
        subprocess.run(command, cwd=code, check=True, stdout=subprocess.DEVNULL)
        with np.load(max(Path(logdir).rglob("step_*.npz"))) as saved:
            return {name: saved[name] for name in ("online", "policy", "model") if name in saved}


def main(commit: str) -> int:
    with tempfile.TemporaryDirectory() as other:
        unpack(commit, Path(other))
        status = 0
        for arm, flags in ARMS.items():
            ours, theirs = arrays(ROOT, flags), arrays(Path(other), flags)
            moved = [name for name, x in theirs.items() if not np.array_equal(ours[name], x)]  # type: ignore[arg-type]
            print(f"{arm}: {' and '.join(moved) + ' differ' if moved else 'identical'}")
            status |= bool(moved)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
