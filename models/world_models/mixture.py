"""A model of grids and categories whose samples hang together in stochastic games."""

import itertools

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from ...config import Config
from ...errors import UsageError
from ...specs import Spec
from .. import noise
from ..inputs import join, split
from ..scales import two_hot
from .base import REWARD_BINS, WorldModel
from .codecs import codec_for, likely, quantile
from .parts import PartsCodec
from .tables import Table

_COMPONENTS = 4
_LEAST_COMPONENT_ODDS = 1e-3
_MOST_PLANES_SEEN_FAR = 12  # with more, a cell sees only its nearest neighbours
_FLAT_WIDTH = 4  # times size_model, which is the width of one cell


class MixtureModel(WorldModel):
    """One hidden cause is drawn for the whole step, and then every cell, the reward and the ending.

    That covers sticky actions, timers and jumps, which move many cells together. A class that real
    steps have always had in exactly one cell is drawn as one place, so it is never lost or doubled.
    """

    xla = True
    takes_parts = True

    def __init__(self, spec: Spec, config: Config) -> None:
        if not spec.categorical:
            raise UsageError("world_model: mixture needs every part to be a grid or discrete")
        codecs = [codec_for(part, any_units=False) for part in spec.leaves]
        super().__init__(spec, config, PartsCodec(spec, codecs) if spec.parts else codecs[0])
        self.tables = [Table(part) for part in spec.leaves]
        main, width = self.tables[0], config.size_model
        self.cells = CellRules(main, width) if main.is_grid else None
        widths = [2 * width] if main.is_grid else [_FLAT_WIDTH * width] * 2
        self.body = keras.Sequential([layers.Dense(each, "silu") for each in widths])
        self.heads = {
            str(place): FlatHead(table)
            for place, table in enumerate(self.tables)
            if not table.spec.constant and (place or not main.is_grid)
        }
        self.outcome = layers.Dense(_COMPONENTS * (len(REWARD_BINS) + 3))

    def call(  # type: ignore[override]
        self, obs: tf.Tensor, action: tf.Tensor, training: bool = False
    ) -> tuple[dict[int, tf.Tensor], tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns logits: [components, size, cells, batch] for each part that changes, and then
        [batch, components, ...] of the reward, the ending and the component itself."""
        parts, logits = split(self.spec, obs), {}
        planes = [table.planes(part) for table, part in zip(self.tables, parts, strict=True)]
        flat = planes if self.cells is None else planes[1:]
        known = [tf.reshape(x, (x.shape[0] * x.shape[1], -1)) for x in flat]
        summary = tf.concat([tf.one_hot(action, self.spec.num_actions, axis=0), *known], axis=0)
        if self.cells is not None:
            logits[0], summary = self.cells(planes[0], summary)
        summary = self.body(tf.transpose(summary))
        logits |= {int(at): head(summary, parts[int(at)]) for at, head in self.heads.items()}
        rest = tf.reshape(self.outcome(summary), (-1, _COMPONENTS, len(REWARD_BINS) + 3))
        return logits, rest[..., :-3], rest[..., -3:-1], rest[..., -1]

    def observe(self, obs: tf.Tensor, next_obs: tf.Tensor) -> None:
        for table, part in zip(self.tables, split(self.spec, next_obs), strict=True):
            if table.is_grid:
                table.observe(part)

    def row_losses(
        self,
        obs: tf.Tensor,
        action: tf.Tensor,
        reward: tf.Tensor,
        next_obs: tf.Tensor,
        terminated: tf.Tensor,
    ) -> tf.Tensor:
        """Their sum, and its gradient, are those of the mixture's exact likelihood."""
        logits, reward_logits, end_logits, prior = self(obs, action)
        before, after = split(self.spec, obs), split(self.spec, next_obs)
        seen = [self.tables[at].surprise(own, before[at], after[at]) for at, own in logits.items()]
        shares = two_hot(self.in_units(reward), REWARD_BINS)
        ended = tf.one_hot(tf.cast(terminated, tf.int32), 2)
        each = [
            tf.transpose(tf.add_n(seen)),
            -tf.reduce_sum(tf.nn.log_softmax(reward_logits) * shares[:, None], 2),
            -tf.reduce_sum(tf.nn.log_softmax(end_logits) * ended[:, None], 2),
        ]
        joint = tf.nn.log_softmax(prior) - tf.add_n(each)
        posterior = tf.stop_gradient(tf.nn.softmax(joint))
        others = [tf.reduce_sum(posterior * part, axis=1) for part in each[1:]]
        return tf.stack([-tf.reduce_logsumexp(joint, axis=1) - tf.add_n(others), *others], axis=1)

    def sample(self, obs: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        logits, reward_logits, end_logits, prior = self(obs, action)
        seeds = noise.split(seed, 3 + len(logits))
        cause = tf.one_hot(
            self._draw(likely(prior, _LEAST_COMPONENT_ODDS), seeds.pop()), _COMPONENTS
        )
        parts, uncertainty = split(self.spec, obs), 0.0
        for at, own in logits.items():
            own = tf.add_n([x * cause[:, k] for k, x in enumerate(tf.unstack(own))])
            parts[at], unsure = self.tables[at].sample(own, parts[at], seeds.pop())
            uncertainty += unsure
        reward_logits, end_logits = (
            tf.reduce_sum(x * cause[..., None], 1) for x in (reward_logits, end_logits)
        )
        reward = self.draw_reward(reward_logits, seeds.pop())
        ended = self._draw(likely(end_logits), seeds.pop()) == 1
        return join(parts) if self.spec.parts else parts[0], reward, ended, uncertainty

    def _draw(self, probabilities: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        chance = noise.uniform(tf.shape(probabilities[..., :1]), seed)
        return quantile(probabilities, tf.minimum(chance, 1 - 1e-5))


class Linear(layers.Layer):
    """A dense layer on the first axis."""

    def __init__(self, units: int) -> None:
        super().__init__(autocast=False)
        self.units = units

    def build(self, shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight((shape[0], self.units), "glorot_uniform")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        product = tf.matmul(self.kernel.value, tf.reshape(x, (x.shape[0], -1)), transpose_a=True)
        return tf.reshape(product, (self.units, *x.shape[1:-1], -1))


class CellRules(layers.Layer):
    """Rules that all cells share: each sees its neighbours, and then what stood out anywhere."""

    def __init__(self, table: Table, width: int) -> None:
        super().__init__(autocast=False)
        self._sides, self._size, self.built = table.spec.shape[:2], table.size, True
        self.look, self.context, self.mix, self.remix, self.feedback = map(Linear, [width] * 5)
        self.place = self.add_weight((width, sum(self._sides)), "zeros")  # for each row and column
        rows, columns = np.indices(self._sides).reshape(2, -1)
        lines = np.eye(sum(self._sides), dtype=np.float32)
        self._lines = lines[:, rows] + lines[:, self._sides[0] + columns]
        self.head = Linear(_COMPONENTS * table.size)

    def call(self, planes: tf.Tensor, known: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`known` is [features, batch]. Returns logits, and `known` with the cells' summary."""
        known = tf.concat([known, tf.reduce_max(planes, axis=1)], axis=0)
        place = (self.place.value @ self._lines)[..., None]
        near = self.look(self._patches(planes)) + place + self.context(known)[:, None]
        cells = tf.nn.relu(self.mix(tf.nn.relu(near)))
        summary = tf.concat([tf.reduce_max(cells, axis=1), known], axis=0)
        cells += tf.nn.relu(self.remix(cells) + self.feedback(summary)[:, None])
        return tf.reshape(self.head(cells), (_COMPONENTS, self._size, planes.shape[1], -1)), summary

    def _patches(self, planes: tf.Tensor) -> tf.Tensor:
        """Gives each cell its 3x3 neighbours, and the eight that are two straight steps away."""
        (width, height), far = self._sides, 1 + (self._size <= _MOST_PLANES_SEEN_FAR)
        grid = tf.reshape(planes, (planes.shape[0], width, height, -1))
        padded = tf.pad(grid, ((0, 0), (far, far), (far, far), (0, 0)))
        near = [
            padded[:, far + dx : far + dx + width, far + dy : far + dy + height]
            for dx, dy in itertools.product(range(-far, far + 1), repeat=2)
            if {abs(dx), abs(dy)} != {1, 2}
        ]
        return tf.reshape(tf.concat(near, 0), (len(near) * planes.shape[0], width * height, -1))


class FlatHead(layers.Layer):
    """Gives each class a logit for what it is, and one for how far it is from the present class.

    Moving by a fixed amount, or staying, is then learned once for all the states of a game.
    """

    def __init__(self, table: Table) -> None:
        super().__init__(autocast=False)
        self._table, self.built = table, True
        self.absolute = layers.Dense(_COMPONENTS * table.cells * table.size)
        classes = table.classes.tolist()
        order = np.argsort(classes, kind="stable")  # as the table has its channels
        self._channels = [(int(at), classes[at]) for at in order]
        self.relative = {
            str(at): layers.Dense(_COMPONENTS * n, kernel_initializer="zeros")
            for at, n in self._channels
            if n > 2 and not table.is_grid
        }

    def call(self, summary: tf.Tensor, obs: tf.Tensor) -> tf.Tensor:
        table = self._table
        logits = tf.reshape(self.absolute(summary), (-1, _COMPONENTS, table.size, table.cells))
        if self.relative:
            shifts = [self._shifted(summary, obs[:, at], at, n) for at, n in self._channels]
            logits += tf.concat(shifts, axis=2)[..., None]
        return tf.transpose(logits, (1, 2, 3, 0))

    def _shifted(self, summary: tf.Tensor, now: tf.Tensor, at: int, count: int) -> tf.Tensor:
        if str(at) not in self.relative:
            return tf.zeros((tf.shape(now)[0], _COMPONENTS, count - 1))
        by_distance = tf.reshape(self.relative[str(at)](summary), (-1, count, _COMPONENTS))
        distances = (tf.range(count) - now[:, None]) % count
        logits = tf.transpose(tf.gather(by_distance, distances, batch_dims=1), (0, 2, 1))
        return logits[..., 1:] - logits[..., :1]
