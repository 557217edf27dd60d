"""The manual's shell recipes, as they are written."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.runs import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def follow(page, folder):
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, check=True)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def test_logged_data(tmp_path):
    follow("docs/data.md", tmp_path)
    found = summary(tmp_path / "runs/CartPole-v1/DQN_Dyna/offline/0")
    assert (found["logged_steps"], found["real_steps"]) == (5000, 0) and found["imagined_used"]
    assert found["updates"] == 2000


def test_games_that_change(tmp_path):
    follow("docs/changes.md", tmp_path)
    seeds = pd.read_csv(tmp_path / "runs/blocking/report/seeds.csv")
    assert seeds.real_steps.tolist() == [7000, 7000]
    assert summary(tmp_path / "runs/DynaMaze-v0/DQN_Dyna/transfer/0")["real_steps"] == 2500
