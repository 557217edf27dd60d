"""The Q-network: an encoder, dense layers, and a scalar or categorical head."""

import math
import threading

import tensorflow as tf
from keras import layers

from ..config import Config
from ..specs import Spec, Transitions
from . import registry
from .encoders import Encoder, Flat, Nature
from .heads import action_gap, balancing, dueling, huber, layer_norm, value_bins
from .heads.rectifier import rectified
from .heads.squashing import squash, unsquash
from .inputs import apart, split, standardised
from .standardizer import Standardizer

ILLEGAL = -1e20
"""The Q-value of an action that the mask forbids. It is finite, so that 0 times it is 0."""


class QNetwork(layers.Layer):
    """Calling it gives outputs [batch, actions, bins], which `values` turns into Q-values."""

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(autocast=False)
        self.spec, self.seen = spec, spec.unmasked
        self.state_spec = config.state_spec(spec)
        main, *others = self.seen.leaves
        self.encoder = registry.load("type_extractor", config.type_extractor, Encoder)(main, config)
        self.side_encoders = [(Nature if p.kind == "pixels" else Flat)(p, config) for p in others]
        encoders = [self.encoder, *self.side_encoders]
        self.xla = all(each.xla for each in encoders)
        self.standardizers = {
            str(place): Standardizer(part.shape[0])
            for place, (part, encoder) in enumerate(zip(self.seen.leaves, encoders, strict=True))
            if config.normalize and part.kind == "vector" and encoder.standardized
        }
        self.entries = [balancing.entry(config) for _ in (encoders if others else ())]
        self.reward_unit = (
            self.add_weight((), "ones", trainable=False) if config.normalize else None
        )
        depth = range(
            max(self.encoder.hidden_layers - 1, 1) if others else self.encoder.hidden_layers
        )
        # A standardized vector that never varies is all zeros, which would wake no unit.
        biases = ["random_normal" if self.standardizers and not n else "zeros" for n in depth]
        self.hidden = [layers.Dense(config.size_hidden, bias_initializer=each) for each in biases]
        self.norms = layer_norm.norms(len(depth)) if config.layer_norm else []
        self.head_shape = spec.num_actions, max(config.value_bins, 1)
        # From zero, so that no action starts with a value that nothing earned.
        self.head = layers.Dense(spec.num_actions * self.head_shape[1], kernel_initializer="zeros")
        self.state_head = (
            layers.Dense(self.head_shape[1], kernel_initializer="zeros") if config.dueling else None
        )
        self.to_scale = squash if config.squash_values else tf.identity
        self.from_scale = unsquash if config.squash_values else tf.identity
        self.bins = None
        self.gap = 0.0 if config.value_bins else config.action_gap  # bins would clip it
        # It is no weight, since it follows from the run's progress.
        self.huber_delta = tf.Variable(float(config.huber_delta or math.inf), trainable=False)
        if config.value_bins:
            low, high = tf.unstack(
                self.to_scale(tf.constant([config.return_min, config.return_max]))
            )
            self.bins = tf.linspace(low, high, config.value_bins)
        self._latest = threading.local()
        self(tf.zeros((1, *self.state_spec.shape), self.state_spec.dtype))

    def build(self, input_shape: tuple[int, ...]) -> None:
        """The layers build themselves in the first call."""

    def call(self, obs: tf.Tensor, training: bool = False) -> tf.Tensor:
        outputs = self.outputs(self.features(obs))
        self._latest.obs, self._latest.outputs = obs, outputs
        return outputs

    def outputs(self, features: tf.Tensor) -> tf.Tensor:
        """The heads: [batch, size_hidden] -> [batch, actions, bins]."""
        outputs = tf.reshape(self.head(features), (-1, *self.head_shape))
        if self.state_head is None:
            return outputs
        return dueling.combined(self.state_head(features), outputs)

    @property
    def device(self) -> str:
        """Where its weights are, such as `GPU:0`."""
        return str(self.head.kernel.value.device).rpartition("device:")[2]

    def q_values(self, obs: tf.Tensor) -> tf.Tensor:
        """Returns [batch, actions], in the units of the return. Masked actions get `ILLEGAL`."""
        return self.narrowed(self.values(self(obs)), obs)

    def latest_q_values(self, obs: tf.Tensor) -> tf.Tensor:
        """`q_values` from the latest pass, if it was on `obs`. XLA shares no pass with a loop."""
        outputs = self._latest.outputs if getattr(self._latest, "obs", None) is obs else self(obs)
        return self.narrowed(self.values(outputs), obs)

    def narrowed(self, values: tf.Tensor, obs: tf.Tensor) -> tf.Tensor:
        """Undoes the action gap, which puts each action 1 / (1 - gap) times as far behind."""
        best = tf.reduce_max(self.masked(values, obs), axis=1, keepdims=True)
        return self.masked(action_gap.narrowed(values, best, self.gap), obs)

    def masked(self, values: tf.Tensor, obs: tf.Tensor) -> tf.Tensor:
        if not self.spec.masked:
            return values
        legal = split(self.spec, apart(self.state_spec, obs)[0])[1] > 0
        return tf.where(legal | ~tf.reduce_any(legal, axis=1, keepdims=True), values, ILLEGAL)

    def values(self, outputs: tf.Tensor) -> tf.Tensor:
        """[..., bins] -> [...], in the units of the return."""
        if self.bins is not None:
            return self.from_scale(value_bins.mean(outputs, self.bins))
        values = self.from_scale(outputs[..., 0])
        return values if self.reward_unit is None else values * self.reward_unit

    def loss(self, outputs: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        """[batch, bins] against [batch] returns -> [batch]: squared error, or cross-entropy."""
        if self.bins is not None:
            return value_bins.loss(outputs, self.to_scale(target), self.bins)
        target = self.to_scale(self.in_reward_units(target))
        return huber.loss(outputs[:, 0] - target, self.huber_delta)

    def in_reward_units(self, values: tf.Tensor) -> tf.Tensor:
        return values if self.reward_unit is None else values / self.reward_unit

    def observe(self, transitions: Transitions) -> None:
        """Shows real steps to the encoder, and updates the scale of each vector."""
        parts, following = map(self.state_spec.split, (transitions.obs, transitions.next_obs))
        self.encoder.study(transitions._replace(obs=parts[0], next_obs=following[0]))
        for place, standardizer in self.standardizers.items():
            standardizer.observe(parts[int(place)])

    def set_reward_unit(self, unit: float) -> None:
        """Rescales the heads with it, so that the values stay (van Hasselt et al., 2016)."""
        assert self.reward_unit is not None
        heads = [self.head, self.state_head] if self.bins is None else []
        for weight in (weight for head in heads if head is not None for weight in head.weights):
            weight.assign(weight * (self.reward_unit / unit))
        self.reward_unit.assign(unit)

    def features(self, obs: tf.Tensor) -> tf.Tensor:
        """Returns the last hidden layer, from which `outputs` are read."""
        obs, memory = apart(self.state_spec, obs)
        parts = split(self.seen, split(self.spec, obs)[0] if self.spec.masked else obs)
        for place, standardizer in self.standardizers.items():
            parts[int(place)] = standardizer(parts[int(place)])
        encoders = (self.encoder, *self.side_encoders)  # Keras hands `training` on to them
        x, *others = (encoder(part) for encoder, part in zip(encoders, parts, strict=True))
        if others:
            pairs = zip(self.entries, (x, *others), strict=True)
            x = tf.concat([entry(part) for entry, part in pairs], axis=1)
        if memory is not None:
            # An encoder may work with the batch last, and the compiler then undoes both turns.
            x = tf.transpose(tf.concat([*map(tf.transpose, (x, standardised(memory)))], axis=0))
        for depth, dense in enumerate(self.hidden):
            x = rectified(self.norms[depth](dense(x)) if self.norms else dense(x))
        return x
