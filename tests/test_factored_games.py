"""PanFlute, ButtonGrid, ProcMaze and OpenGrid, against their rules worked out another way."""

import numpy as np
import pytest
from scipy import ndimage

from dyna_dqn.config import Config
from dyna_dqn.envs import factored, open_game
from dyna_dqn.envs.factored.rules import ButtonGrid, OpenGrid, PanFlute, ProcMaze

UP, DOWN, LEFT, RIGHT = range(1, 5)


def without_jumps(rules):
    rules.jump = 0
    return rules


def play(rules, obs, actions=None, steps=200):
    """Returns the rewards and the last observation. Without `actions`, the best policy acts."""
    rng, rewards = np.random.default_rng(0), []
    for step in range(len(actions) if actions else steps):
        action = actions[step] if actions else rules.best_actions(obs).argmax()
        (obs,), (reward,), (ended,), _ = rules.step(obs[None], np.array([action]), rng)
        rewards.append(reward)
        if ended:
            break
    return rewards, obs


def planes(shape, *cells):
    obs = np.zeros(shape, np.uint8)
    obs[tuple(np.transpose(cells))] = 1
    return obs


def test_the_flute_pays_one_step_after_its_tune():
    rules = without_jumps(PanFlute(3))
    assert play(rules, np.zeros(6, np.uint8), [2, 1])[1].tolist() == [0, 1, 0, 0, 1, 0]
    assert np.flatnonzero(play(rules, np.zeros(6, np.uint8), steps=10)[0]).tolist() == [3, 6, 9]


def test_buttons_toggle_when_entered_and_a_payment_deals_again():
    rules, obs = without_jumps(ButtonGrid(3, 2)), planes((3, 3, 3), (0, 0, 0), (0, 1, 2), (0, 2, 2))
    assert play(rules, obs, [RIGHT, 0, UP])[1][0, 1].tolist() == [1, 1, 0]
    assert play(rules, obs, [RIGHT, LEFT, RIGHT])[1][0, 1].tolist() == [1, 0, 1]
    rewards, dealt = play(rules, obs, [RIGHT, RIGHT, 0])
    assert rewards == [0, 0, 1] and dealt.sum(axis=(0, 1)).tolist() == [1, 0, 2]


def test_the_best_way_may_cross_a_button_twice():
    obs = planes((3, 3, 3), (0, 0, 0), (0, 1, 1), (0, 2, 2))
    assert play(without_jumps(ButtonGrid(3, 2)), obs, steps=4)[0] == [0, 0, 0, 1]


@pytest.mark.parametrize("seed", range(20))
def test_a_maze_is_a_tree_and_its_best_policy_takes_the_one_way(seed):
    rules = without_jumps(ProcMaze(6))
    obs = rules.first(np.random.default_rng(seed))
    free = obs[..., 3] > 0
    passages = (free[1:] & free[:-1]).sum() + (free[:, 1:] & free[:, :-1]).sum()
    assert ndimage.label(free)[1] == 1 and passages == free.sum() - 1 > 15
    reached, distance = obs[..., 0] > 0, 0
    while not (reached & obs[..., 1]).any():
        reached, distance = ndimage.binary_dilation(reached, mask=free), distance + 1
    assert play(rules, obs)[0] == [-1] * (distance + 1)


def test_the_open_grid_ends_one_step_after_its_far_corner():
    rules, obs = without_jumps(OpenGrid(4)), planes((4, 4, 1), (0, 1, 0))
    assert len(play(rules, obs)[0]) == 3 + 2 + 1
    assert np.array_equal(play(rules, obs, [UP])[1], obs)


@pytest.mark.parametrize(
    ("rules", "chance"),
    [
        (PanFlute(5), 1 / 25),
        (ButtonGrid(3, 2), 1 / 90),
        (ProcMaze(5), 0.1 / 17),
        (OpenGrid(5), 0.02),
    ],
)
def test_a_step_may_jump_to_the_rewarding_state(rules, chance):
    rng, still = np.random.default_rng(1), np.zeros(50_000, int)
    obs = np.repeat(rules.first(rng)[None], len(still), axis=0)
    following = rules.step(rules.step(obs, still, rng).next_obs, still, rng)
    assert ((following.reward > 0) | following.terminated).mean() == pytest.approx(chance, rel=0.2)


@pytest.mark.parametrize("name", factored.NAMES)
def test_each_is_registered_with_true_dynamics_and_a_limit(name):
    game = open_game(Config(game=name, learn_dyna_model=0))
    with game.make() as env:
        obs = game.encode([env.reset(seed=0)[0]])
        assert env.spec.max_episode_steps == 200
    outcome = game.true_dynamics().step(obs, np.ones(1, int), np.random.default_rng(0))
    assert game.spec.valid(outcome.next_obs).all() and game.optimal_actions(obs[0]).any()
