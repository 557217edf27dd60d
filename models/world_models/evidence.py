"""What the real steps so far allow a world model to draw."""

import numpy as np
import tensorflow as tf
from keras import layers

from ...specs import Array
from .sampling import draw, likely

# Zero and the powers of two are bins, so the usual rewards are predicted exactly.
POWERS = 2.0 ** np.arange(-6, 17)
REWARD_BINS = np.concatenate([-POWERS[::-1], [0], POWERS]).astype(np.float32)
_FEWEST_STEPS = 50.0
_ROUNDING = 1e-4  # a reward so near a bin, as a share of the way to the next, is on it


class Evidence(layers.Layer):
    """How many real steps there have been, and which rewards they had.

    A softmax never reaches zero, and its leftovers would add up to frequent nonsense over a grid's
    cells, or to a wild mean over the reward's bins. So a model draws nothing that the data could
    not have shown: no reward from a bin that no real one fell in, and nothing whose odds are
    under one in all the real steps.
    """

    def __init__(self) -> None:
        super().__init__(autocast=False)
        self.built = True
        self.steps = self.add_weight((), "zeros", trainable=False)
        # Whether a real reward has had a share in each bin, and lain between it and the next.
        self.touched = self.add_weight(REWARD_BINS.shape, "ones", trainable=False)
        self.spanned = self.add_weight((len(REWARD_BINS) - 1,), "ones", trainable=False)

    @property
    def least_odds(self) -> tf.Tensor:
        """As a share of the likeliest outcome's."""
        return 1 / tf.maximum(self.steps, _FEWEST_STEPS)

    def note(self, steps: int, rewards: Array) -> None:
        """`rewards` are all those in replay, in the unit of the bins."""
        places = np.interp(rewards, REWARD_BINS, np.arange(len(REWARD_BINS)))
        below, above = np.floor(places + _ROUNDING), np.ceil(places - _ROUNDING)
        bins = np.arange(len(REWARD_BINS))
        self.steps.assign(float(steps))
        self.touched.assign(np.isin(bins, [below, above]).astype(np.float32))
        self.spanned.assign(np.isin(bins[:-1], below[below < above]).astype(np.float32))

    def draw_reward(self, logits: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Draws a bin, and returns the mean over the run of bins that it belongs to.

        Two-hot learning shares a reward between two bins, so neighbours that real rewards have
        lain between count as one outcome. The runs do not depend on the draw, so the mean is kept.
        """
        chances = likely(tf.where(self.touched > 0, logits, -1e9), self.least_odds)
        joined = (self.spanned > 0) & (chances[:, :-1] > 0) & (chances[:, 1:] > 0)
        runs = tf.pad(tf.cumsum(tf.cast(~joined, tf.int32), axis=1), ((0, 0), (1, 0)))
        drawn = tf.gather(runs, draw(chances, seed), batch_dims=1)
        chances = tf.where(runs == drawn[:, None], chances, 0.0)
        return tf.reduce_sum(chances * REWARD_BINS, axis=1) / tf.reduce_sum(chances, axis=1)
