"""A grid encoder that spreads learned values between neighbouring cells."""

import functools
from collections.abc import Callable

import tensorflow as tf
from keras import layers

from ..config import Config
from ..specs import HEADINGS, Spec
from .encoders import Encoder
from .inputs import agent_mask, features


class Propagation(Encoder):
    """Spreads values across the grid, and reads them around the agent.

    After the value propagation networks of Nardelli et al. (2019). Each class of cell learns
    how much value it emits and how much it lets in from each side. Every side and heading
    has weights of its own, so there is no rotation prior; the prior is that value travels
    from cell to cell.
    """

    hidden_layers = 2
    xla = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.cell = layers.Dense(1 + len(HEADINGS), use_bias=False, kernel_initializer="zeros")

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        planes = features(self.spec, obs)
        # Batch last: the many small operations then run over contiguous memory.
        source, *gates = tf.unstack(tf.transpose(8 * self.cell(planes), (3, 1, 2, 0)))
        value = spread(tf.sigmoid(source - 3), tf.sigmoid(tf.stack(gates) + 1))

        here = agent_mask(self.spec, obs)
        value = tf.transpose(value, (2, 0, 1))[..., None]
        places = _sides(tf.transpose(here[..., 0], (1, 2, 0)))
        places = tf.stack([here[..., 0], *(tf.transpose(place, (2, 0, 1)) for place in places)], 1)
        seen = tf.einsum("bpxy,bxyc->bpc", places, tf.concat([value, planes], axis=-1))
        around = seen[:, 1:, 0]
        # Values shrink with distance. Their ratios say which way is best at any distance.
        ratios = around / (tf.reduce_max(around, axis=1, keepdims=True) + 1e-3)
        cells = tf.reshape(seen[..., 1:], (-1, seen.shape[1] * planes.shape[-1]))
        return tf.concat([around, ratios, ratios**4, cells], axis=1)


@tf.custom_gradient
def spread(source: tf.Tensor, gates: tf.Tensor) -> tuple[tf.Tensor, Callable[..., object]]:
    """Solves value = max(source, gate * the neighbour's value, over the four sides).

    `source` is [width, height, batch] and `gates` is [4, width, height, batch]. The gradient
    flows back along the best paths, which is far cheaper than differentiating every round.
    """
    rounds = 3 * max(source.shape[:2])

    def settle(step: Callable[[tf.Tensor], tf.Tensor], start: tf.Tensor) -> tf.Tensor:
        # A loop, because XLA would fuse unrolled rounds and recompute each many times over.
        return tf.while_loop(
            lambda _: True, lambda x: [step(x)], [start], maximum_iterations=rounds
        )[0]

    def offers(value: tf.Tensor) -> list[tf.Tensor]:
        return [source, *(gates[i] * side for i, side in enumerate(_sides(value)))]

    value = settle(lambda value: functools.reduce(tf.maximum, offers(value)), source)

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        offered = tf.stack(offers(value))
        best = tf.cast(offered >= tf.reduce_max(offered, axis=0), tf.float32)
        best /= tf.reduce_sum(best, axis=0)
        passes = best[1:] * gates

        def hand_back(credit: tf.Tensor) -> tf.Tensor:
            shares = [_shift(passes[i] * credit, -dx, -dy) for i, (dx, dy) in enumerate(HEADINGS)]
            return upstream + tf.add_n(shares)

        credit = settle(hand_back, upstream)
        return best[0] * credit, best[1:] * tf.stack(_sides(value)) * credit

    return value, gradient


def _sides(grid: tf.Tensor) -> list[tf.Tensor]:
    return [_shift(grid, dx, dy) for dx, dy in HEADINGS]


def _shift(grid: tf.Tensor, dx: int, dy: int) -> tf.Tensor:
    """Gives each cell of [width, height, batch] its neighbour's value, or 0 off the grid."""
    width, height = grid.shape[:2]
    padded = tf.pad(grid, ((1, 1), (1, 1), (0, 0)))
    return padded[1 + dx : 1 + dx + width, 1 + dy : 1 + dy + height]
