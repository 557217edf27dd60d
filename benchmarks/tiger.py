"""The tiger problem (Kaelbling, Littman and Cassandra, 1998): a hidden state, with exact values.

python -m benchmarks.tiger [--seeds 0 1] [--steps 20000]

What the agent has heard matters only as the *lead*: growls from the left, less those from the
right. So the best values follow from a small table, which the agent never sees.
"""

import argparse
import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from tabulate import tabulate

from dyna_dqn import api
from dyna_dqn.agents.policy import Policy
from dyna_dqn.replay.buffer import Replay
from dyna_dqn.specs import Array, Transitions
from dyna_dqn.store.run_folder import open_checkpoint

from . import exact

LEFT, RIGHT, LISTEN = range(3)
SILENCE = 2
HEARING, TREASURE, TIGER, WAIT = 0.85, 10.0, -100.0, -1.0
MOST_LEAD, LONGEST = 12, 16
Growls = tuple[int, ...]
SHORT = [each for n in range(3) for each in itertools.product((LEFT, RIGHT), repeat=n)]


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


def _lead(growls: Growls) -> int:
    """Returns their row in `best_values`."""
    return int(np.clip(MOST_LEAD + growls.count(LEFT) - growls.count(RIGHT), 0, 2 * MOST_LEAD))


def _q_values(policy: Policy, heard: list[Growls]) -> Array:
    seen = [(SILENCE, *each) for each in heard]
    history = [(each[:-1], [LISTEN] * (len(each) - 1)) for each in seen]
    return policy.q_values([each[-1] for each in seen], history=history)


def greedy_value(q_values: Callable[[list[Growls]], Array], gamma: float) -> float:
    """Returns the exact discounted return, by following all that the policy may hear."""
    best, total = best_values(gamma), 0.0
    going: list[Growls] = [()]
    for step in range(LONGEST):
        chosen = list(zip(going, q_values(going).argmax(axis=1), strict=True))
        for growls, action in chosen:
            chance = sum(
                math.prod(HEARING if growl == side else 1 - HEARING for growl in growls) / 2
                for side in (LEFT, RIGHT)
            )
            reward = WAIT if action == LISTEN else best[_lead(growls), action]
            total += chance * gamma**step * reward
        going = [(*each, new) for each, action in chosen if action == LISTEN for new in (0, 1)]
        if not going:
            break
    return total


def counts(steps: Transitions) -> exact.Odds:
    """Each of `SHORT` is a state, and after them come the leads, for longer histories."""

    def state(growls: Growls) -> int:
        return SHORT.index(growls) if growls in SHORT else len(SHORT) + _lead(growls)

    found: exact.Odds = defaultdict(lambda: defaultdict(float))
    heard = dict.fromkeys(np.flatnonzero(steps.obs.ravel() == SILENCE).tolist(), Growls())
    for row in range(steps.size):
        after = (*heard[row], int(steps.next_obs[row].item()))
        outcome = state(after), float(steps.reward[row]), bool(steps.terminated[row])
        found[state(heard[row]), int(steps.action[row])][outcome] += 1
        if steps.successor[row]:
            heard[row + int(steps.successor[row])] = after
    return found


def measure(folder: Path) -> dict[str, float]:
    """`regret` and `q_error` are as in `exact.Errors`. The other two errors are the worst gaps
    of Q and of the counts to the exact values, however seldom an action was tried."""
    policy = api.load_policy(folder)
    gamma, stored = policy.config.gamma, open_checkpoint(folder).under("replay/")
    odds = counts(next(Replay.holding(policy.game.spec, stored).in_pieces(len(stored["action"]))))
    best, q = best_values(gamma), _q_values(policy, SHORT)
    counted = exact.solve(odds, (len(SHORT) + len(best), 3), gamma)[: len(SHORT)]
    true, span = best[[*map(_lead, SHORT)]], np.ptp(best)
    often = [pair for pair in np.ndindex(q.shape) if sum(odds[pair].values()) >= exact.WELL_VISITED]
    return {
        "exact": true[0].max(),
        "estimate": q[0].max(),
        "regret": (true[0].max() - greedy_value(partial(_q_values, policy), gamma)) / span,
        "q_error": max(abs(q[pair] - counted[pair]) for pair in often) / span,
        "true_error": np.abs(q - true).max() / span,
        "counts_error": np.nanmax(np.abs(counted - true)) / span,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--steps", type=int, default=20_000)
    asked, rows = parser.parse_args(), []
    for method, seed in itertools.product(("DQN_Dyna", "DQN"), asked.seeds):
        own = {"method": method, "seed": seed}
        game = {"game": "benchmarks.tiger:Tiger", "max_episode_steps": LONGEST, "memory": "lru"}
        length = {"steps_stop": asked.steps, "final_episodes": 1000}
        result = api.train(own | game | length | {"inline": True, "logdir": "runs/tiger"})
        earned = result.summary["eval"]["train"]["return"]
        rows.append(own | {"return": earned} | measure(result.folder))
    print(tabulate(rows, "keys", floatfmt=".3f"))


if __name__ == "__main__":
    main()
