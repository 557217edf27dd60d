"""Brings the one-hot inputs of a dense layer to a common scale, however rare their classes."""

import math

import tensorflow as tf
from keras import layers

from ..config import Config
from ..settings.part import Part
from ..specs import Spec

_MOST_ROWS = 1e6  # a float32 count would stop growing soon after
_LEAST_DEVIATION = 0.05
PART = Part(
    name="Standardised classes",
    switch="standardize_classes",
    stage="network",
    line="standardise each one-hot input of an mlp or a memory, by its running mean p",
    equation=r"x \leftarrow \frac{1}{2} (x - p) \,/\, \max\big(\sqrt{p (1 - p)}, "
    rf"{_LEAST_DEVIATION}\big)",
    text="Most cells of a grid seldom change. Adam moves all of their weights in step, as one "
    "bias with many times the learning rate, which drowns a rare cell that matters. Rare classes "
    "then weigh up to ten times as much, so it needs a lower learning rate.",
    source="LeCun, Bottou, Orr and Müller (1998). Efficient BackProp. Neural Networks: Tricks of "
    "the Trade.",
)


class ClassScale(layers.Layer):
    """Takes [batch, features]. A call in training moves the mean first."""

    def __init__(self, size: int) -> None:
        super().__init__(autocast=False)
        self.mean, self.rows = (self.add_weight(x, "zeros", trainable=False) for x in ((size,), ()))

    def observe(self, x: tf.Tensor) -> None:
        rows = tf.minimum(self.rows, _MOST_ROWS) + tf.cast(tf.shape(x)[0], tf.float32)
        self.rows.assign(rows)
        self.mean.assign_add(tf.reduce_sum(x - self.mean, axis=0) / tf.maximum(rows, 1))

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        if training:
            self.observe(x)
        variance = tf.maximum(self.mean * (1 - self.mean), _LEAST_DEVIATION**2)
        return (x - self.mean) * tf.math.rsqrt(variance) / 2


def class_scale_for(spec: Spec, config: Config) -> ClassScale | None:
    size = math.prod(spec.shape[:-1]) * sum(spec.classes)
    return ClassScale(size) if config.standardize_classes and size else None
