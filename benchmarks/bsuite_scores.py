"""A method's scores on a reduced sweep of bsuite, by bsuite's own analysis.

    python -m benchmarks.bsuite_scores FILE.csv [--methods DQN_Dyna DQN] [--seed 0]

Runs that FILE lacks are added to it, and then its tables are printed. bsuite scores the episodes of
training, exploring and all. Every game gets the same settings, and all of its episodes.
"""

import argparse
import itertools
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, ClassVar

import gymnasium as gym
import pandas as pd
from bsuite import sweep
from bsuite.experiments import summary_analysis
from bsuite.logging.logging_utils import join_metadata

from dyna_dqn import api, seeds

from .harness import NO_EVALUATION

SETTINGS = {
    **{"inline": True, "save_replay": False, "steps_stop": 10**7},
    **{"memory": "lru", "memory_window": 128},  # the longest cue is held for 100 steps
    # Every training episode is scored, so learning starts soon and little is left to chance.
    **{"learning_starts": 200, "size_chunk": 64},
    **{"epsilon_final": 0.005, "epsilon_share": 0.02, "optimism": 1.0},
}
_REPEATED = ("bandit", "catch", "mountain_car", "cartpole")
_GRADED = (
    *("deep_sea", "deep_sea_stochastic", "cartpole_swingup", "discounting_chain"),
    *("memory_len", "memory_size", "umbrella_length", "umbrella_distract"),
)
_KEY = ["method", "seed", "bsuite_id"]


def reduced_sweep() -> list[str]:
    """Cuts each experiment's settings into equal stretches, and takes the middle one of each.

    MNIST's three experiments are left out, since they download their data.
    """
    counts = dict.fromkeys(_REPEATED, 1) | dict.fromkeys(_GRADED, 3)
    counts |= {f"{name}_{kind}": 2 for name in _REPEATED for kind in ("noise", "scale")}
    sizes = Counter(each.partition("/")[0] for each in sweep.SWEEP)
    return [
        f"{name}/{sizes[name] * (2 * place + 1) // (2 * count)}"
        for name, count in counts.items()
        for place in range(count)
    ]


class Logged(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps what each training episode adds to bsuite's totals, whichever copy played it."""

    episodes: ClassVar[list[dict[str, float]]] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._trains = seed is not None and seed in seeds.TRAINING_LEVELS
        self._before, self._return = self._totals(), 0.0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        step = self.env.step(action)
        self._return += float(step[1])
        if self._trains and (step[2] or step[3]):
            added = {name: x - self._before[name] for name, x in self._totals().items()}
            added |= (
                {"best_episode": self._totals()["best_episode"]} if "best_episode" in added else {}
            )
            self.episodes.append({"total_return": self._return} | added)
        return step

    def _totals(self) -> dict[str, float]:
        return dict(vars(self.env.unwrapped)["_inner"].bsuite_info())


def run(method: str, seed: int, name: str, **changes: Any) -> pd.DataFrame:
    """Returns bsuite's log: the totals after episodes 1, 2, ..., 10, 20, ..., 100, 200, ..."""
    from benchmarks.bsuite_scores import Logged  # as the run will import it, and not as __main__

    Logged.episodes.clear()
    own = {"game": f"bsuite/{name}", "method": method, "seed": seed}
    own |= {"episodes_max": sweep.EPISODES[name], "wrappers": ["benchmarks.bsuite_scores:Logged"]}
    with tempfile.TemporaryDirectory() as logdir:
        api.train(SETTINGS | NO_EVALUATION | own | changes | {"logdir": logdir})
    each = pd.DataFrame(Logged.episodes, index=range(1, len(Logged.episodes) + 1))
    totals = each.cumsum().assign(**each.filter(["best_episode"]).cummax()).round(3)
    kept = totals.loc[[n for n in totals.index if len(str(n).strip("0")) == 1]]
    return kept.reset_index(names="episode").assign(method=method, seed=seed, bsuite_id=name)


def tables(log: pd.DataFrame) -> str:
    # bsuite's analysis of Deep Sea calls this method, which pandas 2 removed.
    pd.Series.append = lambda self, other: pd.concat([self, other])
    experiments, categories = {}, {}
    for (method, seed), own in log.groupby(["method", "seed"]):
        scores = summary_analysis.bsuite_score(join_metadata(own.drop(columns="seed")))
        by_tag = summary_analysis.ave_score_by_tag(scores, []).set_index("tag").score.sort_index()
        experiments[f"{method}, seed {seed}"] = scores.set_index("bsuite_env").score
        categories[f"{method}, seed {seed}"] = dict(by_tag) | {"mean": by_tag.mean(skipna=False)}
    return "\n\n".join(
        pd.DataFrame(x).to_markdown(floatfmt=".2f") for x in (experiments, categories)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--methods", nargs="*", default=[])
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    log = pd.read_csv(asked.file) if asked.file.exists() else pd.DataFrame(columns=_KEY)
    for method, name in itertools.product(asked.methods, reduced_sweep()):
        if not (log[_KEY] == [method, asked.seed, name]).all(axis=1).any():
            log = pd.concat([log, run(method, asked.seed, name)])
            log.to_csv(asked.file, index=False)
    print(tables(pd.read_csv(asked.file)))


if __name__ == "__main__":
    main()
