"""A real run whose every real step comes from `join` commands."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from dyna_dqn.store.run_folder import open_checkpoint

MAIN = Path(__file__).parents[1] / "main.py"
STEPS = 1200
GAME = '''
import os, pathlib, time
import gymnasium as gym
import numpy as np
import pytest

pytestmark = pytest.mark.slow

steps = 0

class Cue(gym.Env):
    """Pays for naming the first entry's sign. The noise makes every observation unique."""

    observation_space = gym.spaces.Box(-1, 1, (3,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = np.float32([self.np_random.choice([-1, 1]), *self.np_random.random(2)])
        return self.obs, {}

    def step(self, action):
        global steps
        steps += 1
        # A remote explorer halts in the middle of a chunk, until the test lets it go on.
        while steps == 100 and "JOIN" in os.environ and not os.path.exists("go"):
            pathlib.Path(os.environ["JOIN"]).touch()
            time.sleep(0.1)
        right = bool(action == (self.obs[0] > 0))
        return self.obs, float(right), True, False, {"is_success": right}

gym.register("Cue-v0", Cue)
'''
SETTINGS = f"""
    --game cue:Cue-v0 --method DQN_Dyna --num_explorers 0 --steps_stop {STEPS} --logdir runs
    --type_extractor mlp --world_model mlp --size_hidden 16 --size_model 16 --lr 0.01
    --size_chunk 32 --size_batch 32 --learning_starts 64 --updates_per_step 0.5
    --model_warmup 20 --model_updates_per_step 0.1 --imagined_per_step 2 --rollouts_per_order 16
    --final_episodes 50 --log_every_steps 100 --key_file run.key
"""


def test_a_run_fed_by_joins_learns_through_a_resume_and_a_kill(tmp_path):
    (tmp_path / "cue.py").write_text(GAME)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    output = tmp_path / "output"

    def start(arguments, **variables):
        file = stack.enter_context(output.open("a"))
        command = [sys.executable, MAIN, *arguments.split()]
        options = {"cwd": tmp_path, "env": os.environ | variables, "stdout": file, "stderr": file}
        process = stack.enter_context(subprocess.Popen(command, **options))
        stack.callback(process.kill)
        return process

    def join(name, flags=""):
        flags += f" --key_file run.key --allow cue --host_name {name}"
        return start(f"join {port} {flags}", JOIN=name)

    def wait(condition, *processes):
        while not condition():
            assert all(process.poll() is None for process in processes), output.read_text()
            time.sleep(0.1)

    with ExitStack() as stack:
        run = start(f"{SETTINGS} --listen {port}")
        wait(lambda: "Listening" in output.read_text(), run)
        early = join("early", "--num_explorers 2 --num_dyna_explorers 1")
        wait((tmp_path / "early").exists, run, early)
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130, output.read_text()

        run, late = start(f"{SETTINGS} --listen {port}"), join("late")
        wait((tmp_path / "late").exists, run, early, late)
        late.kill()
        (tmp_path / "go").touch()
        wait(lambda: run.poll() is not None or early.poll() is not None)
        assert (run.wait(), early.wait()) == (0, 0), output.read_text()

    for news in ("lost the run", "Resuming", "explorer-0 died or lost its link", "has finished"):
        assert news in output.read_text()
    folder = next(tmp_path.glob("runs/**/summary.json")).parent
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["real_steps"] == STEPS and summary["imagined_steps"] > 0
    assert summary["eval"]["train"]["success"] >= 0.95
    replayed = open_checkpoint(folder)["replay/obs"]
    assert len(replayed) == len(np.unique(replayed, axis=0)) == STEPS
    metrics = (folder / "metrics.jsonl").read_text()
    for tag in ("Hosts/sps/early", "Hosts/sps/late", "Hosts/lag/early", "Other/explorers"):
        assert tag in metrics
    assert "sent away" not in output.read_text()
