"""Encoders for images."""

import math

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from ...config import Config
from ...specs import Spec, Transitions
from ..inputs import features, flattened
from .base import Encoder

_PATCHES = 16  # along the longer side
_LEAST_VARIANCE = 0.01


class Nature(Encoder):
    """The three convolutions of Mnih et al. (2015)."""

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        padding = "valid" if min(spec.shape[1:3]) >= 36 else "same"  # smaller images would vanish
        self.stack = keras.Sequential(
            [
                *(
                    layers.Conv2D(filters, kernel, stride, padding, activation="relu")
                    for filters, kernel, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1))
                ),
                layers.Flatten(),
            ]
        )

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        return self.stack(features(self.spec, obs))


class Pooled(Encoder):
    """Small convolutions, read by pooling, so that a rule learned in one place holds in others.

    It sees each image less the mean one, which removes a fixed background. Updates see it shifted
    by a few pixels (Kostrikov et al., 2021).
    """

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        _, height, width, colours = spec.shape
        self._patch = math.ceil(max(height, width) / _PATCHES)
        self.background = self.add_weight((height, width, colours), "zeros", trainable=False)
        self.spread = self.add_weight((2,), "zeros", trainable=False)  # steps studied, variance
        self.stack = [
            layers.Conv2D(filters, kernel, stride, "same", activation="relu")
            for filters, kernel, stride in ((32, self._patch, self._patch), (32, 3, 2), (64, 3, 1))
        ]

    def study(self, transitions: Transitions) -> None:
        """Looks only at a run's first steps, as a later change would alter every input."""
        (studied, variance), size = self.spread.numpy(), transitions.size
        if studied < max(self.config.learning_starts, 1):
            frames, rate = transitions.obs[:, -1] / np.float32(127.5) - 1, size / (studied + size)
            shift = frames.mean(axis=0) - self.background.numpy()
            variance = (1 - rate) * (variance + rate * np.mean(shift**2))
            self.background.assign_add(rate * shift)
            self.spread.assign([studied + size, variance + rate * frames.var(axis=0).mean()])

    def call(self, obs: tf.Tensor, training: bool = False) -> tf.Tensor:
        x = self._centred(obs)
        if training:
            most = self._patch // 2
            down, across = tf.unstack(tf.random.uniform((2,), 0, 2 * most + 1, tf.int32))
            padded = tf.pad(x, ((0, 0), (most, most), (most, most), (0, 0)))
            x = tf.reshape(tf.slice(padded, (0, down, across, 0), tf.shape(x)), (-1, *x.shape[1:]))
        for convolution in self.stack:
            x = convolution(x)
        where = flattened(tf.nn.avg_pool2d(x, 2, 2, "SAME"))
        return tf.concat([tf.reduce_max(x, axis=(1, 2)), where], axis=1)

    def _centred(self, obs: tf.Tensor) -> tf.Tensor:
        studied, variance = tf.unstack(self.spread.value)
        gain = tf.where(studied > 0, tf.math.rsqrt(tf.maximum(variance, _LEAST_VARIANCE)), 1.0)
        frames, height, width, colours = self.spec.shape
        offset = tf.tile((1 + self.background) * gain, (1, 1, frames))
        if frames > 1:
            obs = tf.transpose(obs, (0, 2, 3, 1, 4))
        flat = tf.cast(tf.reshape(obs, (-1, height * width * frames * colours)), tf.float32)
        flat = flat * (gain / 127.5) - tf.reshape(offset, (-1,))
        return tf.reshape(flat, (-1, height, width, frames * colours))


class Impala(Encoder):
    """The residual network of Espeholt et al. (2018), the usual choice for Procgen on a GPU."""

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        frames, height, width, colours = spec.shape
        x = image = keras.Input((height, width, frames * colours))
        for filters in (16, 32, 32):
            x = layers.MaxPool2D(3, 2, "same")(layers.Conv2D(filters, 3, padding="same")(x))
            for _ in range(2):
                inner = layers.Conv2D(filters, 3, padding="same")(layers.ReLU()(x))
                x = x + layers.Conv2D(filters, 3, padding="same")(layers.ReLU()(inner))
        self.stack = keras.Model(image, layers.Flatten()(layers.ReLU()(x)))

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        return self.stack(features(self.spec, obs))
