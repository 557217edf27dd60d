"""Sweeps are planned for real, and carried out by a fake trainer."""

import json
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from dyna_dqn.config import Config
from dyna_dqn.experiments import manifest, seed_lists
from dyna_dqn.experiments.sweep import gpus, jobs, local
from dyna_dqn.experiments.sweep.arms import Arm
from dyna_dqn.main import main
from dyna_dqn.settings.flags import Parser
from dyna_dqn.store.run_folder import RunFolder

# What it does depends on the arm's name. It notes each launch in the folder `seen`.
FAKE = """
import json, os, pathlib, signal, sys, time
flags = dict(word[2:].split("=", 1) for word in sys.argv[1:])
seen, name = pathlib.Path(flags["logdir"], "seen"), flags["comments"]
seen.mkdir(exist_ok=True)
own = seen / f"{name}.{flags['seed']}"
def stop(number, _):
    own.with_name(own.name + ".saved").touch()
    os._exit(128 + number)
for number in (signal.SIGTERM, signal.SIGUSR2):
    signal.signal(number, stop)
with own.open("a") as file:
    file.write(json.dumps(sys.argv[1:]) + "\\n")
if gpu := os.environ.get("CUDA_VISIBLE_DEVICES"):
    print("GPU", gpu, flush=True)
if name == "fails":
    sys.exit("error: the learner caught fire\\nTraceback: ...")
if name == "dies":
    os.kill(os.getpid(), signal.SIGKILL)
while name == "waits" or (name == "meets" and len(list(seen.iterdir())) < 3):
    time.sleep(0.01)
"""
PAPER = """\
seeds: 0-1
settings:
  gamma: 0.8
  lr: 1e-4
arms:
  Dyna:
  Dyna*: {learn_dyna_model: 0, gamma: 0.7}
  DQN: {method: DQN}
"""


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Runs `sweep` with the fake trainer, and returns its exit status."""
    monkeypatch.setattr(jobs, "TRAIN", (sys.executable, "-S", "-c", FAKE))
    return lambda *words: main(["sweep", *map(str, words), "--logdir", str(tmp_path / "runs")])


def launched(tmp_path):
    """Returns the settings that each run was given, as the real command line reads them."""
    parser = Parser("", "")
    parser.add_training_settings()
    files = sorted((tmp_path / "runs" / "seen").glob("*[0-9]"))
    return {f.name: parser.read(json.loads(f.read_text().splitlines()[-1])) for f in files}


def write_run(tmp_path, step, status, **settings):
    config = Config(logdir=tmp_path / "runs", steps_stop=100, **settings)
    folder = RunFolder.of(config)
    folder.path.mkdir(parents=True)
    meta = {"config": config.as_dict(), "counters": {"real_steps": step, "episodes": 1}}
    folder.checkpoints.add(step, meta, [("policy", np.zeros(1))], keep=1)
    costs = {"real_steps": step, "imagined_steps": 0, "updates": 0, "wall_seconds": 1}
    folder.write_summary({"status": status, "eval": {}} | costs)
    folder.write_config(config)
    return folder


def sweep_file(tmp_path, text):
    (tmp_path / "sweep.yaml").write_text(text)
    return tmp_path / "sweep.yaml"


@pytest.mark.parametrize(
    ("raw", "seeds", "spelt"),
    [
        ("0-3", [0, 1, 2, 3], "0-3"),
        ("7, 0,2 - 3", [0, 2, 3, 7], "0,2-3,7"),
        (["4", "1-2", 2], [1, 2, 4], "1-2,4"),
        ("1\N{EN DASH}2", [1, 2], "1-2"),
        (5, [5], "5"),
    ],
)
def test_seed_lists(raw, seeds, spelt):
    assert seed_lists.parse(raw) == seeds
    assert seed_lists.spell(seeds) == spelt


def test_every_combination_of_flags_is_an_arm_with_its_own_name(sweep, tmp_path):
    flags = ["--return-min", "-1", "-2e-1", "--method", "DQN_Dyna", "DQN", "--gamma", "0.5"]
    assert sweep(*flags, "--seeds", "3-4", "--comments", "v2") == 0
    runs = launched(tmp_path)
    assert len(runs) == 8
    assert runs["v2,DQN,return_min=-0.2.4"] == {
        "method": "DQN",
        "return_min": -0.2,
        "gamma": 0.5,
        "seed": 4,
        "comments": "v2,DQN,return_min=-0.2",
        "logdir": str(tmp_path / "runs"),
    }


def test_mappings_and_none_reach_the_run_unchanged(sweep, tmp_path):
    kwargs = "{density: [1e-5, 0.3], transposed: true}"
    assert sweep("--env_kwargs", kwargs, "--steps_max", "none", "--seed", "2") == 0
    given = launched(tmp_path)["default.2"]
    assert given["env_kwargs"] == {"density": [1e-5, 0.3], "transposed": True}
    assert given["steps_max"] is None


def test_flags_beat_arms_which_beat_settings_which_beat_config(sweep, tmp_path):
    (tmp_path / "base.yaml").write_text("gamma: 0.1\nsize_batch: 7\nseed: 9\n")
    path = sweep_file(tmp_path, PAPER)
    assert sweep(path, "--lr", "0.5", "--config", tmp_path / "base.yaml") == 0
    runs = launched(tmp_path)
    assert {name: run["gamma"] for name, run in runs.items() if run["seed"]} == {
        "Dyna.1": 0.8,
        "Dyna*.1": 0.7,
        "DQN.1": 0.8,
    }
    assert {(run["lr"], run["size_batch"]) for run in runs.values()} == {(0.5, 7)}


def test_a_list_in_a_file_multiplies_its_arm(sweep, tmp_path):
    assert sweep(sweep_file(tmp_path, "arms:\n  A: {gamma: [0.5, 0.6]}\n  B:\n")) == 0
    assert list(launched(tmp_path)) == ["A,gamma=0.5.0", "A,gamma=0.6.0", "B.0"]


def test_manifests_keep_names_order_and_the_seeds_of_every_sweep(sweep, tmp_path):
    assert sweep(sweep_file(tmp_path, PAPER)) == sweep(tmp_path / "sweep.yaml", "--seeds", 5) == 0
    found = [manifest.read(path.parent) for path in tmp_path.rglob(manifest.FILE)]
    assert sorted((each.position, each.name, each.seeds) for each in found) == [
        (0, "Dyna", [0, 1, 5]),
        (1, "Dyna*", [0, 1, 5]),
        (2, "DQN", [0, 1, 5]),
    ]


def test_a_dry_run_lists_the_runs_and_writes_nothing(sweep, tmp_path, capsys):
    assert sweep(sweep_file(tmp_path, PAPER), "--dry_run", "1") == 0
    out = capsys.readouterr().out
    assert "Dyna*: seeds new 0-1" in out and "--learn_dyna_model 0" in out and "6 of 6" in out
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--seeds 9-0", "9-0 is reversed"),
        ("--seeds 0-999999", "1,000,000 seeds are too many"),
        ("--seeds 0-9999 --gamma 0.1 0.2", "20,000 runs"),
        ("--seeds -1", "'-1' is neither"),
        ("--seeds 0 --seed 1", "not both"),
        ("--lr 1e-3 0.001", "lr: the value 0.001 is given twice"),
        ("--gamma 0.5 2", "gamma: must be at most 1"),
        ("--method DQN_Dyna DQN --plan_budget 5", "arm DQN: plan_budget needs a model"),
        ("--game CartPole-v1 Nothing-v0", "arm Nothing-v0: unknown game"),
        ("--size_buffer 1000 1e13 --steps_stop 1e12", "GB of memory"),
        ("--seds 0", "Did you mean --seeds?"),
        ("--slurm_time 5", "--slurm_time needs --executor slurm"),
        ("--executor slurm --slurm_mem_gb 0.1", "slurm_mem_gb is 0.1"),
        ("absent.yaml", "cannot read absent.yaml"),
    ],
)
def test_bad_flags_start_nothing(sweep, tmp_path, capsys, words, cause):
    assert sweep(*words.split()) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("seeds: 4-2", "line 1: seeds: the range 4-2 is reversed"),
        ("seeds: 0\narm: {}", "line 2: unknown key 'arm'.*Did you mean arms"),
        ("gamma: 0.5", "belongs under `settings:`"),
        ("arms:\n  A:\n    gama: 0.5", "line 3: unknown setting 'gama'"),
        ("arms:\n  A: {seed: 1}", "line 2: seeds go at the top"),
        ("arms:\n  A: {gamma: []}", "gamma: needs at least one value"),
        ("arms:\n  A:\n  A:", "line 3: duplicate key"),
        ("arms:\n  '':", "line 2: an arm's name"),
        ("arms: [A, B]", "line 1: expected `name: value`"),
        ("arms:\n  a,b:\n  b: {comments: a}", "would share"),
    ],
)
def test_bad_files_start_nothing(sweep, tmp_path, capsys, text, cause):
    assert sweep(sweep_file(tmp_path, text)) == 2
    assert re.search(cause, capsys.readouterr().err)
    assert not (tmp_path / "runs").exists()


def test_finished_runs_are_skipped_and_the_rest_resumed(sweep, tmp_path, capsys):
    write_run(tmp_path, 100, "finished", seed=0)
    write_run(tmp_path, 40, "interrupted", seed=1)
    assert sweep("--seeds", "0-2", "--steps_stop", 100) == 0
    assert "finished 0; unfinished 1; new 2" in capsys.readouterr().out
    assert list(launched(tmp_path)) == ["default.1", "default.2"]
    assert sweep("--steps_stop", 200) == 0
    assert "default.0" in launched(tmp_path)


def test_a_folder_with_another_experiment_stops_the_sweep_before_it_starts(sweep, tmp_path, capsys):
    write_run(tmp_path, 40, "interrupted", seed=1, gamma=0.5)
    assert sweep("--seeds", "0-1", "--gamma", 0.6) == 2
    assert "gamma was 0.5" in capsys.readouterr().err
    assert not launched(tmp_path)


def test_failures_are_listed_and_stop_nothing(sweep, tmp_path, capsys):
    assert sweep("--comments", "fails", "dies", "works", "--parallel", 1) == 1
    ending = capsys.readouterr().out.partition("1 of 3 finished, 2 failed.")[2]
    assert "fails, seed 0: the learner caught fire" in ending
    assert "dies, seed 0: killed by SIGKILL" in ending


def test_runs_go_at_once(sweep):
    assert sweep("--comments", "meets", "--seeds", "0-2", "--parallel", 3) == 0


def test_a_signal_stops_every_run_gently_and_starts_no_more(sweep, tmp_path):
    seen = tmp_path / "runs" / "seen"

    def interrupt():
        while len(list(seen.glob("*"))) < 2:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    assert sweep("--comments", "waits", "--seeds", "0-3", "--parallel", 2) == 130
    assert {p.name for p in seen.iterdir()} == {
        *("waits.0", "waits.1", "waits.0.saved", "waits.1.saved")
    }


@pytest.mark.parametrize(
    ("explorers", "cores", "memory", "expected"),
    [(2, 2, 99, 2), (2, 16, 7, 3), (4, 8, 99, 4), (5, 8, 99, 2), (8, 2, 99, 1), (2, 8, 1, 1)],
)
def test_width_is_what_cores_and_memory_allow(explorers, cores, memory, expected):
    job = jobs.Job(Arm("", {}), Config(num_explorers=explorers), "new", memory=2)
    assert local.width([job], cores, memory, gpus=0) == expected
    assert local.width([job], cores, memory, gpus=2) == min(expected, 2)


@pytest.mark.parametrize(
    ("visible", "usable", "given"),
    [(None, 2, ["0", "1", "0"]), ("5,GPU-ab,7", 3, ["5", "GPU-ab", "7"]), ("-1", 2, ["-1"] * 3)],
)
def test_runs_are_spread_over_the_gpus(sweep, tmp_path, monkeypatch, visible, usable, given):
    monkeypatch.setattr(gpus.shutil, "which", lambda name: name)
    monkeypatch.setattr(gpus, "_COUNT", f"print('noise', {usable})")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert sweep("--comments", "meets", "--seeds", "0-2", "--parallel", 3) == 0
    consoles = sorted(tmp_path.rglob("console.log"))
    assert [path.read_text() for path in consoles] == [f"GPU {name}\n" for name in given]


@pytest.mark.parametrize(("usable", "said"), [(2, "2 at once, on GPU 0, 1."), (0, "4 at once.")])
def test_only_gpus_that_tensorflow_can_use_limit_a_sweep(sweep, monkeypatch, capsys, usable, said):
    monkeypatch.setattr(gpus.shutil, "which", lambda name: name)
    monkeypatch.setattr(gpus, "_COUNT", f"print({usable})")
    monkeypatch.setattr(local, "room", lambda: (16, 1e12))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert sweep("--seeds", "0-3", "--dry_run") == 0 and said in capsys.readouterr().out


@pytest.mark.slow
def test_the_shipped_sweeps_are_sound(tmp_path):
    flags = ["--dry_run", "1", "--logdir", str(tmp_path)]
    assert main(["sweep", str(sweep_file(tmp_path, PAPER)), *flags]) == 0
    for path in (Path(__file__).parents[1] / "sweeps").glob("*.yaml"):
        assert main(["sweep", str(path), *flags]) == 0, path


def test_stored_seeds_that_are_unlike_the_rest_are_named(sweep, tmp_path, capsys):
    write_run(tmp_path, 100, "finished", seed=0, gamma=0.5)
    assert sweep("--seeds", "0-1", "--steps_stop", 50, "--dry_run") == 2
    assert "finished at step 100, and has no result at the 50 asked" in capsys.readouterr().err
    assert sweep("--seeds", "0-1", "--steps_stop", 100, "--dry_run") == 0
    assert "seed 0 ran with gamma 0.5" in capsys.readouterr().err
    assert sweep("--seeds", "0-1", "--steps_stop", 100, "--gamma", 0.5, "--dry_run") == 0
    assert "seed 0" not in capsys.readouterr().err


def test_a_sweep_whose_folder_moves_starts_nothing_under_the_old_name(sweep, tmp_path, capsys):
    def move():
        while not (tmp_path / "runs/seen/waits.0").exists():
            time.sleep(0.01)
        (tmp_path / "runs/RandDistShift-v0").rename(tmp_path / "moved")

    threading.Thread(target=move, daemon=True).start()
    assert sweep("--seeds", "0-1", "--comments", "waits", "--parallel", 1) == 1
    assert f"was moved to {tmp_path}/moved" in capsys.readouterr().err
    assert (tmp_path / "runs/seen/waits.0.saved").exists()
    assert not (tmp_path / "runs/RandDistShift-v0").exists()
