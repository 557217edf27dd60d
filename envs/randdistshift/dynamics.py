"""The true dynamics as a batched function, for Dyna* and for diagnostics."""

import numpy as np

from ...specs import HEADINGS, Array, Outcome
from ..observations.palette import COLOURS
from .rules import EMPTY, FLOOR, GOAL, KEY, LAVA, Rules


class TrueDynamics:
    """Steps encoded observations exactly as the environment would."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules

    def step(self, obs: Array, action: Array, rng: np.random.Generator) -> Outcome:
        rules, rows = self._rules, np.arange(len(obs))
        next_obs = obs.copy()
        cells = next_obs[..., 0]
        _, x, y = np.nonzero(cells >= rules.agent)
        turn, advance = np.array(rules.moves)[action].T
        heading = (cells[rows, x, y] - rules.agent + turn) % 4
        dx, dy = np.array(HEADINGS)[heading].T * advance
        to_x, to_y = np.clip(x + dx, 0, obs.shape[1] - 1), np.clip(y + dy, 0, obs.shape[2] - 1)

        # The agent hides the cell that it stands on: it is whichever one is missing.
        key, floor, goal = ((cells == kind).any(axis=(1, 2)) for kind in (KEY, FLOOR, GOAL))
        has_key = ~key if rules.key else np.ones(len(obs), bool)
        on_floor = has_key & ~floor & rules.key
        cells[rows, x, y] = np.where(goal, np.where(on_floor, FLOOR, EMPTY), GOAL)

        entered = cells[rows, to_x, to_y]
        cells[rows, to_x, to_y] = rules.agent + heading
        if rules.colours:
            next_obs[..., 1] = rng.integers(COLOURS, size=cells.shape)
            next_obs[rows, to_x, to_y, 1] = 0
        won = (entered == GOAL) & has_key
        reward = (rules.prize * (won | (entered == KEY))).astype(np.float32)
        return Outcome(next_obs, reward, won | (entered == LAVA), np.zeros(len(obs), np.float32))
