"""Trains both methods on games with exact answers, and says how far from those each run ends.

python -m benchmarks.known_values [--only REGEX] [--seeds 0 1] [--parallel 2] [--logdir FOLDER]

Finished runs are kept, so the command can be stopped and given again.
"""

import argparse
import csv
import io
import multiprocessing
import re
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from tabulate import tabulate

from dyna_dqn import api

from . import exact
from .finite_games import TABLES, VIEWS

METHODS = ("DQN_Dyna", "DQN")
LIMITS = {"regret": 0.02, "q_error": 0.05, "odds_sigmas": 4.0, "reward_sigmas": 4.0}
_SMALL = {"game": "benchmarks.finite_games:Finite-v0", "final_episodes": 20}
_GYMNASIUM: dict[str, dict[str, Any]] = {
    "FrozenLake": {"game": "FrozenLake-v1", "final_episodes": 1000},
    "CliffWalking": {"game": "CliffWalking-v1", "env_kwargs": {"is_slippery": True}},
    "Taxi": {"game": "Taxi-v4", "env_kwargs": {"is_rainy": True}},
}
# These take longer to collect counts from which the best policy follows.
_LONGER = {
    ("CliffWalking", "DQN_Dyna"): 25_000,
    ("CliffWalking", "DQN"): 40_000,
    ("Taxi", "DQN"): 60_000,
}
_DISGUISES: dict[str, dict[str, Any]] = {
    "x1000": {"scale": 1000},
    "x0.001": {"scale": 0.001},
    "relabelled": {"relabel": 1},
}


def cases(seed: int) -> dict[str, dict[str, Any]]:
    """Returns each case's settings. Every seed has its own random game."""

    def small(name: str, view: str, **more: Any) -> dict[str, Any]:
        arguments = {"name": name, "view": view, "draw": 2000 + seed} | more
        steps = {"Ledge": 10_000, "Tangle": 20_000}.get(name, 5000)
        return _SMALL | {"env_kwargs": arguments, "steps_stop": steps}

    found = {f"{name} {view}": small(name, view) for name in TABLES for view in VIEWS}
    found |= {name: {"steps_stop": 20_000} | each for name, each in _GYMNASIUM.items()}
    for label, change in _DISGUISES.items() if seed == 0 else ():
        found |= {f"Tangle {view} {label}": small("Tangle", view, **change) for view in VIEWS}
    return found


def _for_method(case: str, method: str, settings: dict[str, Any]) -> dict[str, Any]:
    steps = _LONGER.get((case, method), settings["steps_stop"])
    return settings | {"method": method, "steps_stop": steps}


def run(job: tuple[str, dict[str, Any]]) -> dict[str, Any]:
    case, settings = job
    with redirect_stdout(io.StringIO()):
        own = {"comments": case.replace(" ", "_"), "inline": True, "eval_every_steps": 10**6}
        result = api.train(settings | own)
    if result.exit_status:
        raise SystemExit(result.exit_status)
    (scores,) = result.summary["eval"].values()
    row = {"case": case, "method": settings["method"], "seed": settings["seed"]}
    return row | {"return": scores["return"]} | exact.measure(result.folder)._asdict()


def is_right(row: dict[str, Any]) -> bool:
    return all(row[name] is None or row[name] <= limit for name, limit in LIMITS.items())


def _worst(errors: list[float | None]) -> float | None:
    return max((error for error in errors if error is not None), default=None)


def table(rows: list[dict[str, Any]]) -> str:
    groups = defaultdict(list)
    for row in rows:
        groups[row["case"], row["method"]].append(row)
    lines = []
    for names, runs in groups.items():
        worst = [_worst([run[name] for run in runs]) for name in exact.Errors._fields]
        missed = sum(not is_right(run) for run in runs)
        lines.append([*names, min(run["return"] for run in runs), *worst, f"{missed}/{len(runs)}"])
    headers = ["worst seed", "method", "return", *exact.Errors._fields, "missed"]
    return tabulate(lines, headers, floatfmt=".3f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the cases to run, as a regular expression")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--parallel", type=int, default=2)
    parser.add_argument("--logdir", type=Path, default=Path("runs/known_values"))
    asked = parser.parse_args()
    jobs = [
        (case, _for_method(case, method, settings) | {"seed": seed, "logdir": asked.logdir})
        for seed in asked.seeds
        for case, settings in cases(seed).items()
        for method in (METHODS[:1] if case.endswith(tuple(_DISGUISES)) else METHODS)
        if re.search(asked.only, f"{case} {method}")
    ]
    if not jobs:
        parser.error(f"--only matches none of: {', '.join(cases(0))}")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(asked.parallel, context, max_tasks_per_child=10) as pool:
        rows = list(pool.map(run, jobs))
    with (asked.logdir / "seeds.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    print(table(rows))


if __name__ == "__main__":
    main()
