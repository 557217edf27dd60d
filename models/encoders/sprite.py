"""Finds the sprite that the agent controls, by the colours whose movement depends on the action."""

import numpy as np
import tensorflow as tf

from ...envs.contingency import dependence
from ...specs import Array, Spec

COLOURS = 4096
_TABULATED, _REFINED = 2500, 1500  # steps
STEPS = _TABULATED + _REFINED
_REACH = 2  # pixels from a sprite's centre that are counted as the sprite
_STILL, _JUMP = 0.4, 1 / 6  # in pixels, and as a share of the image
_SIGMAS = 4.0


class Search:
    """Gives each colour a weight, so that the heaviest spot of an image is the sprite.

    At first a colour weighs by what its centre's movement tells of the action, for each pixel that
    it takes up. Then it weighs by the share of its pixels that lie at the spots so found.
    """

    def __init__(self, spec: Spec) -> None:
        self.steps = 0
        self._moves = np.zeros((COLOURS, spec.num_actions, 9), np.float32)
        self._pixels, self._near = np.zeros((2, COLOURS))
        self._first: Array | None = None

    def see(self, frames: Array, action: Array, following: Array) -> None:
        """Takes [steps, height, width, channels] frames from before and after each action."""
        before, after = (colours(tf.constant(each)).numpy() for each in (frames, following))
        if self.steps >= _TABULATED and self._first is None:
            self._first = _telling(self._moves) / (self._pixels + _TABULATED / 10)
            self._pixels[:] = 0
        if self._first is None:
            self._tabulate(before, action, after)
        elif self._first.any():
            self._count_near(before, self._first.astype(np.float32))
        self._pixels += np.bincount(before.ravel(), minlength=COLOURS)
        self.steps += len(action)

    @property
    def weights(self) -> Array | None:
        """None until the search is over, and all 0 if nothing obeys the actions."""
        over = self.steps >= STEPS and self._first is not None
        return (self._near / (self._pixels + 20)) ** 2 if over else None

    def _tabulate(self, before: Array, action: Array, after: Array) -> None:
        for first, taken, second in zip(before, action, after, strict=True):
            moved = _centres(second) - _centres(first)
            seen = np.flatnonzero(np.abs(moved).max(axis=0) < _JUMP * max(first.shape))
            down, across = np.sign(moved[:, seen]) * (np.abs(moved[:, seen]) >= _STILL)
            self._moves[seen, taken, (3 * down + across + 4).astype(int)] += 1

    def _count_near(self, images: Array, weights: Array) -> None:
        for image, spot in zip(images, locate(weights, images).numpy(), strict=True):
            top, left = np.maximum(spot - _REACH, 0)
            near = image[top : spot[0] + _REACH + 1, left : spot[1] + _REACH + 1]
            np.add.at(self._near, near, 1)


def colours(frames: tf.Tensor) -> tf.Tensor:
    """[..., channels] bytes -> [...] numbers below `COLOURS`, from up to three channels."""
    channels = tf.unstack(tf.cast(frames[..., :3], tf.int32), axis=-1)
    bits, number = 7 if len(channels) == 1 else 4, 0
    for channel in channels:
        number = number * 2**bits + tf.bitwise.right_shift(channel, 8 - bits)
    return number


def locate(weights: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
    """Returns each image's heaviest spot as [batch, 2], or its middle if nothing weighs."""
    height, width = images.shape[1:]
    heat = tf.pad(tf.gather(weights, images), ((0, 0), (_REACH, _REACH), (_REACH, _REACH)))
    heat = tf.add_n([heat[:, at : at + height] for at in range(2 * _REACH + 1)])
    heat = tf.add_n([heat[:, :, at : at + width] for at in range(2 * _REACH + 1)])
    by_row = tf.reduce_max(heat, axis=2)
    row = tf.argmax(by_row, axis=1, output_type=tf.int32)
    column = tf.argmax(tf.gather(heat, row, batch_dims=1), axis=1, output_type=tf.int32)
    found = tf.reduce_max(by_row, axis=1, keepdims=True) > 0
    return tf.where(found, tf.stack([row, column], axis=1), [height // 2, width // 2])


def _centres(image: Array) -> Array:
    """Returns [2, colours], with NaN for a colour that is absent."""
    counts = np.bincount(image.ravel(), minlength=COLOURS)
    sums = [np.bincount(image.ravel(), axis.ravel(), COLOURS) for axis in np.indices(image.shape)]
    return np.array(sums) / np.where(counts, counts, np.nan)


def _telling(moves: Array) -> Array:
    """Returns, for [colours, actions, outcomes] counts, the dependence beyond what chance gives."""
    g_statistic, freedom = dependence(moves)
    return np.asarray(g_statistic - freedom - _SIGMAS * np.sqrt(2 * freedom)).clip(0)
