"""Turns stored observations, which enter the graph as bytes, into float features."""

import tensorflow as tf

from ..specs import HEADINGS, Spec


def features(spec: Spec, obs: tf.Tensor) -> tf.Tensor:
    """Returns a batch as float32, with features on the last axis.

    grid: one-hot [batch, width, height, classes]; discrete: one-hot [batch, classes];
    vector: unchanged; pixels: [batch, height, width, frames * colours], from -1 to 1.
    """
    if spec.kind == "vector":
        return obs
    if spec.kind == "pixels":
        return tf.cast(tf.concat(tf.unstack(obs, axis=1), axis=-1), tf.float32) / 127.5 - 1
    numbers = tf.unstack(tf.cast(obs, tf.int32), axis=-1)
    return tf.concat([tf.one_hot(n, k) for n, k in zip(numbers, spec.classes, strict=True)], -1)


def agent_pose(spec: Spec, obs: tf.Tensor) -> tf.Tensor:
    """Returns 4 * (x * height + y) + heading for the agent in each grid."""
    cells = tf.reshape(tf.cast(obs[..., 0], tf.int32), (-1, spec.shape[0] * spec.shape[1]))
    heading = cells - spec.first_agent_class
    poses = len(HEADINGS) * tf.range(cells.shape[1]) + heading
    return tf.reduce_max(tf.where(heading >= 0, poses, 0), axis=1)


def agent_mask(spec: Spec, obs: tf.Tensor) -> tf.Tensor:
    """Returns float32 [batch, width, height, 1]: 1 at the agent's cell."""
    return tf.cast(obs[..., :1] >= spec.first_agent_class, tf.float32)
