"""One-hot inputs of a dense layer lose their mean."""

import math

import tensorflow as tf
from keras import layers

from ..config import Config
from ..settings.part import Part
from ..specs import Spec

_MOST_ROWS = 1e6  # a float32 count would stop growing soon after
PART = Part(
    name="Centred classes",
    switch="centre_classes",
    stage="network",
    line="subtract its running mean from each one-hot input of an mlp or a memory",
    equation=r"x \leftarrow x - \bar x",
    text="Most cells of a grid seldom change. Adam moves all of their weights in step, as one "
    "bias with many times the learning rate, which drowns the few cells that matter.",
    source="LeCun, Bottou, Orr and Müller (1998). Efficient BackProp. Neural Networks: Tricks of "
    "the Trade.",
)


class Centring(layers.Layer):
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
        return x - self.mean


def centring_for(spec: Spec, config: Config) -> Centring | None:
    size = math.prod(spec.shape[:-1]) * sum(spec.classes)
    return Centring(size) if config.centre_classes and size else None
