"""When Q is reset, and how much of it."""

import numpy as np
import pytest

from dyna_dqn.config import Config
from dyna_dqn.envs import open_game


def test_resets_are_evenly_spaced_and_keep_half_of_the_first_layer(tensorflow):
    from dyna_dqn.agents.methods import make_learner

    config = Config(game="CartPole-v1", method="DQN", resets=3, steps_stop=1000, size_hidden=8)
    agent, found = make_learner(open_game(config), config, 0), []
    first, second = (layer.kernel for layer in agent.online.hidden)
    for step in range(50, 1001, 50):
        for kernel in (first, second, agent.online.head.kernel):
            kernel.assign(np.full(kernel.shape, 100))
        agent.count_steps(50, 0)
        if second.numpy().max() < 100:
            found.append(step)
            assert first.numpy() == pytest.approx(50, abs=0.5)
            assert 0 < np.abs(second.numpy()).max() < 1
            assert not agent.online.head.kernel.numpy().any()
    assert found == [250, 500, 750]
