"""Every state, whether real, logged or imagined, holds the action that led to it."""

import itertools

import numpy as np
import pytest

from dyna_dqn import api
from dyna_dqn.agents import logged, weights
from dyna_dqn.agents.methods import make_learner
from dyna_dqn.agents.policy import Policy
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.collection import Collector
from dyna_dqn.experiments.collect.episodes import from_replay
from dyna_dqn.experiments.saved_run import SavedRun, SavedRunSettings
from dyna_dqn.store import checkpoints

SMALL = {"game": "CartPole-v1", "size_hidden": 8, "size_model": 8, "gaussians": 1, "n_step": 1}


def learner(**settings):
    config = Config(**SMALL, **settings)
    return make_learner(open_game(config), config, 0)


@pytest.fixture(scope="module")
def agent(tensorflow):
    agent = learner(last_action=True)
    levels, rng = ({"seed": seed} for seed in itertools.count()), np.random.default_rng(0)
    collector = Collector(open_game(agent.config), 3, levels.__next__, to_states=agent.to_states)
    agent.observe(collector.collect(lambda obs: rng.integers(2, size=len(obs)), 200, 200)[0])
    return agent


def check(steps, firsts):
    linked = np.flatnonzero(steps.successor)
    following = linked + steps.successor[linked]
    assert len(linked) and (steps.next_obs[:, 4:] == np.eye(2)[steps.action]).all()
    assert (steps.obs[following] == steps.next_obs[linked]).all()
    assert (np.delete(steps.obs, following, axis=0)[:, 4:] == firsts).all()


def test_real_and_imagined_steps(agent):
    check(steps := agent.replay.get(np.arange(200)), firsts=0)
    assert steps.terminated.any()
    starts = steps.obs[steps.obs[:, 4] > 0][:64]
    for count in (5, agent.config.rollouts_per_order):  # step by step, and in one call
        check(agent.imagine(starts[:count], 3, 1.0).transitions, firsts=[1, 0])


@pytest.mark.parametrize("shown", [True, False])
def test_another_run_takes_its_replay(agent, shown, tmp_path):
    checkpoints.write(file := tmp_path / "0.npz", weights.meta(agent), weights.arrays(agent))
    heir = learner(last_action=shown, method="DQN")
    logged.fill(heir, open_game(heir.config), checkpoints.Checkpoint.open(file), lambda: None)
    ours, theirs = (each.replay.get(np.arange(200)) for each in (heir, agent))
    assert (ours.obs == theirs.obs[:, : 6 if shown else 4]).all()
    assert (ours.next_obs == theirs.next_obs[:, : 6 if shown else 4]).all()


def test_a_policy_takes_it_from_a_history_or_does_without(agent):
    policy, obs = Policy(open_game(agent.config), agent), np.ones((1, 4), np.float32)
    assert policy.states(obs, [([obs[0], obs[0]], [0, 1])]).tolist() == [[1, 1, 1, 1, 0, 1]]
    assert policy.states(obs, None).tolist() == [[1, 1, 1, 1, 0, 0]]
    assert policy.act(obs).shape == (1,)


@pytest.mark.slow
def test_its_replay_becomes_a_dataset_whose_order_matters(tmp_path):
    asked = {"game": "CartPole-v1", "method": "DQN", "last_action": True, "steps_stop": 200}
    asked |= {"inline": True, "final_episodes": 1, "logdir": tmp_path}
    run = api.train(asked).folder
    rows = [*from_replay(SavedRun(str(run), SavedRunSettings()), None)]
    assert sum(len(each.actions) for each in rows) == 200 and rows[0].seen[0].obs.shape == (4,)

    obs, no = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 9, 4)), np.zeros(9, bool)
    columns = {"observations": obs[0], "next_observations": obs[1], "rewards": np.ones(9)}
    np.savez(tmp_path / "x.npz", actions=no * 1, terminations=no, truncations=no, **columns)
    with pytest.raises(api.UsageError, match="last_action"):
        api.train(asked | {"dataset": tmp_path / "x.npz", "comments": "shuffled"})
