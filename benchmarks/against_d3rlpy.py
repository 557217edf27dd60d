"""Learning from logged steps alone: Dyna, DQN, and d3rlpy's discrete CQL, BCQ and BC.

python -m benchmarks.against_d3rlpy FILE.csv [--seeds 0 1] [--arms Dyna 'CQL alpha=0.3']

Runs that FILE lacks are added to it, and then its table is printed. An arm is a learner and any
settings. `data` is the policy that made the data. d3rlpy is installed in .venv-d3rlpy.
"""

import argparse
import itertools
import pickle
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from dyna_dqn import api
from dyna_dqn.config import Config
from dyna_dqn.envs.logged.steps import chunks
from dyna_dqn.experiments.statistics import interquartile_mean
from dyna_dqn.models.inputs import features
from dyna_dqn.specs import Array, Spec, Transitions

from . import logged_data, peers
from .harness import NO_EVALUATION, ROOT
from .logged_data import EPSILONS, FIRST_TUNING_SEED, TASKS, score

UPDATES = 5000
OURS = {"Dyna": "DQN_Dyna", "DQN": "DQN"}
# d3rlpy's are the best of its trials on the tuning seed.
ARMS = ("data", "Dyna", "DQN", "CQL alpha=1", "BCQ beta=0.01", "BC beta=0.01")
_KEY = ["game", "data", "arm", "seed"]


def ours(name: str, data: Path, method: str, options: dict[str, Any], seed: int) -> float:
    own = {"method": method, "dataset": str(data), "offline_updates": UPDATES, "steps_stop": 0}
    own |= NO_EVALUATION | logged_data.settings(name) | {"seed": seed, "inline": True}
    with tempfile.TemporaryDirectory() as logdir:
        run = api.train(own | {"logdir": logdir} | options)
        policy = api.load_policy(run.folder)
        return score(policy.game, policy.greedy, seed)


def _inputs(spec: Spec, obs: Array) -> Array:
    """One-hot classes, as our networks get, and with channels first."""
    found = np.asarray(features(spec, obs), np.float32)
    return np.ascontiguousarray(np.moveaxis(found, -1, 1))


def theirs(name: str, data: Path, learner: str, options: dict[str, Any], seed: int) -> float:
    game = logged_data.game(name, dataset=str(data))
    spec, steps = game.spec, Transitions.join([*chunks(game)])
    columns: list[Any] = [_inputs(spec, steps.obs), steps.action, steps.reward, steps.terminated]
    columns += [steps.truncated & ~steps.terminated, spec.num_actions, spec.kind == "vector"]
    own = Config(**logged_data.settings(name), dataset=str(data), offline_updates=UPDATES).settled()
    like_ours: dict[str, Any] = {"batch_size": own.size_batch}
    if learner != "BC":  # d3rlpy's own 8,000 updates between copies are for a million in all
        like_ours |= {"gamma": own.gamma, "target_update_interval": own.target_every}
    options = like_ours | options
    command = [peers.python("d3rlpy", "d3rlpy==2.8.1"), ROOT / "benchmarks" / "d3rlpy_peer.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:

        def act(obs: Array) -> Array:
            assert peer.stdin and peer.stdout
            pickle.dump(_inputs(spec, obs), peer.stdin)
            peer.stdin.flush()
            return np.array(pickle.load(peer.stdout))

        assert peer.stdin
        pickle.dump((learner, options, columns, UPDATES, seed), peer.stdin)
        return score(game, act, seed)


def run(logdir: Path, name: str, quality: str, arm: str, seed: int) -> dict[str, Any]:
    learner, *given = arm.split()
    options = {key: yaml.safe_load(value) for key, value in (each.split("=") for each in given)}
    data, started = logged_data.dataset(logdir, name, quality, seed), time.monotonic()
    if learner == "data":
        policy = api.load_policy(logged_data.teacher(logdir, name, quality))
        act = logged_data.noisy(policy.game.spec, policy.greedy, EPSILONS[quality])
        earned = score(policy.game, act, seed, repeatable=False)
    elif learner in OURS:
        earned = ours(name, data, OURS[learner], options, seed)
    else:
        earned = theirs(name, data, learner, options, seed)
    row = dict(zip(_KEY, (name, quality, arm, seed), strict=True))
    return row | {"return": round(earned, 3), "wall_seconds": round(time.monotonic() - started)}


def table(rows: pd.DataFrame) -> str:
    """Scores are 0 for the random policy and 1 for the expert."""
    made = rows[rows.arm == "data"].pivot_table("return", "game", "data")
    low, high = (rows.game.map(made[quality]) for quality in ("random", "expert"))
    rows = rows.assign(score=(rows["return"] - low) / (high - low))
    means = rows.pivot_table("score", ["game", "data"], "arm", sort=False)
    for arm, own in rows.groupby("arm"):
        cells = [each.score for _, each in own.groupby(["game", "data"])]
        if len(cells) == len(TASKS) * len(EPSILONS):
            for label, value in zip(("", "from", "to"), interquartile_mean(cells), strict=True):
                means.loc[("IQM", label), arm] = value
    labelled = means.rename_axis(["game", "quality"]).reset_index()
    return str(labelled.to_markdown(index=False, floatfmt=".2f"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[], help="from 100 for tuning")
    parser.add_argument("--arms", nargs="+", default=ARMS)
    parser.add_argument("--logdir", type=Path, default=Path("runs/logged_data"))
    asked = parser.parse_args()
    rows = pd.read_csv(asked.file) if asked.file.exists() else pd.DataFrame(columns=_KEY)
    for seed, name, quality, arm in itertools.product(asked.seeds, TASKS, EPSILONS, asked.arms):
        key = name, quality, arm, seed
        if not (rows[_KEY] == [*key]).all(axis=1).any():
            rows = pd.concat([rows, pd.DataFrame([run(asked.logdir, *key)])])
            rows.to_csv(asked.file, index=False)
    for _, own in rows.groupby(rows.seed >= FIRST_TUNING_SEED):
        print(f"Seeds {sorted(set(own.seed))}\n{table(own.reset_index())}\n")


if __name__ == "__main__":
    main()
