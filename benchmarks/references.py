"""The returns of a random policy and of the scripted best one, on the reported levels.

python -m benchmarks.references
"""

import numpy as np

from dyna_dqn import seeds
from dyna_dqn.config import Config
from dyna_dqn.envs import factored, open_game
from dyna_dqn.envs.scoring import Scorer
from dyna_dqn.experiments.statistics import mean

EPISODES = 1000


def main(name: str) -> None:
    game, rng = open_game(Config(game=name)), np.random.default_rng(0)
    levels = [{"seed": seed} for seed in seeds.evaluation_levels(0, EPISODES)]
    policies = {
        "random": lambda obs: game.spec.random_actions(obs, rng),
        "best": lambda obs: np.argmax(
            np.array([game.optimal_actions(each) for each in obs]), axis=1
        ),
    }
    for policy, act in policies.items():
        value, low, high = mean([e.total_reward for e in Scorer(game, {}).play(act, levels)])
        print(f"{name}, {policy}: {value:.2f} [{low:.2f}, {high:.2f}]")


if __name__ == "__main__":
    for each in factored.NAMES:
        main(each)
