"""Real runs in which something dies, stalls or goes wrong."""

import os
import signal
import sys
from pathlib import Path

import pytest

from dyna_dqn.store.run_folder import open_checkpoint
from tests import chaos, simulator
from tests.runs import CORRIDOR, Run, assert_steps_only_rise, train

pytestmark = pytest.mark.slow

ENDLESS = CORRIDOR | {
    "steps_stop": 10**6,
    "checkpoint_seconds": 0.5,
    "method": "DQN",
    "num_explorers": 1,
}


def test_workers_that_die_or_stall_are_named_and_restarted(tmp_path):
    with Run(tmp_path, env_kwargs={"seconds": 0.005}, steps_stop=2000, stall_timeout=8) as run:
        run.until_step(200)
        children = run.children()
        children["explorer-0"].suspend()
        children["evaluator"].kill()
        children["dyna-0"].kill()
        run.finish()
    assert "explorer-0 stalled" in run.output
    assert "evaluator was killed by SIGKILL" in run.output
    assert "dyna-0 was killed by SIGKILL" in run.output
    assert run.summary["real_steps"] == run.rows[-1]["Buffer/real"] == 2000
    assert run.summary["eval"]["train"]["success"] == 1


def test_restarts_are_bounded_and_the_traceback_is_shown(tmp_path):
    run = train(tmp_path, ENDLESS, status=1, env_kwargs={"fault": "raise"}, max_restarts=1)
    assert "explorer-0 raised RuntimeError: the corridor fell in (after 1 restarts)" in run.output
    assert "games.py" in run.output
    assert run.summary["status"] == "failed"
    assert open_checkpoint(run.folder).counters["real_steps"] == run.summary["real_steps"] > 0


def test_a_game_that_keeps_crashing_but_makes_progress_finishes(tmp_path):
    (long := tmp_path / ("t" * 120)).mkdir()
    game = simulator.settings(str(tmp_path), forks=True, crash_every=300)
    how = {"prefix": ["env", f"TMPDIR={long}"], "learning_starts": 10**4}
    how |= {"final_episodes": 40, "eval_every_steps": 10**4}
    run = train(tmp_path, ENDLESS | game, steps_stop=900, max_restarts=2, **how)
    assert run.output.count("evaluator was killed by SIGSEGV") >= 2
    assert run.summary["eval"]["train"]["episodes"] == 40
    assert run.output.count("explorer-0 was killed by SIGSEGV; restarting it (1 of 2)") >= 3
    assert run.summary["real_steps"] == 900
    assert not simulator.alive(str(tmp_path))


TAKE_TERMINAL = """
import fcntl, os, sys, termios
fcntl.ioctl(1, termios.TIOCSCTTY, 0)
os.execvp(sys.argv[1], sys.argv[1:])
"""


def test_closing_the_terminal_saves_unless_under_nohup(tmp_path):
    settings = ENDLESS | simulator.settings(str(tmp_path), chatty=True) | {"max_restarts": 0}
    settings |= {"checkpoint_seconds": 999, "learning_starts": 10**6}
    screen, terminal = os.openpty()
    prefix = [sys.executable, "-c", TAKE_TERMINAL]
    with Run(tmp_path, settings, prefix=prefix, stdout=terminal) as run:
        os.close(terminal)
        run.until(lambda: os.read(screen, 10**5) and run.rows)
        os.close(screen)
        run.finish(128 + signal.SIGHUP)
    assert open_checkpoint(run.folder).counters["real_steps"] == run.summary["real_steps"] > 0
    with Run(tmp_path, settings, prefix=["nohup"]) as run:
        run.until_step(run.rows[-1]["step"] + 200)
        os.killpg(run.process.pid, signal.SIGHUP)
        run.until_step(run.rows[-1]["step"] + 1000)
        os.killpg(run.process.pid, signal.SIGTERM)  # which kills the game's engines too
        run.finish(128 + signal.SIGTERM)
    assert not simulator.alive(str(tmp_path))


def test_a_nan_stops_the_run_and_reaches_no_checkpoint(tmp_path):
    run = train(tmp_path, ENDLESS, status=1, env_kwargs={"fault": "nan"})
    assert "explorer-0" in run.output
    assert "a reward from the environment" in run.output
    assert "restarting" not in run.output
    assert set(open_checkpoint(run.folder)["replay/reward"].tolist()) <= {0, 1}


def test_a_loss_that_blows_up_is_named(tmp_path):
    run = train(tmp_path, ENDLESS, status=1, lr=1e30, layer_norm=0)
    assert "learner" in run.output
    assert "the Q loss" in run.output


@pytest.mark.parametrize("victim", ["learner", "manager"])
def test_the_run_fails_with_its_checkpoint_whole(tmp_path, victim):
    with Run(tmp_path, ENDLESS) as run:
        run.until(lambda: list(tmp_path.rglob("step_*.npz")))
        run.children()[victim].kill()
        run.finish(1)
        assert not run.survivors()
    assert f"{victim} was killed by SIGKILL" in run.output
    assert run.summary["status"] == "failed"
    assert "optimizer" in open_checkpoint(run.folder)


def test_nothing_outlives_a_killed_main_process_and_its_lock_is_free(tmp_path):
    with Run(tmp_path, ENDLESS) as run:
        run.until_step(300)
        run.until(lambda: list(tmp_path.rglob("step_*.npz")))
        shared = {
            Path(region.path)
            for child in run.children().values()
            for region in child.memory_maps()
            if region.path.startswith("/dev/shm/")
        }
        run.process.kill()
        run.until_all_gone()
    assert not any(path.exists() for path in shared)
    step = open_checkpoint(run.folder).counters["real_steps"]
    run = train(tmp_path, ENDLESS, steps_stop=step + 300)
    assert run.summary["real_steps"] == step + 300
    assert_steps_only_rise(run)


def test_a_second_ctrl_c_stops_at_once(tmp_path):
    with Run(tmp_path, ENDLESS | simulator.settings(str(tmp_path))) as run:
        run.until_step(100)
        run.children()["learner"].suspend()  # so that the first can never finish
        os.killpg(run.process.pid, signal.SIGINT)
        run.until_output("Ctrl-C again")
        os.killpg(run.process.pid, signal.SIGINT)
        run.finish(130)
        assert not run.survivors() and not simulator.alive(str(tmp_path))


def test_chaos(tmp_path):
    chaos.begin(logdir := tmp_path / chaos.RICH)
    steps = [chaos.play_round(logdir, number).step for number in (1, 6)]
    assert steps == sorted(steps)
    assert steps[-1] > chaos.FIRST_FINISH
