"""What RandDistShift's environment, true dynamics and solver agree on."""

from dataclasses import dataclass
from functools import cache

from ..observations.palette import Palette, cell

# Class numbers. A layout is a [width, height] array of them, and so is an observation.
EMPTY, LAVA, GOAL, KEY, FLOOR = range(5)
_CELLS = (
    cell("empty"),
    cell("lava"),
    cell("goal", "green"),
    cell("key", "yellow"),
    cell("floor", "yellow"),
)


@dataclass(frozen=True)
class Rules:
    """One variant of the task."""

    turn_and_move: bool = False
    key: bool = False
    colours: bool = False

    @property
    def moves(self) -> tuple[tuple[int, int], ...]:
        """For each action: quarter turns to the right, then cells forward."""
        if self.turn_and_move:
            return (-1, 1), (0, 1), (1, 1), (2, 1)  # left, straight, right, back
        return (-1, 0), (1, 0), (0, 1)  # left, right, forward

    @property
    def prize(self) -> float:
        """The reward for the goal, and for the key where there is one."""
        return 0.5 if self.key else 1.0

    @property
    def agent(self) -> int:
        """The class of an agent with heading 0. The other three follow it."""
        return len(_CELLS) if self.key else KEY

    def palette(self) -> Palette:
        return _palette(self.agent, self.colours)


@cache
def _palette(classes: int, coloured: bool) -> Palette:
    """Hundreds of environments share it."""
    return Palette(_CELLS[:classes], coloured=coloured)
