"""Run folders that a release wrote. outputs.json has what that release's own code made of them."""

import json
import shutil

import numpy as np
import pytest

from dyna_dqn import api
from dyna_dqn.store.run_folder import open_checkpoint
from tests.runs import ROOT, assert_steps_only_rise, train

FORMAT_1 = ROOT / "tests" / "fixtures" / "format_1"
OUTPUTS = json.loads((FORMAT_1 / "outputs.json").read_text())


@pytest.mark.parametrize("game", OUTPUTS)
def test_the_networks_give_what_they_gave_in_their_release(tensorflow, game):
    policy = api.load_policy(FORMAT_1 / game / "DQN_Dyna/default/0")
    with policy.game.make() as env:
        obs = policy.game.encode([env.reset(seed=seed)[0] for seed in range(4)])
    assert policy.q_values(obs) == pytest.approx(np.array(OUTPUTS[game]["q_values"]), abs=1e-4)
    imagined = policy.dynamics.step(obs, np.arange(4) % 2, np.random.default_rng(0)).next_obs
    sums = imagined.reshape(4, -1).sum(axis=1)
    assert sums == pytest.approx(np.array(OUTPUTS[game]["next_obs"]), abs=1e-4)


def test_a_run_resumes_from_its_config_file(tmp_path, tensorflow):
    game = "tests.games_Corridor-v0"
    shutil.copytree(FORMAT_1 / game, tmp_path / "runs" / game)
    (saved,) = tmp_path.glob("runs/*/*/*/*/config.yaml")
    before = open_checkpoint(saved.parent).counters
    assert api.load_policy(saved.parent).act([0, 1, 2, 3]).tolist() == [1] * 4
    run = train(tmp_path / "runs", {"config": saved}, steps_stop=before["real_steps"] + 200)
    assert run.summary["updates"] == pytest.approx(before["updates"] + 100, abs=16)
    assert run.rows[-1]["Buffer/real"] == before["real_steps"] + 200
    assert run.summary["eval"]["train"]["success"] == 1
    assert_steps_only_rise(run)
