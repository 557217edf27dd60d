"""Trains in a temporary folder, and reads rates from the run's own metrics."""

import io
import subprocess
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from dyna_dqn import api
from dyna_dqn.store.metric_rows import read_rows

ROOT = Path(__file__).resolve().parents[1]
Rows = list[dict[str, Any]]
NO_EVALUATION = {"eval_every_steps": 10**9, "eval_episodes": 1, "final_episodes": 1}


def train(**settings: Any) -> tuple[Rows, dict[str, Any]]:
    """Returns the run's lines of metrics, and its summary."""
    with tempfile.TemporaryDirectory() as logdir, redirect_stdout(io.StringIO()):
        result = api.train(settings | {"logdir": logdir})
        if result.exit_status:
            raise SystemExit(result.exit_status)
        return list(read_rows(result.folder / "metrics.jsonl")), result.summary


def rate(rows: Rows, after_step: int, tag: str = "step") -> float:
    """Returns how fast `tag` grew, a second, from `after_step` to the end of training."""
    first, *_, last = (row for row in rows if row["step"] >= after_step)
    seconds = last["Other/wall_seconds"] - first["Other/wall_seconds"]
    return float((last[tag] - first[tag]) / seconds)


def unpack(commit: str, folder: Path) -> None:
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
