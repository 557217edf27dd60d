"""How a set of objects is predicted, scored and sampled."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from ...specs import KINDS, Array, Spec
from .. import noise
from ..objects import Scene
from .codecs import Codec
from .sampling import draw, likely

_GAINS = np.array([[1], [0], [-1]], np.float32)  # on its motion at first: on, afresh, or back
_PUSHES = np.array([[0, 0, 0, 0], [1, 1, 0, 0], [-1, -1, 0, 0]])  # so that the moves start apart
_VANISHES, _STAYS, _MOVES = 0, 1, 2
_BIRTHS = 6  # the most in a step that are learned from
_SHARPEST = 0.08  # pixels
_KEEPS_KIND, _RARE = 8.0, -5.0  # logits, at first


class _Foreseen(NamedTuple):
    """Each is [batch, slots, ...]. Means and scales are of boxes, in pixels."""

    fate: tf.Tensor  # logits
    mean: tf.Tensor  # [..., moves, 4], of the change
    scale: tf.Tensor
    kind: tf.Tensor  # logits
    bears: tf.Tensor  # the logit of a new object from this slot
    its_kind: tf.Tensor
    its_mean: tf.Tensor
    its_scale: tf.Tensor


class Fates(Codec):
    """Each object vanishes, stays or makes one of three moves, and each slot may bear a new one.

    A move is a logistic distribution over whole pixels (Salimans et al., 2017). Births are fitted
    as a Poisson process: beside an object, or anywhere if the slot is empty.
    """

    _SIZES = (_MOVES + len(_GAINS), *[4 * len(_GAINS)] * 3, KINDS - 1, 1, KINDS - 1, 4, 4)

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.width = sum(self._SIZES)

    def digest(self, obs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(self.inputs(obs), axis=1)

    def change(self, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        """Nothing: objects are drawn apart, so a draw is unlike the steps that the reward saw."""
        return tf.zeros((tf.shape(obs)[0], 1))

    def _foreseen(self, prediction: tf.Tensor, scene: Scene) -> _Foreseen:
        fate, *moves, kind, bears, its_kind, shift, spread = tf.split(prediction, self._SIZES, -1)
        push, gain, scale = (tf.reshape(x, (-1, x.shape[1], len(_GAINS), 4)) for x in moves)
        unit, present = scene.unit, scene.present[..., None]
        middle = np.r_[scene.sides / 2, 0, 0].astype(np.float32)
        origin = present * tf.pad(scene.centre, ((0, 0), (0, 0), (0, 2))) + (1 - present) * middle
        span = np.array([1, 1, 0, 0], np.float32) * (1 - present) * middle + 2 * unit
        return _Foreseen(
            fate,
            unit * (_PUSHES + push) + (_GAINS + gain) * scene.motion[:, :, None],
            _SHARPEST + unit / 2 * tf.nn.softplus(scale),
            kind + _KEEPS_KIND * tf.one_hot(scene.kind - 1, KINDS - 1),
            bears[..., 0] + _RARE,
            its_kind,
            origin + span * shift,
            _SHARPEST + span * tf.nn.softplus(spread),
        )

    def loss(self, prediction: tf.Tensor, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        return -self.log_prob(prediction, obs, next_obs)

    def log_prob(self, prediction: tf.Tensor, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        before, after = Scene(self.spec, obs), Scene(self.spec, next_obs)
        foreseen, links = self._foreseen(prediction, before), before.successors(after)
        theirs = tf.concat([after.box, tf.cast(after.kind, tf.float32)[..., None]], axis=-1)
        lives, became = tf.reduce_sum(links, axis=2), links @ theirs
        change, odds = became[..., :4] - before.box, tf.nn.log_softmax(foreseen.fate)
        stays = tf.where(tf.reduce_all(change == 0, axis=-1), odds[..., _STAYS], -1e9)
        moves = odds[..., _MOVES:] + _log_mass(change[:, :, None], foreseen.mean, foreseen.scale)
        lived = tf.reduce_logsumexp(tf.concat([stays[..., None], moves], axis=-1), axis=-1)
        lived += tf.reduce_sum(tf.nn.log_softmax(foreseen.kind) * _hot(became[..., 4]), axis=-1)
        fates = before.present * tf.where(lives > 0, lived, odds[..., _VANISHES])

        is_new = after.present - tf.reduce_sum(links, axis=1)
        order = tf.cast(tf.cumsum(is_new, axis=1) * is_new, tf.int32) - 1
        picked = tf.one_hot(order, _BIRTHS, axis=1)
        new = picked @ theirs
        rates = tf.math.log_sigmoid(foreseen.bears)[:, None]
        rates += tf.matmul(
            _hot(new[..., 4]), tf.nn.log_softmax(foreseen.its_kind), transpose_b=True
        )
        rates += _log_mass(
            new[:, :, None, :4], foreseen.its_mean[:, None], foreseen.its_scale[:, None]
        )
        births = tf.reduce_sum(picked, axis=2) * tf.reduce_logsumexp(rates, axis=2)
        return tf.reduce_sum(fates - tf.sigmoid(foreseen.bears), 1) + tf.reduce_sum(births, 1)

    def sample(
        self, prediction: tf.Tensor, obs: tf.Tensor, seed: tf.Tensor, least: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        scene, seeds = Scene(self.spec, obs), noise.split(seed, 6)
        foreseen = self._foreseen(prediction, scene)
        fate = draw(odds := likely(foreseen.fate, least), seeds[0])
        move = tf.one_hot(fate - _MOVES, len(_GAINS))[..., None]
        mean, scale = (tf.reduce_sum(move * x, axis=2) for x in (foreseen.mean, foreseen.scale))
        box = _inside(scene.box + _drawn(mean, scale, seeds[1]), scene.sides)
        lives = scene.present * tf.cast(fate != _VANISHES, tf.float32)
        kind = _kind(foreseen.kind, least, seeds[2])
        old = tf.concat([kind, box, box - scene.box, 0 * kind], axis=-1) * lives[..., None]

        either = tf.stack([0 * foreseen.bears, foreseen.bears], axis=-1)
        bears = tf.cast(draw(likely(either, least), seeds[3]), tf.float32)
        box = _inside(_drawn(foreseen.its_mean, foreseen.its_scale, seeds[4]), scene.sides)
        kind = _kind(foreseen.its_kind, least, seeds[5])
        new = tf.concat([kind, box, 0 * box, 0 * kind + 1], axis=-1) * bears[..., None]
        free, nth = 1 - lives, tf.cumsum(bears, axis=1)  # the nth birth takes the nth free slot
        takes = tf.cast(tf.cumsum(free, axis=1)[:, :, None] == nth[:, None], tf.float32)
        following = old + free[..., None] * (takes @ new)

        uncertainty = tf.reduce_sum(scene.present * (1 - tf.reduce_max(odds, axis=-1)), axis=1)
        return tf.cast(following[..., : self.spec.shape[1]], obs.dtype), uncertainty

    def distance(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        """The mean gap from an object to the nearest of its kind in the other set."""
        one, other = Scene(self.spec, first), Scene(self.spec, second)
        gap = tf.reduce_sum(tf.abs(one.box[:, :, None] - other.box[:, None]), axis=-1)
        gap = tf.where(one.kind[:, :, None] == other.kind[:, None], gap / (4 * one.unit), 1.0)
        total = tf.reduce_sum(tf.minimum(tf.reduce_min(gap, axis=2), 1) * one.present, axis=1)
        total += tf.reduce_sum(tf.minimum(tf.reduce_min(gap, axis=1), 1) * other.present, axis=1)
        return total / tf.maximum(tf.reduce_sum(one.present + other.present, axis=1), 1)


def _log_mass(value: tf.Tensor, mean: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    """The log-chance that logistic draws round to `value`, along the whole last axis."""
    upper, lower = (value + 0.5 - mean) / scale, (value - 0.5 - mean) / scale
    each = tf.math.log(-tf.math.expm1(-1 / scale)) - tf.nn.softplus(-upper) - tf.nn.softplus(lower)
    return tf.reduce_sum(each, axis=-1)


def _drawn(mean: tf.Tensor, scale: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    chance = noise.uniform(tf.shape(mean), seed)
    return tf.round(mean + scale * tf.math.log(chance / (1 - chance)))


def _hot(kind: tf.Tensor) -> tf.Tensor:
    return tf.one_hot(tf.cast(tf.round(kind), tf.int32) - 1, KINDS - 1)


def _kind(logits: tf.Tensor, least: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    return tf.cast(draw(likely(logits, least), seed) + 1, tf.float32)[..., None]


def _inside(box: tf.Tensor, sides: Array) -> tf.Tensor:
    corner = tf.clip_by_value(box[..., :2], 0, sides - 1)
    return tf.concat([corner, tf.clip_by_value(box[..., 2:], 1, sides - corner)], axis=-1)
