"""The share of scored first observations that training saw."""

import numpy as np
import pytest

from dyna_dqn.agents import weights
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.collection import Collector
from dyna_dqn.envs.familiarity import Familiarity, marks
from dyna_dqn.envs.scoring import Scorer
from tests.agents import fake_learner


def test_it_is_the_share_of_starts_that_equal_some_observation_of_training():
    game = open_game(Config(game="OpenGrid-v0", env_kwargs={"size": 6}, method="DQN"))
    agent, rng = fake_learner(game.spec, game.config.replace(n_step=1)), np.random.default_rng(0)
    levels = ({"seed": seed} for seed in range(1000, 2000))
    collector = Collector(game, 2, levels.__next__)
    steps, _ = collector.collect(lambda obs: rng.integers(5, size=len(obs)), 40, 40)
    agent.take_chunk(steps, None)

    scored = [{"seed": seed} for seed in range(50)]
    episodes = Scorer(game, {}).play(lambda obs: np.zeros(len(obs), int), scored)
    cells = [game.make().reset(**level)[0].argmax() for level in scored]
    expected = np.isin(cells, steps.obs.reshape(steps.size, -1).argmax(axis=1)).mean()
    assert 0.1 < expected < 0.9
    firsts, resumed = [episode.first for episode in episodes], Familiarity()
    resumed.restore(dict(weights.arrays(agent)))
    assert agent.familiarity.share(firsts) == resumed.share(firsts) == pytest.approx(expected)


def test_it_stays_unknown_after_a_checkpoint_that_lacks_it():
    obs, resumed, again = np.eye(3), Familiarity(), Familiarity()
    resumed.restore({})
    resumed.note(obs)
    again.restore(resumed.state())
    assert resumed.share(marks(obs).tolist()) is again.share(marks(obs).tolist()) is None
