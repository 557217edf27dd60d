"""Games given as tables, so that their values can be worked out exactly.

A table is Gymnasium's: `table[state][action]` lists (chance, next state, reward, terminated).
"""

import math
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from dyna_dqn.specs import Array

Outcomes = list[tuple[float, int, float, bool]]
Table = list[list[Outcomes]]
VIEWS = ("category", "vector", "grid")


def _sure(reward: float) -> Outcomes:
    return [(1.0, 0, reward, True)]


def _bet(chance: float, win: float, lose: float) -> Outcomes:
    return [(chance, 0, win, True), (1 - chance, 0, lose, True)]


def ferry() -> Table:
    """A rare disaster, one step after the choice. Staying for 0.4 beats crossing for 1."""
    crossing = [(74 / 75, 1, 0.0, False), (1 / 75, 2, 0.0, False)]
    return [[_sure(0.4), crossing], [_sure(1), _sure(1)], [_sure(-150), _sure(-150)]]


def ledge() -> Table:
    """Four right steps pay 3 and a wrong one costs 12, which beats leaving for 1."""
    table = [[_sure(-12 if state else 1) for _ in range(5)] for state in range(5)]
    for state in range(4):
        table[state][state] = [(1.0, state + 1, 0.0, False)]
    table[4][4] = _sure(3)
    return table


def raffle() -> Table:
    """A prize of 30 once in twelve times beats a sure 1."""
    return [[_sure(1), _bet(1 / 12, 30, 0)]] * 2


def gamble() -> Table:
    """A bet that usually wins and loses on average is worse than nothing."""
    return [[_sure(0), _bet(0.75, 1, -6)]] * 2


def tangle(seed: int = 0, states: int = 8, actions: int = 3) -> Table:
    """A random game. Each action has three outcomes, and the least likely ends the episode."""
    rng = np.random.default_rng(seed)

    def outcomes() -> Outcomes:
        chances = np.sort(rng.dirichlet([2, 2, 2])).tolist()
        following = rng.choice(states, 3, replace=False).tolist()
        rewards = rng.integers(-2, 3, 3).astype(float).tolist()
        return list(zip(chances, following, rewards, (True, False, False), strict=True))

    return [[outcomes() for _ in range(actions)] for _ in range(states)]


TABLES: dict[str, Callable[[int], Table]] = {
    "Ferry": lambda _: ferry(),
    "Ledge": lambda _: ledge(),
    "Raffle": lambda _: raffle(),
    "Gamble": lambda _: gamble(),
    "Tangle": tangle,
}


class Finite(gym.Env[Any, Any]):
    """Plays one of `TABLES` from its state 0.

    A state shows as its number, as a point in four dimensions, or as a mark on a board. `draw`
    seeds a random table, `scale` multiplies the rewards, and `relabel` seeds a shuffle of the
    states' and actions' numbers.
    """

    def __init__(
        self,
        name: str,
        view: str = "category",
        draw: int = 0,
        scale: float = 1.0,
        relabel: int | None = None,
    ) -> None:
        table, rng = TABLES[name](draw), np.random.default_rng(relabel)
        count, actions = len(table), len(table[0])
        shuffled = np.arange if relabel is None else rng.permutation
        order, labels = shuffled(actions), shuffled(count)
        self.P = [
            [[(p, s, r * scale, end) for p, s, r, end in row[action]] for action in order]
            for row in table
        ]
        self.initial_state_distrib = np.eye(count)[0]
        self.action_space = gym.spaces.Discrete(actions)
        self.looks: Array
        if view == "vector":
            self.looks = np.random.default_rng(7).uniform(-1, 1, (count, 4)).astype("f")[labels]
            self.observation_space = gym.spaces.Box(-1, 1, (4,))
        elif view == "grid":
            side = max(math.ceil(count**0.5), 3)
            self.looks = np.eye(side**2, dtype=np.uint8)[labels].reshape(count, side, side, 1)
            self.observation_space = gym.spaces.Box(0, 1, (side, side, 1), np.uint8)
        else:
            self.looks, self.observation_space = labels, gym.spaces.Discrete(count)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = 0
        return self.looks[0], {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        outcomes = self.P[self._state][action]
        passed = np.cumsum([chance for chance, *_ in outcomes[:-1]]) < self.np_random.random()
        _, self._state, reward, ended = outcomes[passed.sum()]
        return self.looks[self._state], reward, ended, False, {}


gym.register("Finite-v0", f"{__name__}:Finite", max_episode_steps=200)
