"""Rollouts made in one compiled call, and compiled code that two copies share."""

from types import SimpleNamespace

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("tensorflow")


def countdown():
    """An observation is (steps left, last action). Action 1 is masked, and 2 is the best."""
    import tensorflow as tf

    from dyna_dqn.models.q_network import ILLEGAL
    from dyna_dqn.specs import Outcome

    def sample(obs, action, seed):
        left = obs[:, 0] - 1
        reward = tf.cast(10 * left + action, tf.float32)
        return Outcome(tf.stack([left, action], 1), reward, left == 0, reward / 2)

    def q_values(obs):
        return tf.tile([[0.0, ILLEGAL, 1.0]], [obs.shape[0], 1])

    return SimpleNamespace(q_values=q_values), SimpleNamespace(sample=sample)


@pytest.mark.parametrize("count", [5, 150])
def test_every_start_gets_its_own_steps_however_early_others_end(count):
    from dyna_dqn.models.rolling import Roller

    roller, rng = Roller(*countdown(), longest=6), np.random.default_rng(0)
    for horizon, least in ((6, 1), (6, 7), (2, 1)):
        left = rng.integers(least, 9, count, np.int32)
        rolled = roller(np.column_stack([left, 0 * left]), horizon, 0.5, rng)
        actions = []
        for depth in range(horizon):
            going = np.flatnonzero(left > depth)
            action, outcome = rolled.at(depth, going)
            after = left[going] - depth - 1
            assert (outcome.next_obs == np.column_stack([after, action])).all()
            assert (outcome.reward == 10 * after + action).all()
            assert (outcome.terminated == (after == 0)).all()
            assert (outcome.uncertainty == outcome.reward / 2).all()
            actions += action.tolist()
        assert 1 not in actions
        error = np.sqrt(0.25 * 0.75 / len(actions))
        assert actions.count(0) / len(actions) == pytest.approx(0.25, abs=3 * error)


@pytest.fixture
def actors():
    from dyna_dqn.agents.methods import make_actor
    from dyna_dqn.config import Config
    from dyna_dqn.envs import open_game

    config = Config(game="CartPole-v1", size_hidden=8, size_model=8, gaussians=1)
    made = [make_actor(open_game(config), config, seed) for seed in range(2)]
    for actor in made:
        kernel = actor.policy.head.kernel
        kernel.assign(actor.rng.normal(size=kernel.shape))
    return made


def test_a_borrower_of_code_uses_its_own_weights(actors):
    from dyna_dqn.agents import weights

    obs = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)
    weights.share_code(*actors)
    for actor in (*actors[::-1], *actors):
        own = actor.policy.q_values(obs).numpy()
        assert actor.q_values(obs) == pytest.approx(own, abs=1e-5)
    assert not np.allclose(*(actor.q_values(obs) for actor in actors), atol=0.01)


def test_a_hook_that_acts_is_never_passed_over(actors):
    from dyna_dqn.agents.dyna import Dyna

    class Leftwards(Dyna):
        def rollout_actions(self, obs, epsilon):
            return np.zeros(len(obs), int)

    plain, own = actors
    own.__class__ = Leftwards
    starts = np.zeros((plain.config.rollouts_per_order, 4), np.float32)
    assert not own.imagine(starts, 2, 1.0).transitions.action.any()
    rows = plain.imagine(starts, 3, 1.0).transitions
    linked = np.flatnonzero(rows.successor)
    assert rows.action.any() and len(linked)
    assert (rows.obs[linked + rows.successor[linked]] == rows.next_obs[linked]).all()
