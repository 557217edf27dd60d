"""One real sweep, from Ctrl-C through resuming to its report, evaluation and GIF."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from dyna_dqn.main import main
from dyna_dqn.store.metric_rows import read_rows

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
SWEEP = """\
settings:
  game: CartPole-v1
  inline: 1
  learning_starts: 100
  size_batch: 16
  size_buffer: 2000
  log_every_steps: 100
  eval_every_steps: 200
  eval_episodes: 2
  final_episodes: 6
arms:
  Dyna:
  DQN*: {method: DQN}
"""


def test_a_real_sweep(tmp_path, capsys, tensorflow):
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    words = ["sweep", str(tmp_path / "sweep.yaml"), "--logdir", str(tmp_path), "--parallel", "2"]
    command = [sys.executable, ROOT / "main.py", *words, "--steps_stop", "1e8"]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as sweep:
        try:
            while sum(bool(read_rows(path)) for path in tmp_path.rglob("metrics.jsonl")) < 2:
                assert sweep.poll() is None
                time.sleep(0.05)
            os.killpg(sweep.pid, signal.SIGINT)  # as a terminal does
            assert sweep.wait() == 130
        finally:
            sweep.kill()
    folders = [path.parent for path in sorted(tmp_path.rglob("summary.json"))]

    def summaries():
        return [json.loads((folder / "summary.json").read_text()) for folder in folders]

    assert [summary["status"] for summary in summaries()] == ["interrupted"] * 2
    words += ["--steps_stop", str(max(summary["real_steps"] for summary in summaries()) + 200)]
    assert main(words) == 0
    assert all("Resuming" in (folder / "console.log").read_text() for folder in folders)
    assert main(words) == 0
    assert "Every run is finished" in capsys.readouterr().out

    assert main(["report", str(tmp_path)]) == 0
    assert "warning" not in capsys.readouterr().err
    rows = csv.DictReader((tmp_path / "report" / "table.csv").read_text().splitlines())
    dqn, dyna = (summary["eval"]["train"]["return"] for summary in summaries())
    assert [(row["arm"], round(float(row["mean"]), 5)) for row in rows] == [
        ("Dyna", round(dyna, 5)),
        ("DQN*", round(dqn, 5)),
    ]

    answers = []
    for _ in range(2):
        assert main(["evaluate", str(folders[1]), "--json", "--plan_budget", "2"]) == 0
        answers.append(json.loads(capsys.readouterr().out))
    assert answers[0] == answers[1]
    assert answers[0]["eval"]["train"]["return"] == dyna

    gif = tmp_path / "real.gif"
    assert main(["play", str(folders[1]), "--imagine", "--max_steps", "4", "--gif", str(gif)]) == 0
    assert Image.open(gif).n_frames == 3 * 5
