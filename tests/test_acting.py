import itertools

import numpy as np
import pytest

from dyna_dqn.agents.exploration.epsilon_greedy import epsilon_greedy
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.collection import Collector
from dyna_dqn.envs.scoring import Critic, Scorer, summarise
from dyna_dqn.errors import NonFiniteError
from dyna_dqn.replay.buffer import Replay
from dyna_dqn.specs import Episode, Spec


def always(action):
    return lambda obs: np.full(len(obs), action)


def actor(game, envs, first_seed=0, **settings):
    seeds = itertools.count(first_seed)
    game = open_game(Config(game=f"tests.games:{game}", **settings))
    return Collector(game, envs, lambda: {"seed": next(seeds)})


def test_the_next_observation_is_never_a_reset_one_and_endings_are_kept_apart():
    rows, episodes = actor("Clock-v0", envs=3).collect(always(0), 20, 20)
    assert (rows.next_obs - rows.obs == [0, 1]).all()
    last, even = rows.next_obs[:, 1] == 3, rows.obs[:, 0] % 2 == 0
    assert (rows.terminated == last & even).all()  # though the time limit strikes too
    assert (rows.truncated == last & ~even).all()
    assert episodes == [Episode(21, 3, None)] * 6


def test_successors_follow_each_episode_across_uneven_chunks():
    acting = actor("Clock-v0", envs=3)
    for steps in (7, 11, 8):
        rows, _ = acting.collect(always(1), steps, steps)
        linked = np.flatnonzero(rows.successor)
        assert rows.size == steps
        assert len(linked)
        assert (rows.obs[linked + rows.successor[linked]] == rows.next_obs[linked]).all()


def test_the_limit_on_episodes_is_exact():
    assert len(actor("Clock-v0", envs=8).collect(always(0), 100, 3)[1]) == 3


def test_training_sees_clipped_rewards_and_reports_raw_ones():
    rows, episodes = actor("Clock-v0", envs=1, clip_rewards=True).collect(always(0), 3, 1)
    assert rows.reward.tolist() == [1, 1, 1]
    assert episodes[0].total_reward == 21


def test_a_nan_is_named_at_its_source():
    with pytest.raises(NonFiniteError, match="reward from the environment"):
        actor("Corridor-v0", 1, 2**29, env_kwargs={"fault": "nan"}).collect(always(0), 99, 99)
    with pytest.raises(NonFiniteError, match="observation from the environment"):
        actor("Clock-v0", 1, np.inf).collect(always(0), 1, 1)


def test_epsilon_is_the_chance_of_a_uniform_action():
    actions = epsilon_greedy(
        Spec("vector", (1,), 3), zeros := np.zeros(20_000), zeros, 0.3, np.random.default_rng(0)
    )
    assert np.bincount(actions) / 20_000 == pytest.approx([0.8, 0.1, 0.1], abs=0.01)


def test_every_level_is_scored_once_and_in_order():
    game = open_game(Config(size_world=5))
    levels = [{"seed": seed} for seed in range(150)]

    def optimal(obs):
        return np.array([game.optimal_actions(each).argmax() for each in obs])

    together = Scorer(game, {}).play(optimal, levels)
    assert summarise(together) == {"success": 1.0, "return": 1.0, "episodes": 150}
    assert together[140:] == Scorer(game, {}).play(optimal, levels[140:])
    assert summarise(Scorer(game, {}).play(always(0), levels))["success"] == 0


@pytest.mark.parametrize(("envs", "size"), [(8, 8), (8, 3), (3, 7)])
def test_n_step_returns_cross_chunks_and_explorers(envs, size):
    """Every step pays 7, and an episode has three, so the return of each is known."""
    explorers = [actor("Clock-v0", envs, first_seed) for first_seed in (0, 1000)]
    replay = Replay(Spec("vector", (2,), 2), 100, np.random.default_rng(0), alpha=0)
    for turn in range(2 * envs * 9):  # to the end of an episode in every environment
        chunk, _ = (explorer := explorers[turn % 2]).collect(always(0), size, size)
        replay.add(chunk, regrets=np.zeros(chunk.size))
        replay.link(explorer.stream(chunk), chunk)
    batch, *_ = replay.sample(1000, 1.0, 1.0, 3)
    assert (batch.reward == 7 * (3 - batch.obs[:, 1])).all()
    assert (batch.next_obs == np.c_[batch.obs[:, 0], np.full(1000, 3)]).all()


@pytest.mark.parametrize(("clipped", "reward"), [(False, 7), (True, 1)])
def test_a_score_sets_the_first_value_beside_the_discounted_return(clipped, reward):
    game = open_game(Config(game="tests.games:Clock-v0", clip_rewards=clipped))
    critic = Critic(lambda obs: obs[:, :1] + 10 * obs[:, 1:] + [0, 0.5], gamma=0.5)
    levels = [{"seed": seed} for seed in range(5)]
    episodes = Scorer(game, {}).play(always(0), levels, critic=critic, at_once=2)
    assert [episode.estimate for episode in episodes] == [0.5, 1.5, 2.5, 3.5, 4.5]
    assert [episode.discounted for episode in episodes] == [1.75 * reward] * 5
