"""Plays games as a run would, with no agent."""

import numpy as np

from dyna_dqn.config import Config
from dyna_dqn.envs.collection import Collector
from dyna_dqn.mp import game_checks, preflight


def fitted(**settings):
    config = Config(**{"steps_stop": 1000} | settings)
    return game_checks.fit_to_game(config, preflight.check_settings(config))


def collect(game, act=None, steps=40):
    rng, levels = np.random.default_rng(0), ({"seed": seed} for seed in range(1000))
    act = act or (lambda obs: game.spec.random_actions(obs, rng))
    return Collector(game, 1, levels.__next__).collect(act, steps, steps)
