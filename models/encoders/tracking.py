"""The general encoder for images: a window that follows the sprite that the agent controls."""

import math

import numpy as np
import tensorflow as tf

from ...config import Config
from ...specs import Spec, Transitions
from ..inputs import flattened
from . import sprite
from .base import Encoder
from .motion import Motion

_PATCHES = 16  # along the longer side
_FILTERS, _FEATURES = 16, 8  # of a patch
_LEAST_VARIANCE = 160.0  # of a byte
_FADING = 2.5, 1.5  # beyond how many patches, and by what power
_EVEN_GAIN = 0.3  # with no sprite, and so no reason to favour the middle
_MARKS = 13  # along each side, for the sprite's own place


class Tracking(Encoder):
    """Reads each patch of an image, and then moves the patches so that the sprite is central.

    It sees each image less the mean one, which removes a fixed background, and colours that seldom
    move fade, which dims one that differs by level. Far patches fade too, and those over half an
    image away are lost. With no sprite, the image is seen as it lies.
    """

    hidden_layers = 2
    xla = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        frames, height, width, colours = spec.shape
        self._patch = patch = math.ceil(max(height, width) / _PATCHES)
        self._sides = math.ceil(height / patch), math.ceil(width / patch)
        self.background = self.add_weight((height, width, colours), "zeros", trainable=False)
        self.variance = self.add_weight((), "zeros", trainable=False)
        self.emphasis = self.add_weight((sprite.COLOURS,), "ones", trainable=False)
        self.sprite = self.add_weight((sprite.COLOURS,), "zeros", trainable=False)
        self.studied = self.add_weight((), "zeros", trainable=False)  # 1 once the study is over
        self.kernel = self.add_weight((frames * patch**2 * colours, _FILTERS), "glorot_uniform")
        self.bias = self.add_weight((_FILTERS, 1), "zeros")
        self.mix = self.add_weight((_FILTERS, _FEATURES), "glorot_uniform")
        self.mix_bias = self.add_weight((_FEATURES, 1), "zeros")
        self._search: sprite.Search | None = None
        self._motion = Motion()

    def study(self, transitions: Transitions) -> None:
        """Looks only at a run's first steps, as a later change would alter every input."""
        if self.studied.numpy() > 0:
            return
        search = self._search = self._search or sprite.Search(self.spec)
        frames, following = transitions.obs[:, -1], transitions.next_obs[:, -1]
        rate = len(frames) / (search.steps + len(frames))
        shift = frames.mean(axis=0, dtype=np.float32) - self.background.numpy()
        variance = (1 - rate) * (self.variance.numpy() + rate * np.mean(shift**2))
        self.background.assign_add(rate * shift)
        self.variance.assign(variance + rate * frames.var(axis=0, dtype=np.float32).mean())
        self._motion.see(frames, following, self.background.numpy())
        self.emphasis.assign(self._motion.emphasis)
        search.see(frames, transitions.action, following)
        if (weights := search.weights) is not None:
            self.sprite.assign(weights)
            self.studied.assign(1)
            self._search = None

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        spot = sprite.locate(self.sprite.value, sprite.colours(obs[:, -1]))
        places = tf.unstack(tf.cast(spot, tf.float32)[..., None], axis=1)
        patches = self._patches(obs)
        offsets = [_range(side) - (side - 1) / 2 for side in self._sides]
        for place, own in zip(places, offsets, strict=True):
            wanted = (place + 0.5) / self._patch - 0.5 + own
            lines = _between(wanted, len(own)) @ tf.reshape(
                patches, (-1, len(own), patches.shape[2] * _FEATURES)
            )
            patches = tf.transpose(tf.reshape(lines, (-1, *patches.shape[1:])), (0, 2, 1, 3))
        distance = np.hypot(offsets[0][:, None], offsets[1])[..., None]
        fading = 1 / np.hypot(1, (distance / _FADING[0]) ** _FADING[1])
        gains = tf.where(tf.reduce_max(self.sprite) > 0, fading, _EVEN_GAIN)
        marks = [
            _between(place[:, 0] * (_MARKS - 1) / side, _MARKS)
            for place, side in zip(places, self.spec.shape[1:3], strict=True)
        ]
        return tf.concat([flattened(patches * gains), *marks], axis=1)

    def _patches(self, obs: tf.Tensor) -> tf.Tensor:
        """Returns [batch, rows, columns, features]. Edges count for more than a patch's hue.

        It is a convolution, but XLA's own takes ten times as long over the gradient.
        """
        kernel = tf.reshape(self.kernel, (self.spec.shape[0], self._patch**2, -1))
        kernel -= 0.5 * tf.reduce_mean(kernel, axis=1, keepdims=True)
        kernel *= tf.math.rsqrt(tf.maximum(self.variance, _LEAST_VARIANCE))
        kernel = tf.reshape(kernel, (-1, _FILTERS))
        emphasis = tf.gather(self.emphasis.value, sprite.colours(obs))[..., None]
        seen = self._cut((tf.cast(obs, tf.float32) - self.background) * emphasis)
        seen = tf.nn.relu(tf.matmul(kernel, seen, transpose_a=True) + self.bias)
        mixed = tf.nn.relu(tf.matmul(self.mix.value, seen, transpose_a=True) + self.mix_bias)
        return tf.reshape(tf.transpose(mixed), (-1, *self._sides, _FEATURES))

    def _cut(self, obs: tf.Tensor) -> tf.Tensor:
        """Returns [the values of a patch, batch * patches]."""
        (frames, height, width, colours), patch = self.spec.shape, self._patch
        obs = tf.pad(obs, ((0, 0), (0, 0), (0, -height % patch), (0, -width % patch), (0, 0)))
        rows, columns = self._sides
        obs = tf.reshape(obs, (-1, frames, rows, patch, columns, patch * colours))
        obs = tf.transpose(obs, (1, 3, 5, 0, 2, 4))
        return tf.reshape(obs, (frames * patch**2 * colours, -1))


def _range(count: int) -> np.ndarray:
    return np.arange(count, dtype=np.float32)


def _between(places: tf.Tensor, count: int) -> tf.Tensor:
    """[...] -> [..., count]: each place, shared between the two whole numbers around it."""
    return tf.nn.relu(1 - tf.abs(places[..., None] - _range(count)))
