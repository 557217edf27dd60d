"""`evaluate`, with policies whose scores are known. test_sweep_real.py has a trained one."""

import json

import numpy as np
import pytest

from dyna_dqn import api, seeds
from dyna_dqn.agents.policy import Policy
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.familiarity import Familiarity
from dyna_dqn.experiments import saved_run
from dyna_dqn.experiments.evaluate import scores as scorecard
from dyna_dqn.main import main
from dyna_dqn.store.run_folder import RunFolder
from tests.agents import fake_actor


class Scripted:
    """Takes optimal actions if it plans or its one weight is 1, and otherwise always action 0."""

    def __init__(self, checkpoint):
        self.config = Config(**checkpoint.meta["config"])
        self.game = open_game(self.config)
        self.agent = fake_actor(self.game.spec, self.config)
        self.dynamics = self.game.true_dynamics()
        self._good = bool(checkpoint["policy"][0])

    def scored(self, budget=0):
        return lambda obs: self.plan(obs, budget)

    def plan(self, obs, budget):
        if not (budget or self._good):
            return np.zeros(len(obs), int)
        return np.array([self.game.optimal_actions(each).argmax() for each in obs])


def write_run(tmp_path, monkeypatch, good=True, **settings):
    """Writes a bad policy at step 10 and, if `good`, an optimal one at step 20."""
    monkeypatch.setattr(saved_run, "policy_from", Scripted)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    config = Config(logdir=tmp_path, final_episodes=6, **settings)
    folder = RunFolder.of(config)
    folder.path.mkdir(parents=True)
    for step, weight in ((10, 0), (20, good)):
        meta = {"config": config.as_dict(), "counters": {"real_steps": step}}
        folder.checkpoints.add(step, meta, [("policy", np.array([weight], float))], keep=2)
    return folder.path


@pytest.fixture
def run(tmp_path, monkeypatch):
    return write_run(tmp_path, monkeypatch)


@pytest.fixture
def evaluate(capsys):
    def answer(*words):
        assert main(["evaluate", *map(str, words), "--json", "1"]) == 0
        return json.loads(capsys.readouterr().out)

    return answer


def test_an_optimal_policy_scores_full_marks_on_every_split(run, evaluate):
    answer = evaluate(run)
    assert list(answer["eval"]) == list(open_game(Config()).splits)
    assert answer["real_steps"] == 20 and "eval_planning" not in answer
    for card in answer["eval"].values():
        assert (card["success"], card["optimal_actions"], card["episodes"]) == (1, 1, 6)
        assert card["success_interval"] == pytest.approx([6 / (6 + 1.96**2), 1], abs=1e-4)


def test_checkpoints_are_chosen_and_planning_is_apart(run, evaluate):
    answer = evaluate(run, "--checkpoint", 10, "--split", "ood_0.55", "--plan_budget", 4)
    assert answer["real_steps"] == 10
    assert answer["eval"]["ood_0.55"]["success"] == 0
    assert answer["eval"]["ood_0.55"]["optimal_actions"] < 1
    assert answer["eval_planning"]["budget"] == 4
    assert answer["eval_planning"]["eval"]["ood_0.55"]["success"] == 1


def test_scores_match_episodes_played_by_hand(tmp_path, monkeypatch, evaluate):
    run = write_run(tmp_path, monkeypatch, good=False, game="CartPole-v1")
    env, returns = open_game(Config(game="CartPole-v1")).make(), []
    for seed in seeds.evaluation_levels(3, 9):
        env.reset(seed=seed)
        returns.append(next(step for step in range(1, 99) if env.step(0)[2]))
    answer = evaluate(run, "--episodes", 9, "--eval_seed", 3)
    card = answer["eval"]["train"]
    assert card["return"] == pytest.approx(np.mean(returns))
    assert card["return_std"] == pytest.approx(np.std(returns, ddof=1))
    assert card["return_interval"][0] < card["return"] < card["return_interval"][1]
    assert card["success"] is card["success_interval"] is card["optimal_actions"] is None
    assert evaluate(run, "--episodes", 9, "--eval_seed", 3) == answer
    changed = evaluate(run, "--env_kwargs", "{sutton_barto_reward: true}")
    assert changed["eval"]["train"]["return"] == -1


def test_the_share_of_optimal_actions_counts_decisions():
    game, marks = open_game(Config()), []

    def act(obs):
        best = game.optimal_actions(obs[0])
        marks.append(len(marks) != 2)  # the third decision is the only bad one
        return np.array([best.argmax() if marks[-1] else best.argmin()])

    policy = Policy(game, fake_actor(game.spec, game.config))
    policy.greedy = act
    card = scorecard.score(policy, 0, {}, [0], Familiarity())
    assert card["optimal_actions"] == 1 - 1 / len(marks)


def test_the_table(run, capsys):
    assert main(["evaluate", str(run), "--splits", "train", "--episodes", "1"]) == 0
    cells = [cell.strip() for cell in capsys.readouterr().out.splitlines()[-1].split("|")]
    assert cells[1:-1] == ["train", "1", "1.000 [0.207, 1.000]", "1.000", "-", "1.000", "-"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--split", "ood_35"], "Did you mean ood_0.35?"),
        (["--checkpoint", "best"], "no checkpoint 'best'"),
        (["--episodes", "0"], "episodes: must be at least 1"),
        (["--env_kwargs", "{sise: 3}"], "sise"),
        (["--env_kwargs", "{size: 12}"], "but training has"),
        (["--plan_budget", "5"], "--plan_budget needs a model"),
    ],
)
def test_bad_flags_are_refused_before_loading(tmp_path, monkeypatch, capsys, words, cause):
    run = write_run(tmp_path, monkeypatch, method="DQN")
    monkeypatch.delattr(api, "policy_from")
    assert main(["evaluate", str(run), *words]) == 2
    assert cause in capsys.readouterr().err


def test_a_folder_that_is_no_run(run, tmp_path, capsys):
    assert main(["evaluate", str(tmp_path)]) == 2
    assert f"a run inside it is {run}" in capsys.readouterr().err
