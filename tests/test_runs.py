"""Whole runs, from the command line: learning, the run folder, resuming and reproducibility."""

import json
import os
import signal

import numpy as np
import pytest
import yaml

from dyna_dqn import api
from dyna_dqn.store.run_folder import open_checkpoint
from tests.runs import CORRIDOR, Run, assert_steps_only_rise, tensorboard_steps, train

pytestmark = pytest.mark.slow

TAGS = (
    *("Performance/train", "Performance/eval", "Performance/eval_train", "Success/eval_train"),
    *("Other/episodes", "Other/sps", "Other/RAM", "Loss/q", "Loss/model_observation"),
    *("Schedule/epsilon", "Buffer/real", "Buffer/imagined", "Lag/explorer", "Time/dyna"),
    *("Model/accuracy_observation", "Model/accuracy_reward", "Model/accuracy_termination"),
    *("Dyna/dropped_share", "Model/before_then_real_then_imagined", "config/text_summary"),
    *("Success/validation", "At end/train/success", "_hparams_/session_start_info"),
)


def test_a_run_learns_is_found_finished_extends_and_seeds_another(tmp_path, tensorflow):
    ledger = tmp_path / "ledger"
    base = CORRIDOR | {"env_kwargs": {"ledger": str(ledger)}, "num_explorers": 3}
    run = train(tmp_path / "runs", base, milestone_steps=1000)
    summary = run.summary
    assert summary["status"] == "finished"
    assert summary["real_steps"] == len(ledger.read_text()) == 1500
    assert summary["imagined_steps"] > 1500
    assert summary["eval"] == {"train": {"success": 1.0, "return": 1.0, "episodes": 10, "seen": 1}}
    assert summary["model_eval"]["train"]["exact"] > 0.95
    assert set(TAGS) <= tensorboard_steps(run.folder).keys()
    assert "tensorboard --logdir" in run.output
    assert "The learner is on CPU:0." in run.output
    assert "The learner is on CPU:0" in (run.folder / "run.log").read_text()
    assert "tensorflow" not in run.output.lower()
    assert json.loads((run.folder / "launches.jsonl").read_text())["packages"]["cpprb"]
    assert "tests/games.py" in json.loads((run.folder / "launches.jsonl").read_text())["modules"]
    for which in ("last", "best", 1024):
        assert api.load_policy(run.folder, which).act([0, 1, 2, 3]).tolist() == [1] * 4

    assert "already finished" in train(run.logdir, base).output
    assert api.train(run.folder / "config.yaml").summary == summary
    refusal = train(run.logdir, base, status=2, gamma=0.5).output
    assert "gamma was 0.99 and is now 0.5" in refusal
    assert "--overwrite 1" in refusal
    assert run.summary == summary

    train(run.logdir, base, steps_stop=2000)
    assert run.summary["real_steps"] == len(ledger.read_text()) == 2000
    assert_steps_only_rise(run)

    heir = train(tmp_path / "heir", init_from=run.folder, steps_stop=10)
    assert (heir.summary["real_steps"], heir.summary["updates"]) == (10, 0)
    assert heir.summary["eval"]["train"]["success"] == 1
    assert "Q was never updated" in heir.output and "never updated" not in run.output


def test_overwrite_starts_again_and_spares_other_files(tmp_path):
    base = CORRIDOR | {"method": "DQN", "inline": 1, "learning_starts": 1000}
    run = train(tmp_path, base, steps_stop=300)
    (notes := run.folder / "notes.txt").write_text("mine")
    train(tmp_path, base, steps_stop=200, gamma=0.5, overwrite=1)
    assert run.summary["real_steps"] == run.rows[-1]["step"] == 200
    assert notes.read_text() == "mine"
    assert yaml.safe_load((run.folder / "config.yaml").read_text())["overwrite"] is False


def test_every_stop_signal_saves_and_the_same_command_goes_on(tmp_path):
    # A late signal leaves epsilon high, and only one-step returns are then sure to be right.
    base, reached = CORRIDOR | {"method": "DQN", "n_step": 1}, 0
    for send, number in (
        (os.killpg, signal.SIGINT),
        (os.kill, signal.SIGTERM),
        (os.killpg, signal.SIGUSR1),
        (os.kill, signal.SIGUSR2),
    ):
        with Run(tmp_path, base, steps_stop=10**6) as run:
            run.until_step(reached + 100)
            send(run.process.pid, number)
            run.finish(128 + number)
            assert not run.survivors()
        assert run.summary["status"] == "interrupted"
        reached = run.summary["real_steps"]
        assert open_checkpoint(run.folder).counters["real_steps"] == reached
    run = train(tmp_path, base, steps_stop=reached + 1000)
    assert f"from step {reached:,}" in run.output
    assert run.summary["real_steps"] == reached + 1000
    assert run.summary["eval"]["train"]["success"] == 1
    assert_steps_only_rise(run)


def test_lock_step_gives_identical_weights_with_the_generator_on_or_off(tmp_path):
    base = {
        "deterministic": 1,
        "num_explorers": 3,
        "steps_stop": 1000,
        "learning_starts": 300,
        "model_warmup": 300,
        "size_batch": 16,
        "size_batch_model": 16,
        "updates_per_step": 0.25,
        "eval_episodes": 2,
        "final_episodes": 5,
    }
    first, second = (train(tmp_path / str(on), base, env_pipeline=on) for on in (0, 1))
    ours, theirs = (open_checkpoint(run.folder) for run in (first, second))
    assert ours.counters["imagined_steps"] > ours.counters["dropped_steps"]
    assert ours.counters["updates"] > 0
    for name in ours:
        assert np.array_equal(ours[name], theirs[name]), name


def test_steps_of_the_dyna_explorers_own_environments_are_counted(tmp_path):
    ledger = tmp_path / "ledger"
    run = train(tmp_path / "runs", dyna_source="env", env_kwargs={"ledger": str(ledger)})
    assert run.summary["real_steps"] == len(ledger.read_text()) == 1500
    assert 0 < run.summary["dyna_env_steps"] < 1500


def test_dyna_star_plans_and_is_scored_apart_from_the_greedy_policy(tmp_path):
    base = {"steps_stop": 1200, "eval_episodes": 2, "final_episodes": 5}
    run = train(tmp_path, base, learn_dyna_model=0, plan_budget=3, plan_explore=1)
    assert run.summary["model_updates"] == 0 < run.summary["imagined_steps"]
    assert run.summary["eval_planning"]["eval"].keys() == run.summary["eval"].keys()
    assert "Planning/success_ood_0.35" in run.rows[-1]
