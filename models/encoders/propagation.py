"""A grid encoder that spreads learned values between neighbouring cells."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from ...config import Config
from ...specs import HEADINGS, Spec
from ..inputs import agent_pose
from .base import Encoder

# Adam moves every weight at about the same pace, and these few have far to go: hence the gains.
# At first every cell emits a little and lets most value through.
_SOURCE_GAIN, _SOURCE_BIAS = 24.0, -3.0
_GATE_GAIN, _GATE_BIAS = 8.0, 2.0
_SHARPNESS = 30.0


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
        self.table = self.add_weight((1 + len(HEADINGS), sum(spec.classes)), "zeros")
        # The grid is one line of cells, with a blank after each column, and the batch comes
        # last. A neighbour is then a fixed offset away, and the work is on contiguous memory.
        width, height, _ = spec.shape
        self.offsets = tuple(dx * (height + 1) + dy for dx, dy in HEADINGS)
        self.inside = np.tile(np.arange(height + 1) < height, width)[:, None].astype(np.float32)

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        width, height, channels = self.spec.shape
        line = tf.pad(obs, ((0, 0), (0, 0), (0, 1), (0, 0)), constant_values=255)
        line = tf.transpose(tf.reshape(line, (-1, len(self.inside), channels)))
        planes = self._one_hot(line)
        logits = tf.tensordot(self.table, planes, 1)
        source = tf.sigmoid(_SOURCE_GAIN * logits[0] + _SOURCE_BIAS) * self.inside
        gates = tf.sigmoid(_GATE_GAIN * logits[1:] + _GATE_BIAS) * self.inside
        value = spread(source, gates, self.offsets, rounds=3 * max(width, height))

        pose = agent_pose(self.spec, obs)
        cell, heading = pose // len(HEADINGS), pose % len(HEADINGS)
        places = (cell + cell // height)[:, None] + self.offsets
        here = tf.cast(places[..., None] == tf.range(len(self.inside)), tf.float32)
        around = tf.reduce_sum(here * tf.transpose(value)[:, None], axis=-1)
        # Values shrink with distance. Their ratios say which way is best at any distance.
        best = tf.stop_gradient(tf.nn.softmax(_SHARPNESS * tf.math.log(around + 1e-9)))
        seen = tf.concat([around, around * best], axis=1)
        # Each heading reads them through weights of its own.
        facing = tf.one_hot(heading, len(HEADINGS))
        return tf.reshape(facing[:, :, None] * seen[:, None], (-1, len(HEADINGS) * seen.shape[1]))

    def _one_hot(self, numbers: tf.Tensor) -> tf.Tensor:
        """[channels, ...] -> [classes, ...]."""
        planes = [
            numbers[i] == n for i, count in enumerate(self.spec.classes) for n in range(count)
        ]
        return tf.cast(tf.stack(planes), tf.float32)


def spread(source: tf.Tensor, gates: tf.Tensor, offsets: Sequence[int], rounds: int) -> tf.Tensor:
    """Solves value = max(source, gate * the neighbour's value, over the sides).

    `source` is [cells, batch] and `gates` is [sides, cells, batch]. The gradient flows back
    along the best paths, which is far cheaper than differentiating every round.
    """
    reach, cells = max(offsets), source.shape[0]

    def padded(x: tf.Tensor) -> tf.Tensor:
        return tf.pad(x, ((reach, reach), (0, 0)))

    def shifted(x: tf.Tensor, offset: int) -> tf.Tensor:
        return x[reach + offset : reach + offset + cells]

    def settle(step: Callable[[tf.Tensor], tf.Tensor], start: tf.Tensor) -> tf.Tensor:
        if tf.executing_eagerly():  # as when a network is built, on a grid that settles at once
            now = padded(start)
            for _ in range(rounds):
                if np.array_equal(now, now := padded(step(now))):
                    break
            return now
        # A loop, because XLA would fuse unrolled rounds and recompute each many times over.
        return tf.while_loop(
            lambda _: True, lambda x: [padded(step(x))], [padded(start)], maximum_iterations=rounds
        )[0]

    @tf.custom_gradient
    def solve(source: tf.Tensor, gates: tf.Tensor) -> tuple[tf.Tensor, Callable[..., object]]:
        sides = tf.unstack(gates)

        def offers(value: tf.Tensor) -> list[tf.Tensor]:
            return [source, *(g * shifted(value, o) for g, o in zip(sides, offsets, strict=True))]

        value = settle(lambda value: functools.reduce(tf.maximum, offers(value)), source)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            offered = offers(value)
            top = functools.reduce(tf.maximum, offered)
            best = [tf.cast(offer >= top, tf.float32) for offer in offered]
            best = [share / tf.add_n(best) for share in best]
            back = [shifted(padded(best[i + 1] * sides[i]), -o) for i, o in enumerate(offsets)]

            def hand_back(credit: tf.Tensor) -> tf.Tensor:
                return upstream + tf.add_n(
                    [back[i] * shifted(credit, -o) for i, o in enumerate(offsets)]
                )

            credit = shifted(settle(hand_back, upstream), 0)
            by_gate = [best[i + 1] * shifted(value, o) * credit for i, o in enumerate(offsets)]
            return best[0] * credit, tf.stack(by_gate)

        return shifted(value, 0), gradient

    return solve(source, gates)
