"""Memory: what an agent keeps of an episode, and the two built-in cells."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from keras import layers

from ..config import Config
from ..settings.part import Part
from ..specs import START, Array, Spec, States, Transitions
from .class_scale import class_scale_for
from .compiled import Batched, Compiled
from .encoders import Nature
from .inputs import apart, features, flattened, split, together
from .plugin import Network
from .standardizer import Standardizer

_WIDTH = 64
_FAST_SPANS, _SLOW_SPANS = (2, 64), (30, 1000)  # in steps
_WINDOWS_AT_ONCE = 8
PART = Part(
    name="Memory",
    switch="memory",
    stage="network",
    line="s is the observation and a memory of its episode, which the cell {memory} updates",
    equation=r"s_t = (o_t, h_t), \quad h_t = f\big(h_{t-1}, \, g(o_t, a_{t-1})\big), \quad "
    r"h_{-1} = 0, \quad f_{\mathrm{lru}}(h, x) = \lambda h + \sqrt{1 - |\lambda|^2} \, x",
    text="Q and the model read h, standardised over its n entries, and rollouts carry it forward. "
    "The model also gets a linear reading of h that is the action's own. "
    f"g is linear in its input and in {_WIDTH} hidden units. For lru, h is n / 2 complex numbers, "
    "and each learns its lambda; gru is a gated recurrent unit. A batch's real steps come from K "
    "episodes, or 4 K if none has over 16 steps, along which h is worked out anew. An episode of "
    "over W steps is cut into windows of W that overlap by half, and that half only warms h up. "
    "The agent acts on the same windows. Q's loss trains the memory, and so does the model's.",
    source="Orvieto et al. (2023). Resurrecting recurrent neural networks for long sequences. "
    "ICML. The windows are from Kapturowski, Ostrovski, Quan, Munos and Dabney (2019). Recurrent "
    "experience replay in distributed reinforcement learning. ICLR.",
    symbols={"size_memory": "n", "memory_episodes": "K", "memory_window": "W"},
)


class Memory(Network):
    """The base of all memories. A subclass writes `step`."""

    xla = True

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.size = config.size_memory
        parts = {str(place): part for place, part in enumerate(spec.unmasked.leaves)}
        self.viewers = {at: Nature(p, config) for at, p in parts.items() if p.kind == "pixels"}
        self.standardizers = {
            at: Standardizer(part.shape[0])
            for at, part in parts.items()
            if part.kind == "vector" and config.normalize
        }
        self.class_scales = {
            at: each for at, part in parts.items() if (each := class_scale_for(part, config))
        }
        self.xla = self.xla and not self.viewers
        self.hidden, self.entry = layers.Dense(2 * _WIDTH), layers.Dense(self.size)

    def step(self, memory: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        """Returns the next memory. All three are [batch, size_memory]."""
        raise NotImplementedError

    def call(self, memory: tf.Tensor, action: tf.Tensor, obs: tf.Tensor) -> tf.Tensor:
        """Takes in an action, which may be `START`, and the observation that followed."""
        return self.step(memory, self._inputs(action, obs))

    def along(self, action: tf.Tensor, obs: tf.Tensor) -> tf.Tensor:
        """Runs from nothing along [windows, length, ...]. Returns [windows * length, size]."""
        windows, length = action.shape
        inputs = self._inputs(tf.reshape(action, (-1,)), tf.reshape(obs, (-1, *self.spec.shape)))
        by_time = tf.transpose(tf.reshape(inputs, (windows, length, self.size)), (1, 0, 2))
        return tf.reshape(tf.transpose(self.scan(by_time), (1, 0, 2)), (-1, self.size))

    def scan(self, inputs: tf.Tensor) -> tf.Tensor:
        """`step` along the first axis."""
        return tf.scan(self.step, inputs, tf.zeros_like(inputs[0]), parallel_iterations=1)

    def filled(
        self, obs: tf.Tensor, next_obs: tf.Tensor, histories: list[tf.Tensor]
    ) -> list[tf.Tensor]:
        """Gives a batch's real rows the memories of their `Histories`. Gradients reach the cell."""
        action, seen, places = histories
        memories, spec = self.along(action, seen), self.spec.with_memory(self.size)
        found = []
        for states, at in zip((obs, next_obs), tf.unstack(places, axis=1), strict=True):
            observed, own = apart(spec, states)
            fresh = tf.gather(memories, tf.maximum(at, 0))
            found.append(together(observed, tf.where(at[:, None] < 0, own, fresh)))
        return found

    def observe(self, steps: Transitions) -> None:
        """Updates the scale of each vector, and of any classes."""
        parts = self.spec.with_memory(self.size).split(steps.obs)
        for place, standardizer in self.standardizers.items():
            standardizer.observe(parts[int(place)])
        for place, scale in self.class_scales.items():
            scale.observe(flattened(features(self.spec.leaves[int(place)], parts[int(place)])))

    def _inputs(self, action: tf.Tensor, obs: tf.Tensor) -> tf.Tensor:
        seen = self.spec.unmasked
        parts = split(seen, split(self.spec, obs)[0] if self.spec.masked else obs)
        readers: dict[str, Any] = {**self.viewers, **self.standardizers}
        read = [
            readers[str(at)](x) if str(at) in readers else flattened(features(part, x))
            for at, (part, x) in enumerate(zip(seen.leaves, parts, strict=True))
        ]
        for place, scale in self.class_scales.items():
            read[int(place)] = scale(read[int(place)])
        told = tf.concat([*read, tf.one_hot(action - START, self.spec.num_actions + 1)], axis=1)
        linear, bent = tf.split(self.hidden(told), 2, axis=1)
        return self.entry(tf.concat([linear, tf.nn.relu(bent)], axis=1))


class LRU(Memory):
    """A linear recurrent unit.

    Two thirds of its units start out turning at any angle, which tells when a thing was seen.
    The rest last long and hardly turn, which tells whether it was, and how often.
    """

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        fast = (units := self.size // 2) * 2 // 3
        spans = np.r_[np.geomspace(*_FAST_SPANS, fast), np.geomspace(*_SLOW_SPANS, units - fast)]
        # Steps of the golden ratio spread the angles evenly, whatever the span.
        shares = np.arange(1, units + 1) * (5**0.5 - 1) / 2 % 1
        turns = math.pi * shares * np.where(np.arange(units) < fast, 1, 1 / spans)
        self.log_rates = self.add_weight((2, units), "zeros")  # of fading, and of turning
        self.log_rates.assign(np.log([1 / spans, turns]))

    def step(self, memory: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        rotation, gain = self._factors()
        return _times(rotation, memory) + gain * inputs

    def scan(self, inputs: tf.Tensor) -> tf.Tensor:
        rotation, gain = self._factors()
        return gain * _sums(rotation, inputs)

    def _factors(self) -> tuple[tf.Tensor, tf.Tensor]:
        fading, turn = tf.unstack(tf.exp(self.log_rates.value))
        rotation = tf.exp(-fading) * tf.stack([tf.cos(turn), tf.sin(turn)])
        return rotation, tf.tile(tf.sqrt(-tf.math.expm1(-2 * fading)), [2])


@tf.custom_gradient
def _sums(rotation: tf.Tensor, inputs: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """h = lambda h + x along the first axis. TensorFlow's own gradient takes four times as long."""
    sums = tf.scan(lambda h, x: _times(rotation, h) + x, inputs, parallel_iterations=1)

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        conjugate = rotation * [[1.0], [-1.0]]
        back = tf.scan(
            lambda h, x: _times(conjugate, h) + x, upstream, parallel_iterations=1, reverse=True
        )
        (a, b), (c, d) = tf.split(back[1:], 2, axis=2), tf.split(sums[:-1], 2, axis=2)
        return tf.stack([tf.reduce_sum(x, (0, 1)) for x in (a * c + b * d, b * c - a * d)]), back

    return sums, gradient


def _times(rotation: tf.Tensor, memory: tf.Tensor) -> tf.Tensor:
    (cos, sin), (real, imaginary) = tf.unstack(rotation), tf.split(memory, 2, axis=1)
    return tf.concat([cos * real - sin * imaginary, sin * real + cos * imaginary], axis=1)


class GRU(Memory):
    """A gated recurrent unit (Cho et al., 2014)."""

    def __init__(self, spec: Spec, config: Config) -> None:
        super().__init__(spec, config)
        self.cell = layers.GRUCell(self.size)

    def step(self, memory: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        return self.cell(inputs, [memory])[0]


class Remembering(States):
    """A memory behind the `States` interface."""

    def __init__(self, memory: Memory, window: int) -> None:
        super().__init__(memory.spec.with_memory(memory.size), window)
        self.memory, blank = memory, Transitions.empty(memory.spec, 1)
        memory(tf.zeros((1, memory.size)), tf.constant(blank.action), tf.constant(blank.obs))
        self._step = Batched(lambda *columns: [memory(*columns)], xla=memory.xla)
        self._along = Compiled(memory.along, xla=memory.xla)

    def following(self, states: Array, action: Array, obs: Array) -> Array:
        before = np.where((action == START)[:, None], 0, states[:, -self.spec.memory :])
        return self.spec.state(obs, self._step(before, action.astype(np.int32), obs)[0])

    def along(self, action: Array, obs: Array) -> Array:
        found, count = [], 1 if len(action) == 1 else _WINDOWS_AT_ONCE
        for first in range(0, len(action), count):
            rows = np.arange(first, first + count).clip(max=len(action) - 1)
            found.append(self._along(action[rows], obs[rows]).numpy())
        return np.concatenate(found)[: action.size]
