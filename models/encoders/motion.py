"""Tells the colours of moving things from those of scenery."""

import numpy as np
import tensorflow as tf

from ...specs import Array
from . import sprite

_PRIOR = 20  # pixels that change as often as the average one, so that a rare colour is ordinary
_LEAST_RATE = 0.002  # scenery fades, but must not vanish: it may be a wall or a goal


class Motion:
    """Counts how often a pixel of each colour changes in a step."""

    def __init__(self) -> None:
        self._sums = np.zeros((3, sprite.COLOURS))

    def see(self, frames: Array, following: Array, usual: Array) -> None:
        """Takes [steps, height, width, channels] frames, those a step later, and the mean one."""
        colours = sprite.colours(tf.constant(frames)).numpy().ravel()
        changed = (frames != following).any(axis=-1).ravel()
        power = np.square(frames - usual).mean(axis=-1).ravel()
        self._sums += [np.bincount(colours, x, sprite.COLOURS) for x in (None, changed, power)]

    @property
    def emphasis(self) -> Array:
        """A factor for each colour: the root of its rate, scaled to keep the images' variance."""
        pixels, changes, power = self._sums
        if not power.any():
            return np.ones(sprite.COLOURS)
        rate = (changes + _PRIOR * changes.sum() / pixels.sum()) / (pixels + _PRIOR) + _LEAST_RATE
        return np.asarray(np.sqrt(rate / np.average(rate, weights=power)))
