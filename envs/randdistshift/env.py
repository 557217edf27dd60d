"""The Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Floor, Goal, Key, Lava
from minigrid.minigrid_env import MiniGridEnv

from ...errors import suggestion
from ...specs import HEADINGS, Array
from ..observations.palette import AGENT, COLOURS
from .levels import SPLITS, Levels
from .rules import EMPTY, FLOOR, GOAL, KEY, LAVA, Rules

_THINGS = {LAVA: Lava(), GOAL: Goal(), KEY: Key("yellow"), FLOOR: Floor("yellow")}


def _mission() -> str:
    return "avoid the lava and get to the goal"


class RandDistShift(MiniGridEnv):
    """A MiniGrid world with no outer wall and a new level at every reset.

    `split` names a distribution of levels; `density` (a range) and `transposed` override it.
    Observations are the whole grid in MiniGrid's encoding, uint8 [width, height, 3].
    """

    def __init__(
        self,
        split: str = "train",
        size: int = 8,
        density: Sequence[float] | float | None = None,
        transposed: bool | None = None,
        turn_and_move: bool = False,
        key: bool = False,
        colours: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if split not in SPLITS:
            raise ValueError(f"unknown split {split!r}.{suggestion(split, SPLITS)}")
        usual_density, usually_transposed = SPLITS[split]
        low, high = np.broadcast_to(usual_density if density is None else density, 2).tolist()
        self.rules = Rules(turn_and_move, key, colours)
        self.levels = Levels(
            self.rules, size, (low, high), usually_transposed if transposed is None else transposed
        )
        super().__init__(
            MissionSpace(_mission),
            grid_size=size,
            max_steps=4 * size * size,
            render_mode=render_mode,
            highlight=False,
        )
        self.action_space = gym.spaces.Discrete(len(self.rules.moves))
        self.observation_space = gym.spaces.Box(0, AGENT, (size, size, 3), np.uint8)
        self._palette = Rules(key=key).palette()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Draws a level, unless `options["layout"]` brings one that `levels.draw` made."""
        gym.Env.reset(self, seed=seed)
        layout = (options or {}).get("layout")
        if layout is None:
            layout = self.levels.draw(int(self.np_random.integers(2**63)) if seed is None else seed)
        self._lay_out(layout)
        self.carrying, self.step_count = None, 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        # MiniGrid's own step asserts whenever the agent faces the edge of an unwalled grid.
        if not 0 <= action < len(self.rules.moves):
            raise ValueError(f"action {action} is not in {self.action_space}")
        turn, advance = self.rules.moves[action]
        self.step_count += 1
        self.agent_dir = (self.agent_dir + turn) % 4
        dx, dy = HEADINGS[self.agent_dir]
        x, y = self.agent_pos[0] + dx, self.agent_pos[1] + dy
        reward, terminated = 0.0, False
        if advance and 0 <= x < self.width and 0 <= y < self.height:
            reward, terminated = self._enter(x, y)
        truncated = not terminated and self.step_count >= self.max_steps
        return self._observe(), reward, terminated, truncated, {}

    def gen_obs(self) -> Array:
        image = self._background.copy()
        if self.rules.colours:
            image[..., 1] = self.np_random.integers(COLOURS, size=image.shape[:2])
        image[tuple(self.agent_pos)] = AGENT, 0, self.agent_dir
        return image

    def _observe(self) -> Array:
        if self.render_mode == "human":
            self.render()
        return self.gen_obs()

    def _lay_out(self, layout: Array) -> None:
        self.grid = Grid(self.width, self.height)
        for x, column in enumerate(layout.tolist()):
            for y, number in enumerate(column):
                if number >= self.rules.agent:
                    self.agent_pos, self.agent_dir = (x, y), number - self.rules.agent
                elif number != EMPTY:
                    self.grid.set(x, y, _THINGS[number])
        # Encoding the grid afresh at every step would cost ten times the rest of the step.
        ground = np.where(layout >= self.rules.agent, EMPTY, layout)
        self._background: Array = self._palette.decode(ground[..., None])

    def _enter(self, x: int, y: int) -> tuple[float, bool]:
        self.agent_pos = x, y
        thing = self.grid.get(x, y)
        if isinstance(thing, Key):
            self.carrying = thing  # type: ignore[assignment]
            self.grid.set(x, y, _THINGS[FLOOR])
            self._background[x, y] = _THINGS[FLOOR].encode()
            return self.rules.prize, False
        if isinstance(thing, Goal) and (self.carrying or not self.rules.key):
            return self.rules.prize, True
        return 0.0, isinstance(thing, Lava)
