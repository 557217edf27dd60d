"""An encoder of your own.

python main.py --game examples.catch:Catch-v0 --type_extractor examples.encoder:Shadows
"""

import tensorflow as tf

from dyna_dqn.models.encoders import Encoder
from dyna_dqn.models.inputs import features


class Shadows(Encoder):
    """Says which classes each column and each row of a grid holds."""

    hidden_layers = 2
    xla = True

    def call(self, obs: tf.Tensor) -> tf.Tensor:
        planes = features(self.spec, obs)  # one-hot: [batch, width, height, classes]
        shadows = tf.concat([tf.reduce_max(planes, axis=2), tf.reduce_max(planes, axis=1)], axis=1)
        return tf.reshape(shadows, (-1, shadows.shape[1] * shadows.shape[2]))
