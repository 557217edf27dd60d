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
from ..inputs import action_columns, join, split
from .base import WorldModel
from .codecs import codec_for
from .parts import PartsCodec
from .revival import revival
from .sampling import draw, likely
from .tables import Table

_COMPONENTS = 4
_RARE_CAUSE = 1e-3  # causes are few, so even a young model may draw one so rare
_MOST_PLANES_SEEN_FAR = 12  # with more, a cell sees only its nearest neighbours
_FLAT_WIDTH = 4  # times size_model, which is the width of one cell


class MixtureModel(WorldModel):
    """One hidden cause is drawn for the whole step, then every cell, then ending and reward.

    That covers sticky actions, timers and jumps, which move many cells together. A class that real
    steps have always had in exactly one cell is drawn as one place, so it is never lost or doubled.
    Reward and ending are read off the cells that were drawn, so a collision is never harmless.
    """

    xla = True
    takes_context = takes_parts = True

    def __init__(self, spec: Spec, config: Config) -> None:
        if not spec.categorical:
            raise UsageError("world_model: mixture needs every part to be a grid or discrete")
        codecs = [codec_for(part, config) for part in spec.leaves]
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
        self.causes = layers.Dense(_COMPONENTS)
        self.changes = CellChanges(width // 2) if main.is_grid else None

    def call(self, obs: tf.Tensor, action: tf.Tensor) -> object:  # type: ignore[override]
        """Builds every layer."""
        return self._consequences(*self._aftermath(self._foresee(obs, action)[2], obs, obs))

    def _foresee(
        self, obs: tf.Tensor, action: tf.Tensor
    ) -> tuple[dict[int, tf.Tensor], tf.Tensor, tf.Tensor]:
        """Returns logits, [components, size, cells, batch] for each part that changes and
        [batch, components] for the cause, and then [batch, features] that sum the step up."""
        parts, logits = split(self.spec, obs), {}
        planes = [table.planes(part) for table, part in zip(self.tables, parts, strict=True)]
        actions = tf.transpose(action_columns(self.spec, action))
        summary = tf.concat([actions, *self._flat(planes)], axis=0)
        if self.cells is not None:
            logits[0], summary = self.cells(planes[0], summary)
        summary = self.body(tf.transpose(summary))
        logits |= {int(at): head(summary, parts[int(at)]) for at, head in self.heads.items()}
        return logits, self.causes(summary), summary

    def _aftermath(
        self, summary: tf.Tensor, obs: tf.Tensor, next_obs: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the summary with what became of the step, and then where a grid changed."""
        pairs = zip(self.tables, split(self.spec, next_obs), strict=True)
        planes = [table.planes(part)[: table.size] for table, part in pairs]
        known, where = self._flat(planes), tf.zeros_like(summary[:, :1])
        if self.changes is not None:
            main = self.tables[0]
            before = main.planes(split(self.spec, obs)[0])[: main.size]
            known.append(self.changes(before, planes[0]))
            where = tf.transpose(_by_line(planes[0] - before, main.spec))
        return tf.concat([summary, tf.transpose(tf.concat(known, axis=0))], axis=1), where

    def _flat(self, planes: list[tf.Tensor]) -> list[tf.Tensor]:
        """Returns [features, batch] for each part but a main grid."""
        flat = planes if self.cells is None else planes[1:]
        return [tf.reshape(x, (x.shape[0] * x.shape[1], -1)) for x in flat]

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
        logits, causes, summary = self._foresee(obs, action)
        log_odds, surprises = tf.nn.log_softmax(causes), self._surprises(logits, obs, next_obs)
        own = revival(log_odds, surprises) - tf.reduce_logsumexp(log_odds - surprises, axis=1)
        others = self.outcome_losses(*self._aftermath(summary, obs, next_obs), reward, terminated)
        return tf.stack([own, *others], axis=1)

    def log_prob(
        self, obs: tf.Tensor, action: tf.Tensor, next_obs: tf.Tensor, terminated: tf.Tensor
    ) -> tf.Tensor:
        logits, causes, summary = self._foresee(obs, action)
        each = tf.nn.log_softmax(causes) - self._surprises(logits, obs, next_obs)
        ending = self.ending_log_prob(*self._aftermath(summary, obs, next_obs), terminated)
        return tf.reduce_logsumexp(each, axis=1) + ending

    def _surprises(
        self, logits: dict[int, tf.Tensor], obs: tf.Tensor, next_obs: tf.Tensor
    ) -> tf.Tensor:
        """Returns [batch, components]: minus the log-likelihood under each cause."""
        before, after = split(self.spec, obs), split(self.spec, next_obs)
        seen = [self.tables[at].surprise(own, before[at], after[at]) for at, own in logits.items()]
        return tf.transpose(tf.add_n(seen))

    def sample(self, obs: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        logits, causes, summary = self._foresee(obs, action)
        seeds, least = noise.split(seed, 2 + len(logits)), self.evidence.least_odds
        cause = draw(likely(causes, tf.minimum(least, _RARE_CAUSE)), seeds.pop())
        usual = tf.argmax(causes, axis=1)
        parts, uncertainty = split(self.spec, obs), 0.0
        for at, each in logits.items():
            uncertainty += self.tables[at].uncertainty(_given(usual, each), parts[at])
            parts[at] = self.tables[at].sample(_given(cause, each), parts[at], seeds.pop(), least)
        next_obs = join(parts) if self.spec.parts else parts[0]
        reward, ended = self.draw_outcome(*self._aftermath(summary, obs, next_obs), seeds.pop())
        return next_obs, reward, ended, uncertainty


def _given(cause: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """[components, ..., batch] -> [..., batch]."""
    own = logits[0]
    for component in range(1, _COMPONENTS):
        own = tf.where(cause == component, logits[component], own)
    return own


def _by_line(planes: tf.Tensor, spec: Spec) -> tf.Tensor:
    """[planes, cells, batch] -> [features, batch]: each plane's sums over rows and columns."""
    grid = tf.reshape(planes, (planes.shape[0], *spec.shape[:2], -1))
    sums = tf.concat([tf.reduce_sum(grid, axis) for axis in (1, 2)], axis=1)
    return tf.reshape(sums, (planes.shape[0] * sum(spec.shape[:2]), -1))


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
        # An agent with a heading acts only on the cell that it faces.
        self._far = 1 if table.spec.has_agent or table.size > _MOST_PLANES_SEEN_FAR else 2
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
        """Gives each cell its 3x3 neighbours, and perhaps the eight two straight steps away."""
        (width, height), far = self._sides, self._far
        grid = tf.reshape(planes, (planes.shape[0], width, height, -1))
        padded = tf.pad(grid, ((0, 0), (far, far), (far, far), (0, 0)))
        near = [
            padded[:, far + dx : far + dx + width, far + dy : far + dy + height]
            for dx, dy in itertools.product(range(-far, far + 1), repeat=2)
            if {abs(dx), abs(dy)} != {1, 2}
        ]
        return tf.reshape(tf.concat(near, 0), (len(near) * planes.shape[0], width * height, -1))


class CellChanges(layers.Layer):
    """Sums up what became of a grid: what met in any one cell, and how each plane's count moved."""

    def __init__(self, width: int) -> None:
        super().__init__(autocast=False)
        self.meet, self.built = Linear(width), True
        self.bias = self.add_weight((width, 1), "zeros")

    def call(self, before: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
        """Takes [planes, cells, batch] twice, and returns [features, batch]."""
        met = tf.reduce_max(self.meet(tf.concat([before, after], axis=0)), axis=1)
        gained = tf.clip_by_value(tf.reduce_sum(after - before, axis=1), -2, 2)
        return tf.concat([tf.nn.relu(met + self.bias), gained], axis=0)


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
