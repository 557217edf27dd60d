"""Exploring without a model."""

import numpy as np
import pytest

from dyna_dqn.agents.dqn import DQN
from dyna_dqn.config import Config
from dyna_dqn.specs import Spec
from tests.agents import fake_actor

SPEC = Spec("discrete", (1,), 5, (2,))


def actions(obs, steps, epsilon=1.0, **settings):
    agent = fake_actor(
        SPEC, Config(method="DQN", envs_per_explorer=len(obs), **settings), method=DQN
    )
    return np.array([agent.choose_actions(np.int32(obs), epsilon) for _ in range(steps)])


def test_novelty_tries_every_action_in_an_observation_before_any_again():
    rounds = actions([[0], [1]], 20, novelty=1).T.reshape(8, 5)
    assert (np.sort(rounds) == np.arange(5)).all()
    assert len(np.unique(rounds, axis=0)) > 4


def test_persistence_keeps_an_action_up_for_as_long_as_its_odds_say():
    """Lengths of 1, 2 and 3 have odds of 36, 9 and 4, so a choice lasts 66/49 steps."""
    taken = actions([[0]] * 8, 2000, persistence=3)
    assert (taken[1:] != taken[:-1]).mean() == pytest.approx(0.8 * 49 / 66, abs=0.015)
    assert not actions([[0]] * 8, 50, epsilon=0, persistence=3).any()
