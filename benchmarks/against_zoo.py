"""Stable-Baselines3's DQN and PPO on a sweep's games, with the settings of RL Zoo.

    python -m benchmarks.against_zoo suite FILE.csv --seeds 0 1 2 3 4

Runs that FILE lacks are added to it, for `benchmarks.scores` to print. They have the sweep's
training levels, scored levels and steps, which PPO rounds up to a whole batch. MiniGrid is seen in
part, as the Zoo has it. PPO is scored with its own random choices, which keep it out of loops.
"""

import argparse
import itertools
import json
import subprocess
from pathlib import Path
from typing import Any

import pandas as pd

from dyna_dqn.config import Config
from dyna_dqn.experiments.sweep import sweep_file
from dyna_dqn.experiments.sweep.sweep_file import GameEntry, SweepFile

from . import peers
from .harness import ROOT

_KEY = ["game", "arm", "seed"]


def run(sweep: SweepFile, game: GameEntry, learner: str, seed: int) -> dict[str, Any]:
    given = {name: values[0] for name, values in (sweep.settings | game.settings).items()}
    ours, split = Config(**given).settled(), game.scoring.split or "train"
    given |= {"seed": seed, "steps_stop": ours.steps_stop, "final_episodes": ours.final_episodes}
    given |= {"full_view": False} if game.id.startswith("MiniGrid") else {}
    job = json.dumps([learner, given, split])
    command = [str(peers.python("sb3", *peers.SB3)), "-m", "benchmarks.zoo_peer", job]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    row = {"game": game.id, "arm": f"SB3 {learner}", "split": split, "seed": seed}
    return row | dict(json.loads(output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep")
    parser.add_argument("file", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", required=True)
    asked = parser.parse_args()
    sweep = sweep_file.read(sweep_file.locate(asked.sweep))
    rows = pd.read_csv(asked.file) if asked.file.exists() else pd.DataFrame(columns=_KEY)
    for seed, game, learner in itertools.product(asked.seeds, sweep.games.values(), ("DQN", "PPO")):
        if not (rows[_KEY] == [game.id, f"SB3 {learner}", seed]).all(axis=1).any():
            rows = pd.concat([rows, pd.DataFrame([run(sweep, game, learner, seed)])])
            rows.to_csv(asked.file, index=False)


if __name__ == "__main__":
    main()
