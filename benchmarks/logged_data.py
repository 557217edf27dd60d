"""Random, medium and expert data from four families of games, and how a policy is scored on them.

A teacher is Dyna with its defaults. As in D4RL (Fu et al., 2020), *medium* is the teacher when it
first gets a third of the way to a good score.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dyna_dqn import api, seeds
from dyna_dqn.config import Config
from dyna_dqn.envs import Game, open_game
from dyna_dqn.envs.collection import Act
from dyna_dqn.envs.scoring import Scorer
from dyna_dqn.experiments.collect import command as collect
from dyna_dqn.specs import Spec

from .harness import NO_EVALUATION

STEPS, EPISODES, FIRST_TUNING_SEED = 20_000, 100, 100
EPSILONS = {"random": 1.0, "medium": 0.1, "expert": 0.0}


class Task(NamedTuple):
    teacher_steps: int
    medium: float
    settings: Mapping[str, Any] = {}  # of those who learn from the data
    floor: float = -np.inf  # of an episode's return


TASKS = {
    "CartPole-v1": Task(20_000, 180),
    # Only the teacher has masks, since d3rlpy takes none. The floor is what standing still earns.
    "Taxi-v4": Task(20_000, -130, {"action_mask": "none"}, floor=-200),
    "MinAtar/Breakout-v1": Task(50_000, 4),
    "RandDistShift-v0": Task(30_000, 0.33),
}


def settings(name: str) -> dict[str, Any]:
    return {"game": name, **TASKS[name].settings}


def teacher(logdir: Path, name: str, quality: str) -> Path:
    """Trains it, unless that is done."""
    task, is_medium = TASKS[name], quality == "medium"
    own: dict[str, Any] = {"seed": 1000, "eval_seed": 2}
    own["comments"] = "medium" if is_medium else "expert"
    own |= NO_EVALUATION | {"steps_stop": task.teacher_steps, "inline": True, "logdir": logdir}
    own |= {"eval_every_steps": 256, "eval_episodes": 20} if is_medium else {}
    note = logdir / name / f"{own['comments']}.txt"

    def goes_on(_: int, metrics: Mapping[str, float]) -> bool:
        return not (is_medium and metrics.get("Performance/eval", -np.inf) >= task.medium)

    if not note.exists():
        folder = api.train({"game": name} | own, goes_on).folder
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(str(folder))
    return Path(note.read_text())


def dataset(logdir: Path, name: str, quality: str, seed: int) -> Path:
    """Each seed has its own."""
    draw = 2 * seed  # the presets were tuned on draw 1
    if not (folder := logdir / name / f"{quality}-{draw}").exists():
        flags = {"steps": STEPS, "epsilon": EPSILONS[quality], "seed": draw, "out": folder}
        run = teacher(logdir, name, quality)
        collect.main([str(run), *(f"--{flag}={value}" for flag, value in flags.items())])
    return folder


def game(name: str, **more: Any) -> Game:
    return open_game(Config(**settings(name), **more))


def noisy(spec: Spec, act: Act, epsilon: float) -> Act:
    rng = np.random.default_rng(0)
    return lambda obs: np.where(
        rng.random(len(obs)) < epsilon, spec.random_actions(obs, rng), act(obs)
    )


def score(played: Game, act: Act, seed: int, *, repeatable: bool = True) -> float:
    """Returns the mean return. Tuning seeds have levels of their own."""
    numbers = seeds.evaluation_levels(int(seed >= FIRST_TUNING_SEED), EPISODES)
    scorer = Scorer(played, {})
    episodes = scorer.play(act, [{"seed": each} for each in numbers], repeatable=repeatable)
    scorer.close()
    floor = TASKS[played.config.game].floor
    return float(np.mean([max(each.total_reward, floor) for each in episodes]))
