"""Turns stored observations, which enter the graph as bytes, into float features."""

import math
from collections.abc import Sequence

import tensorflow as tf

from ..specs import HEADINGS, Spec
from .objects import Scene


def features(spec: Spec, obs: tf.Tensor) -> tf.Tensor:
    """Returns a batch as float32, with features on the last axis.

    grid: one-hot [batch, width, height, classes]; discrete: one-hot [batch, classes];
    vector: unchanged; pixels: [batch, height, width, frames * colours], from -1 to 1;
    objects: [batch, slots, features]; parts: those of each part, flattened and joined.
    """
    if spec.parts:
        each = map(features, spec.parts, split(spec, obs))
        return tf.concat([flattened(part) for part in each], axis=1)
    if spec.kind == "vector":
        return obs
    if spec.kind == "objects":
        return Scene(spec, obs).features()
    if spec.kind == "pixels":
        return tf.cast(tf.concat(tf.unstack(obs, axis=1), axis=-1), tf.float32) / 127.5 - 1
    if len(set(spec.classes)) == 1:  # one operation, however many channels
        hot = tf.one_hot(tf.cast(obs, tf.int32), spec.classes[0])
        return tf.reshape(hot, (-1, *spec.shape[:-1], sum(spec.classes)))
    numbers = tf.unstack(tf.cast(obs, tf.int32), axis=-1)
    return tf.concat([tf.one_hot(n, k) for n, k in zip(numbers, spec.classes, strict=True)], -1)


def flattened(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, (-1, math.prod(x.shape[1:])))


def split(spec: Spec, obs: tf.Tensor) -> list[tf.Tensor]:
    """Returns a batch as one batch for each of `spec.parts`, or as itself if there are none."""
    if not spec.parts:
        return [obs]
    pieces = tf.split(obs, [part.nbytes for part in spec.parts], axis=1)
    parts = []
    for part, data in zip(spec.parts, pieces, strict=True):
        if (size := part.dtype.itemsize) > 1:
            data = tf.bitcast(tf.reshape(data, (-1, part.nbytes // size, size)), part.dtype)
        parts.append(tf.reshape(data, (-1, *part.shape)))
    return parts


def join(parts: Sequence[tf.Tensor]) -> tf.Tensor:
    """The inverse of `split`, for a spec that has parts."""
    return tf.concat([flattened(tf.bitcast(part, tf.uint8)) for part in parts], axis=1)


def apart(spec: Spec, states: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
    """Returns the stored observations in a batch of states, and any memories."""
    if not spec.memory:
        return states, None
    seen, own = tf.stop_gradient(states[:, : -spec.memory]), spec.observation
    return tf.reshape(tf.cast(seen, own.dtype), (-1, *own.shape)), states[:, -spec.memory :]


def together(obs: tf.Tensor, memory: tf.Tensor) -> tf.Tensor:
    """The inverse of `apart`."""
    return tf.concat([flattened(tf.cast(obs, tf.float32)), memory], axis=1)


def standardised(memory: tf.Tensor) -> tf.Tensor:
    mean, variance = tf.nn.moments(memory, axes=[1], keepdims=True)
    return (memory - mean) * tf.math.rsqrt(variance + 1e-5)


def action_columns(spec: Spec, action: tf.Tensor) -> tf.Tensor:
    """Makes actions one-hot, unless they are already, with a memory beside them."""
    return action if len(action.shape) == 2 else tf.one_hot(action, spec.num_actions)


def agent_pose(spec: Spec, obs: tf.Tensor) -> tf.Tensor:
    """Returns 4 * (x * height + y) + heading for the agent in each grid."""
    cells = tf.reshape(tf.cast(obs[..., 0], tf.int32), (-1, spec.shape[0] * spec.shape[1]))
    heading = cells - spec.first_agent_class
    poses = len(HEADINGS) * tf.range(cells.shape[1]) + heading
    return tf.reduce_max(tf.where(heading >= 0, poses, 0), axis=1)


def agent_mask(spec: Spec, obs: tf.Tensor) -> tf.Tensor:
    """Returns float32 [batch, width, height, 1]: 1 at the agent's cell."""
    return tf.cast(obs[..., :1] >= spec.first_agent_class, tf.float32)
