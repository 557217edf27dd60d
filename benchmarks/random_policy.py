"""What uniformly random actions score on a run's held-out levels.

python -m benchmarks.random_policy RUN/config.yaml
"""

import sys
from pathlib import Path

import numpy as np

from dyna_dqn import seeds
from dyna_dqn.config import Config
from dyna_dqn.envs import open_game
from dyna_dqn.envs.scoring import Scorer
from dyna_dqn.experiments.statistics import mean
from dyna_dqn.settings.files import read_settings


def main(path: Path) -> None:
    config = Config(**read_settings(path))
    game, rng = open_game(config), np.random.default_rng(0)
    levels = [{"seed": s} for s in seeds.evaluation_levels(config.eval_seed, config.final_episodes)]
    for split, arguments in game.splits.items():
        scorer = Scorer(game, arguments)
        episodes = scorer.play(lambda o: game.spec.random_actions(o, rng), levels, repeatable=False)
        value, low, high = mean([episode.total_reward for episode in episodes])
        print(f"{split}: return {value:.2f} [{low:.2f}, {high:.2f}] over {len(levels)} episodes")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
