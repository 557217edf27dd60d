"""The exact solver. Only diagnostics use it; training never does."""

from typing import NamedTuple

import numpy as np

from ...specs import HEADINGS, Array
from .rules import GOAL, KEY, LAVA, Rules

State = tuple[int, int, int, bool]  # x, y, heading, and whether the key is held or needless


class Solution(NamedTuple):
    actions: list[int]  # one shortest way to the goal; empty if there is none
    optimal: Array  # bool [actions]: the first actions of all the shortest ways
    total_reward: float  # the return of `actions`, discounted by `gamma`


def solve(cells: Array, rules: Rules, gamma: float = 1.0) -> Solution:
    """Searches breadth-first from a [width, height] array of class numbers."""
    ((x, y),) = np.argwhere(cells >= rules.agent).tolist()
    ground = cells.tolist()
    start = (x, y, ground[x][y] - rules.agent, not (rules.key and (cells == KEY).any()))
    ground[x][y] = -1 if (cells == GOAL).any() else GOAL  # what the agent hides

    # For each state at this depth: a way to it, that way's return, and all its first actions.
    layer: dict[State, tuple[list[int], float, set[int]]] = {start: ([], 0.0, set())}
    seen = {start}
    while layer:
        deeper: dict[State, tuple[list[int], float, set[int]]] = {}
        for state, (way, earned, firsts) in layer.items():
            for action, move in enumerate(rules.moves):
                after = _move(ground, state, move, rules)
                if after is None or after in seen:
                    continue
                reward = rules.prize * (_won(ground, after) or after[3] != state[3])
                found: tuple[list[int], float, set[int]]
                found = [*way, action], earned + gamma ** len(way) * reward, set()
                deeper.setdefault(after, found)[2].update(firsts or {action})
        wins = [found for state, found in deeper.items() if _won(ground, state)]
        if wins:
            best = [any(action in win[2] for win in wins) for action in range(len(rules.moves))]
            return Solution(wins[0][0], np.array(best), wins[0][1])
        seen.update(deeper)
        layer = deeper
    return Solution([], np.zeros(len(rules.moves), bool), 0.0)


def _won(ground: list[list[int]], state: State) -> bool:
    return state[3] and ground[state[0]][state[1]] == GOAL


def _move(
    ground: list[list[int]], state: State, move: tuple[int, int], rules: Rules
) -> State | None:
    """Returns the state after a move, or None if the move ends in lava."""
    x, y, heading, has_key = state
    heading = (heading + move[0]) % 4
    x = min(max(x + HEADINGS[heading][0] * move[1], 0), len(ground) - 1)
    y = min(max(y + HEADINGS[heading][1] * move[1], 0), len(ground[0]) - 1)
    if ground[x][y] == LAVA:
        return None
    return x, y, heading, has_key or (rules.key and ground[x][y] == KEY)
