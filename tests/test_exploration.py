"""Ways to explore."""

from functools import partial

import numpy as np
import pytest

from benchmarks.finite_games import Finite
from dyna_dqn.agents.dqn import DQN
from dyna_dqn.agents.exploration.novelty import Novelty
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.mp.env_generator import LevelSource
from dyna_dqn.mp.explorer import Explorer
from dyna_dqn.mp.messages import Collect
from dyna_dqn.specs import Spec, Transitions
from tests.agents import fake_actor

SPEC = Spec("discrete", (1,), 5, (2,))


def actions(obs, steps, epsilon=1.0, **settings):
    settings = {"novelty": 0} | settings
    agent = fake_actor(
        SPEC, Config(method="DQN", envs_per_explorer=len(obs), **settings), method=DQN
    )
    return np.array([agent.choose_actions(np.int32(obs), epsilon) for _ in range(steps)])


def test_novelty_tries_every_action_in_an_observation_before_any_again():
    rounds = actions([[0], [1]], 20, novelty=1).T.reshape(8, 5)
    assert (np.sort(rounds) == np.arange(5)).all()
    assert len(np.unique(rounds, axis=0)) > 4


def explored(name, steps, epsilon=1, **settings):
    config = Config(game=name, method="DQN", **settings)
    game = open_game(config)
    explorer = Explorer(game, fake_actor(game.spec, config, method=DQN), LevelSource(game), 0)
    order = Collect(128, 128, epsilon)
    return Transitions.join([explorer.work(order).transitions for _ in range(steps // 128)])


def test_novelty_carries_over_to_new_mazes():
    ours, chance = (explored("RandDistShift-v0", 3000, novelty=x).reward.sum() for x in (1, 0))
    assert ours > 4 * max(chance, 1)


def test_novelty_leads_over_known_ground():
    """Chance would find this Deep Sea's treasure once in 10,240 steps."""
    assert (explored("bsuite/deep_sea/0", 4000, novelty=1).reward > 0).sum() >= 5


def test_optimism_explores_without_epsilon():
    found = explored("bsuite/deep_sea/0", 4000, epsilon=0, novelty=0, optimism=1).reward > 0
    assert found.sum() >= 5


@pytest.mark.parametrize(("optimism", "taken"), [(0.3, [0, 0, 0]), (0.5, [0, 1, 0])])
def test_optimism_adds_its_share_of_the_bonus_to_q(optimism, taken):
    """Action 0 leads by 0.24, and its bonus halves each time that it is taken."""
    config = Config(method="DQN", envs_per_explorer=1, novelty=0, optimism=optimism)
    agent = fake_actor(SPEC, config, method=DQN)
    agent.q_values = lambda obs: np.array([[0.24, 0, -1, -1, -1]])
    assert [agent.choose_actions(np.int32([[0]]), 0)[0] for _ in taken] == taken


def step_to(following, reward, terminated):
    column = partial(np.full, 1)
    obs, no = np.zeros((1, 1), np.int32), column(False)
    return Transitions(
        obs, column(0), column(reward), obs + following, column(terminated), no, 0 * no
    )


@pytest.mark.parametrize(
    ("following", "terminated", "worth"),
    [(1, False, (0.5 + 0.1 / 2 + 0.9) / 2), (1, True, 0.5), (0, False, (0.5 + 0.95) / 2)],
)
def test_an_actions_worth_halves_and_then_moves_halfway_to_its_target(following, terminated, worth):
    novelty, step = Novelty(SPEC, 1, None), step_to(following, 1.0, terminated)
    novelty.remember(step.obs, step.action)
    assert novelty.visits[1:].tolist() == [[1], [0.5]]
    novelty.learn(step)
    assert novelty.visits[2] == pytest.approx([worth])


def test_novelty_does_not_prefer_an_ending_that_pays():
    taken = explored(partial(Finite, "Gamble", "discrete"), 2000, novelty=1).action
    assert taken.mean() == pytest.approx(0.5, abs=0.05)


def test_novelty_lets_an_action_be_kept_up_where_nothing_comes_twice():
    config = Config(game="MountainCar-v0", method="DQN", envs_per_explorer=64, persistence=3)
    agent, rng = fake_actor(open_game(config).spec, config, method=DQN), np.random.default_rng(0)
    taken = np.array([agent.choose_actions(rng.random((64, 2), "f4"), 1) for _ in range(200)])
    assert config.novelty
    assert (taken[1:] != taken[:-1]).mean() == pytest.approx(2 / 3 * 49 / 66, abs=0.02)


def test_persistence_keeps_an_action_up_for_as_long_as_its_odds_say():
    """Lengths of 1, 2 and 3 have odds of 36, 9 and 4, so a choice lasts 66/49 steps."""
    taken = actions([[0]] * 8, 2000, persistence=3)
    assert (taken[1:] != taken[:-1]).mean() == pytest.approx(0.8 * 49 / 66, abs=0.015)
    assert not actions([[0]] * 8, 50, epsilon=0, persistence=3).any()


def test_an_action_is_not_kept_up_beyond_its_episode():
    """Every episode is one step, so each action is drawn afresh."""
    config = Config(game=partial(Finite, "Gamble", "vector"), method="DQN", envs_per_explorer=1)
    game = open_game(config)
    explorer = Explorer(game, fake_actor(game.spec, config, method=DQN), LevelSource(game), 0)
    actions = explorer.work(Collect(2000, 2000, epsilon=1, model_ready=False)).transitions.action
    assert config.persistence > 1
    assert (actions[1:] == actions[:-1]).mean() == pytest.approx(0.5, abs=0.05)


def test_each_class_has_counts_of_its_own():
    spec, rng = Spec("discrete", (1,), 2, (8,)), np.random.default_rng(0)
    novelty, obs = Novelty(spec, 1, focus=None), np.arange(8, dtype=np.int32)[:, None]
    novelty.remember(obs, obs[:, 0] % 2)
    for _ in range(10):
        assert novelty.most_novel(obs, rng).tolist() == [1, 0] * 4
