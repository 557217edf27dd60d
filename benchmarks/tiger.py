"""The tiger problem (Kaelbling, Littman and Cassandra, 1998): a hidden state, with exact values.

python -m benchmarks.tiger [--seeds 0 1] [--steps 20000]

What the agent has heard matters only as the *lead*: growls from the left, less those from the
right. So the best values follow from a small table, which the agent never sees.
"""

import argparse
import itertools
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from tabulate import tabulate

from dyna_dqn import api
from dyna_dqn.specs import Array

from . import exact

LEFT, RIGHT, LISTEN = range(3)
SILENCE = 2
HEARING, TREASURE, TIGER, WAIT = 0.85, 10.0, -100.0, -1.0
MOST_LEAD = 12


class Tiger(gym.Env[Any, Any]):
    """A tiger is behind one of two doors. Opening either ends the episode."""

    observation_space = action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._side = int(self.np_random.integers(2))
        return SILENCE, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if action != LISTEN:
            return SILENCE, TIGER if action == self._side else TREASURE, True, False, {}
        return self._side ^ (self.np_random.random() > HEARING), WAIT, False, False, {}


def best_values(gamma: float) -> Array:
    """Returns [leads from -MOST_LEAD, actions]."""
    odds: exact.Odds = {}
    for state, lead in enumerate(range(-MOST_LEAD, MOST_LEAD + 1)):
        left = 1 / (1 + ((1 - HEARING) / HEARING) ** lead)
        for door, chance in ((LEFT, left), (RIGHT, 1 - left)):
            odds[state, door] = {(0, TIGER, True): chance, (0, TREASURE, True): 1 - chance}
        up = left * HEARING + (1 - left) * (1 - HEARING)
        odds[state, LISTEN] = {
            (min(state + 1, 2 * MOST_LEAD), WAIT, False): up,
            (max(state - 1, 0), WAIT, False): 1 - up,
        }
    return exact.solve(odds, (2 * MOST_LEAD + 1, 3), gamma)


def measure(folder: Path, growls: int = 2) -> dict[str, float]:
    """`q_error` is the worst after up to so many growls, as a share of the range of values."""
    policy = api.load_policy(folder)
    best = best_values(policy.config.gamma)
    heard = [
        (SILENCE, *each) for n in range(growls + 1) for each in itertools.product((0, 1), repeat=n)
    ]
    history = [(each[:-1], [LISTEN] * (len(each) - 1)) for each in heard]
    q = policy.q_values([each[-1] for each in heard], history=history)
    leads = [MOST_LEAD + each.count(LEFT) - each.count(RIGHT) for each in heard]
    error = np.abs(q - best[leads]).max() / np.ptp(best)
    return {"estimate": q[0].max(), "exact": best[MOST_LEAD].max(), "q_error": error}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--steps", type=int, default=20_000)
    asked, rows = parser.parse_args(), []
    for method, seed in itertools.product(("DQN_Dyna", "DQN"), asked.seeds):
        own = {"method": method, "seed": seed}
        game = {"game": "benchmarks.tiger:Tiger", "max_episode_steps": 16, "memory": "lru"}
        length = {"steps_stop": asked.steps, "final_episodes": 1000}
        result = api.train(own | game | length | {"inline": True, "logdir": "runs/tiger"})
        earned = result.summary["eval"]["train"]["return"]
        rows.append(own | {"return": earned} | measure(result.folder))
    print(tabulate(rows, "keys", floatfmt=".3f"))


if __name__ == "__main__":
    main()
