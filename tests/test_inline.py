"""Runs in the calling process, callbacks, and debugging."""

import subprocess
import sys

import numpy as np
import psutil
import pytest

from dyna_dqn import api
from dyna_dqn.store.metric_rows import read_rows
from dyna_dqn.store.run_folder import open_checkpoint
from tests.games import Corridor
from tests.runs import CORRIDOR, ROOT

pytestmark = pytest.mark.slow

QUICK = CORRIDOR | {"method": "DQN", "steps_stop": 600, "eval_every_steps": 200}


def test_inline_gives_the_weights_of_lock_step_even_if_the_game_uses_global_randomness(
    tmp_path, tensorflow
):
    class Slippery(Corridor):
        def step(self, action):
            return super().step(action if np.random.random() < 0.8 else 1 - action)

    settings = CORRIDOR | {"game": Slippery, "max_episode_steps": 20, "steps_stop": 800}
    settings |= {"num_explorers": 3, "size_ensemble": 2, "uncertainty_limit": 0.1}
    np.random.seed(5)
    ours, theirs = (
        open_checkpoint(api.train(settings | {"logdir": tmp_path / how, how: 1}).folder)
        for how in ("inline", "deterministic")
    )
    assert np.random.random() == np.random.RandomState(5).random()
    assert ours.counters["imagined_used"] > 0 < ours.counters["dropped_steps"]
    for name in ours:
        assert np.array_equal(ours[name], theirs[name]), name


@pytest.mark.lowest
def test_a_callback_gets_each_line_and_no_process_is_started(tmp_path, tensorflow):
    lines, children = [], set(psutil.Process().children())

    def note(step, metrics):
        lines.append({"step": step, **metrics})
        assert set(psutil.Process().children()) <= children

    result = api.train(QUICK | {"logdir": tmp_path, "inline": 1}, callback=note)
    assert lines == read_rows(result.folder / "metrics.jsonl")
    assert lines[-1]["step"] == 600 and "Performance/eval" in lines[-1]


@pytest.mark.parametrize("inline", [0, 1])
def test_a_callback_stops_the_run_saved(tmp_path, tensorflow, inline):
    settings = QUICK | {"logdir": tmp_path, "inline": inline, "steps_stop": 10**6}
    result = api.train(settings, callback=lambda step, _: step < 300)
    assert (result.summary["status"], result.exit_status) == ("interrupted", 0)
    assert (
        open_checkpoint(result.folder).counters["real_steps"] == result.summary["real_steps"] >= 300
    )


def test_a_failing_callback_or_game_loses_nothing(tmp_path, tensorflow):
    settings = QUICK | {"logdir": tmp_path, "inline": 1}
    with pytest.raises(ZeroDivisionError):
        api.train(settings, callback=lambda step, _: 1 / 0)
    with pytest.raises(api.RunError, match="the corridor fell in") as failure:
        api.train(settings | {"seed": 1, "env_kwargs": {"fault": "raise"}})
    assert isinstance(failure.value.__cause__, RuntimeError)
    for seed in "01":
        assert open_checkpoint(next(tmp_path.glob(f"*/*/*/{seed}"))).counters["real_steps"] > 0


STOPPING = """
from dyna_dqn.agents.dqn import DQN

class Stopping(DQN):
    def loss(self, batch, target):
        if not self.counters.updates:
            breakpoint()
        return super().loss(batch, target)
"""


@pytest.mark.parametrize(
    ("eager", "said"), [(1, "rewards: (32,) float32"), (0, "it works with --eager 1")]
)
def test_a_breakpoint_in_a_loss(tmp_path, eager, said):
    (tmp_path / "stopping.py").write_text(STOPPING)
    settings = QUICK | {"method": "stopping:Stopping", "steps_stop": 110, "updates_per_call": 1}
    done = subprocess.run(
        [sys.executable, ROOT / "main.py", f"--eager={eager}"]
        + [f"--{name}={value}" for name, value in settings.items()],
        input="!x = batch.reward.numpy(); print('rewards:', x.shape, x.dtype)\ncontinue\n",
        cwd=tmp_path,
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert said in done.stdout + done.stderr
