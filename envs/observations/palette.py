"""Translates between MiniGrid's (object, colour, state) cells and class numbers."""

from collections.abc import Sequence

import numpy as np
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX
from minigrid.core.grid import Grid
from minigrid.core.world_object import WorldObj

from ...errors import UsageError
from ...specs import HEADINGS, Array

Cell = tuple[int, int, int]
AGENT = OBJECT_TO_IDX["agent"]
COLOURS = len(COLOR_TO_IDX)
_UNKNOWN = 255


def cell(name: str, colour: str = "red", state: int = 0) -> Cell:
    return OBJECT_TO_IDX[name], COLOR_TO_IDX[colour], state


class Palette:
    """Numbers a game's cells by object and state, with the agent's four headings last.

    With `coloured`, a second channel holds the colour. Without, each cell has just one.
    """

    def __init__(self, cells: Sequence[Cell], *, coloured: bool) -> None:
        agent = [cell("agent", state=heading) for heading in range(len(HEADINGS))]
        self._cells = np.array([*cells, *agent], np.uint8)
        self._numbers = np.full((256, 256), _UNKNOWN, np.uint8)
        self._numbers[self._cells[:, 0], self._cells[:, 2]] = np.arange(len(self._cells))
        self._coloured = coloured
        self.classes = (len(self._cells), COLOURS) if coloured else (len(self._cells),)

    def knows(self, images: Array) -> bool:
        known = (self._numbers[images[..., 0], images[..., 2]] != _UNKNOWN).all()
        return bool(known and images[..., 1].max() < COLOURS)

    def encode(self, images: Array) -> Array:
        """[..., 3] in MiniGrid's encoding -> [..., channels] of class numbers."""
        numbers: Array = self._numbers[images[..., 0], images[..., 2]]
        if (numbers == _UNKNOWN).any():
            raise UsageError(f"the game has no cell {images[numbers == _UNKNOWN][0].tolist()}")
        if self._coloured:
            return np.stack([numbers, images[..., 1].astype(np.uint8)], axis=-1)
        return numbers[..., None]

    def decode(self, obs: Array) -> Array:
        """The inverse of `encode`."""
        images: Array = self._cells[obs[..., 0]]
        if self._coloured:
            images[..., 1] = obs[..., 1]
        return images

    def picture(self, obs: Array, tile: int = 16) -> Array:
        """Draws a grid with MiniGrid's tiles, even an impossible one with two agents."""

        def draw(kind: int, colour: int, state: int) -> Array:
            thing = None if kind == AGENT else WorldObj.decode(kind, colour, state)
            heading = state if kind == AGENT else None
            return np.asarray(Grid.render_tile(thing, heading, tile_size=tile), np.uint8)

        columns = self.decode(obs).tolist()
        return np.hstack([np.vstack([draw(*codes) for codes in column]) for column in columns])


_OBJECTS = ("empty", "unseen", "wall", "floor", "key", "ball", "box", "goal", "lava")
EVERYTHING = Palette(
    [*map(cell, _OBJECTS), *(cell("door", state=state) for state in range(3))], coloured=True
)
