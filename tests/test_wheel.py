"""The built wheel, with no checkout in reach: its examples, its sweeps and the tutorial."""

import os
import shutil
import subprocess
import sys
import zipfile

import nbclient
import nbformat
import pytest

from tests.runs import ROOT

pytestmark = pytest.mark.slow

IN_PROCESSES = """
import gymnasium as gym, dyna_dqn
assert "site" in dyna_dqn.__file__ and dyna_dqn.__version__

class Windy(Catch):
    def __init__(self):
        super().__init__(wind=0.1)

brief = {"game": Windy, "inline": False, "steps_stop": 600, "real_finish": 0}
brief |= {"final_episodes": 2}
result = api.train(shared | brief | {"logdir": "runs/processes"})
assert result.summary["imagined_steps"] > 0
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    unwanted = shutil.ignore_patterns(".*", "runs", "build", "tests", "docs", "*.egg-info")
    shutil.copytree(ROOT, folder / "source", ignore=unwanted)
    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run(
        [sys.executable, "-c", build], cwd=folder / "source", check=True, capture_output=True
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def run_in(folder, site, *words):
    command, environment = (
        [sys.executable, "-m", "dyna_dqn.main", *words],
        os.environ | {"PYTHONPATH": str(site)},
    )
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_wheel_has_every_module_under_one_name(site):
    assert [path.name for path in site.iterdir() if "-" not in path.name] == ["dyna_dqn"]
    for package in (path.parent for path in ROOT.glob("[!.]*/**/__init__.py")):
        if (name := package.relative_to(ROOT)).parts[0] not in ("build", "runs", "tests"):
            assert (site / "dyna_dqn" / name).is_dir(), name


@pytest.mark.parametrize("name", ["paper", "sweeps/paper.yaml"])
def test_a_packaged_sweep_is_found(site, tmp_path, name):
    assert "15 of 15 runs to train" in run_in(tmp_path, site, "sweep", name, "--dry_run")


def test_an_example_trains_in_a_sweep_with_its_own_setting(site, tmp_path):
    method = "--method dyna_dqn.examples.munchausen:Munchausen --alpha 0 --inline 1"
    game = "--game dyna_dqn.examples.catch:Catch-v0 --steps_stop 300 --learning_starts 100"
    game += " --type_extractor mlp --world_model mlp"
    assert "1 of 1 finished" in run_in(tmp_path, site, "sweep", *method.split(), *game.split())
    (metrics,) = tmp_path.rglob("metrics.jsonl")
    assert '"Munchausen/bonus": 0.0' in metrics.read_text()  # the default alpha gives less


def test_the_tutorial_runs_in_a_real_kernel(site, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.delenv("MPLBACKEND", raising=False)  # or the kernel shows no figure
    notebook = nbformat.read(site / "dyna_dqn" / "examples" / "tutorial.ipynb", 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace("range(2)", "range(1)").replace("1200", "600")
        cell.source = cell.source.replace("(0.01, 1.0)", "(1.0,)")
    notebook.cells.append(nbformat.v4.new_code_cell(IN_PROCESSES))
    nbclient.execute(notebook, cwd=tmp_path)
    assert (tmp_path / "runs/tutorial/figure.png").stat().st_size > 10_000
    assert any(
        "image/png" in out.get("data", ())
        for cell in notebook.cells
        for out in cell.get("outputs", ())
    )
