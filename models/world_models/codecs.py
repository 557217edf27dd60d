"""How each kind of observation enters a world model, is predicted, scored and sampled."""

import math

import tensorflow as tf
from keras import layers

from ...specs import Spec
from ..inputs import features, flattened

# A softmax never reaches zero. Over a grid's many cells the leftovers would add up to
# frequent nonsense, so classes this much less likely than the best are never drawn.
MIN_RELATIVE_PROBABILITY = 0.02
_DIGEST_SIDE = 12


def likely(logits: tf.Tensor, least: float = MIN_RELATIVE_PROBABILITY) -> tf.Tensor:
    """Returns probabilities over the last axis, with the unlikely classes removed."""
    relative = tf.exp(logits - tf.reduce_max(logits, axis=-1, keepdims=True))
    kept = tf.where(relative < least, 0.0, relative)
    return kept / tf.reduce_sum(kept, axis=-1, keepdims=True)


def draw(probabilities: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Samples a class from the last axis."""
    chance = tf.random.stateless_uniform(tf.shape(probabilities[..., :1]), seed, 1e-5, 1 - 1e-5)
    return quantile(probabilities, chance)


def quantile(probabilities: tf.Tensor, chance: tf.Tensor) -> tf.Tensor:
    """Returns the class of the last axis at which the probabilities add up to `chance`."""
    passed = tf.cumsum(probabilities, axis=-1)[..., :-1] < chance
    return tf.reduce_sum(tf.cast(passed, tf.int32), axis=-1)


class Codec(layers.Layer):
    """The part of a world model that depends only on the kind of observation."""

    width: int
    """The size of a prediction's last axis."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(autocast=False)
        self.spec = spec

    def inputs(self, obs: tf.Tensor) -> tf.Tensor:
        return features(self.spec, obs)

    def digest(self, obs: tf.Tensor) -> tf.Tensor:
        """Returns [batch, features], for a network that needs only the gist of this part."""
        inputs = self.inputs(obs)
        if self.spec.kind == "pixels":
            patch = math.ceil(max(self.spec.shape[1:3]) / _DIGEST_SIDE)
            inputs = tf.nn.avg_pool2d(inputs, patch, patch, "SAME")
        return flattened(inputs)

    def observe(self, obs: tf.Tensor, next_obs: tf.Tensor) -> None:
        """Updates any running statistics with a real batch."""

    def loss(self, prediction: tf.Tensor, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        """Returns [batch] losses."""
        raise NotImplementedError

    def sample(
        self, prediction: tf.Tensor, obs: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns next observations, and the [batch] uncertainty about them."""
        raise NotImplementedError

    def distance(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        """Returns how far apart two batches of next observations are: 0 if equal, 1 if far."""
        raise NotImplementedError


class Categories(Codec):
    """Grids and discrete observations: logits for every class of every cell."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.width = sum(spec.classes)
        self.unchanged = 5.0 if spec.kind == "grid" else 0.0  # most cells of a grid stay put

    def _logits(self, prediction: tf.Tensor, obs: tf.Tensor) -> list[tf.Tensor]:
        logits = prediction + self.unchanged * self.inputs(obs)
        return list(tf.split(logits, self.spec.classes, axis=-1))

    def loss(self, prediction: tf.Tensor, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        log_p = tf.concat([tf.nn.log_softmax(x) for x in self._logits(prediction, obs)], axis=-1)
        return -_sum_rows(log_p * self.inputs(next_obs))

    def sample(
        self, prediction: tf.Tensor, obs: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        logits = self._logits(prediction, obs)
        channels = [likely(each) for each in logits]
        drawn = [draw(p, seed + [0, i]) for i, p in enumerate(channels)]  # noqa: RUF005
        if self.spec.has_agent:
            drawn[0] = self._draw_with_one_agent(logits[0], seed)
        uncertainty = tf.add_n(
            [_sum_rows(1 - tf.reduce_max(p, axis=-1, keepdims=True)) for p in channels]
        )
        return tf.cast(tf.stack(drawn, axis=-1), obs.dtype), uncertainty

    def distance(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return tf.minimum(_sum_rows(tf.cast(first != second, tf.float32)), 1)

    def _draw_with_one_agent(self, logits: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Draws every cell, given that exactly one of them holds the agent."""
        first = self.spec.first_agent_class
        others, agent = logits[..., :first], logits[..., first:]
        odds = agent - tf.reduce_logsumexp(others, axis=-1, keepdims=True)
        poses = math.prod(odds.shape[1:])
        pose = draw(likely(tf.reshape(odds, (-1, poses))), seed + [1, 0])  # noqa: RUF005
        placed = tf.reshape(tf.one_hot(pose, poses, dtype=tf.int32), (-1, *odds.shape[1:]))
        agent_class = tf.reduce_sum(placed * tf.range(first, logits.shape[-1]), axis=-1)
        return tf.where(tf.reduce_any(placed > 0, -1), agent_class, draw(likely(others), seed))


class Deltas(Codec):
    """Vectors: the mean and deviation of each entry's change, in normalised units."""

    def __init__(self, spec: Spec, *, any_units: bool = False) -> None:
        """With `any_units`, entries may be tiny, and may leave their declared bounds."""
        super().__init__(spec)
        self.width = 2 * spec.shape[0]
        # Row 0 is for observations and row 1 for their changes.
        self.mean = self.add_weight((2, *spec.shape), "zeros", trainable=False)
        self.variance = self.add_weight((2, *spec.shape), "ones", trainable=False)
        self.count = self.add_weight((), "zeros", trainable=False)
        # Whether real entries have been below their lower bounds, and above their upper ones.
        self.beyond = (
            self.add_weight((2, *spec.shape), "zeros", trainable=False) if any_units else None
        )

    def _deviation(self, row: int) -> tf.Tensor:
        if self.beyond is None:
            return tf.sqrt(self.variance[row]) + 1e-6
        size = tf.abs(self.mean[0]) + tf.sqrt(self.variance[0])
        return tf.sqrt(self.variance[row]) + 1e-6 * size + 1e-18

    def inputs(self, obs: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((obs - self.mean[0]) / self._deviation(0), -10, 10)

    def observe(self, obs: tf.Tensor, next_obs: tf.Tensor) -> None:
        if self.beyond is not None:
            both = tf.concat([obs, next_obs], axis=0)
            outside = tf.reduce_any(tf.stack([both < self.spec.low, both > self.spec.high]), axis=1)
            self.beyond.assign(tf.maximum(self.beyond, tf.cast(outside, tf.float32)))
        self.count.assign(self.count + 1)
        rate = 1 / self.count
        mean, variance = tf.nn.moments(tf.stack([obs, next_obs - obs]), axes=1)
        shift = mean - self.mean
        self.mean.assign(self.mean + rate * shift)
        self.variance.assign((1 - rate) * (self.variance + rate * shift**2) + rate * variance)

    def _normal(self, prediction: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        mean, raw = tf.split(prediction, 2, axis=-1)
        return mean, tf.nn.softplus(raw) + 1e-3

    def loss(self, prediction: tf.Tensor, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        mean, deviation = self._normal(prediction)
        target = (next_obs - obs - self.mean[1]) / self._deviation(1)
        surprise = 0.5 * ((target - mean) / deviation) ** 2 + tf.math.log(deviation)
        # Beta-NLL (Seitzer et al., 2022): plain likelihood gives up on the hard rows.
        return _sum_rows(surprise * tf.stop_gradient(deviation))

    def sample(
        self, prediction: tf.Tensor, obs: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        mean, deviation = self._normal(prediction)
        change = mean + deviation * tf.random.stateless_normal(tf.shape(mean), seed)
        next_obs = obs + self.mean[1] + change * self._deviation(1)
        uncertainty = tf.reduce_mean(deviation, axis=-1)
        if self.beyond is not None:  # only the bounds that the game has kept to
            low = tf.where(self.beyond[0] > 0, -math.inf, self.spec.low)
            high = tf.where(self.beyond[1] > 0, math.inf, self.spec.high)
            return tf.clip_by_value(next_obs, low, high), uncertainty
        # An entry that rests on its bound lands just past it half the time; that is no fault.
        bounded = tf.clip_by_value(next_obs, self.spec.low, self.spec.high)
        near = tf.abs(next_obs - bounded) < self._deviation(1)
        return tf.where(near, bounded, next_obs), uncertainty

    def distance(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return tf.sqrt(tf.reduce_mean(((first - second) / self._deviation(1)) ** 2, axis=1))


class Frames(Codec):
    """Pixels: the expected change of the newest frame. Older frames shift along."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.width = spec.shape[-1]

    def loss(self, prediction: tf.Tensor, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        change = (tf.cast(next_obs[:, -1], tf.float32) - tf.cast(obs[:, -1], tf.float32)) / 127.5
        return _sum_rows((prediction - change) ** 2) / self.width

    def sample(
        self, prediction: tf.Tensor, obs: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        frame = tf.round(tf.cast(obs[:, -1], tf.float32) + 127.5 * prediction)
        frame = tf.cast(tf.clip_by_value(frame, 0, 255), tf.uint8)
        return tf.concat([obs[:, 1:], frame[:, None]], axis=1), tf.zeros(tf.shape(obs)[:1])

    def distance(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        gap = (tf.cast(first[:, -1], tf.float32) - tf.cast(second[:, -1], tf.float32)) / 255
        return tf.sqrt(tf.reduce_mean(gap**2, axis=(1, 2, 3)))


class Stacked(Codec):
    """A stack of grids, categories or vectors. Only the newest frame is predicted."""

    def __init__(self, spec: Spec, newest: Codec) -> None:
        super().__init__(spec)
        self.newest, self.width, self._size = newest, newest.width, newest.spec.shape[-1]

    def inputs(self, obs: tf.Tensor) -> tf.Tensor:
        return tf.concat([self.newest.inputs(x) for x in tf.split(obs, self.spec.frames, -1)], -1)

    def observe(self, obs: tf.Tensor, next_obs: tf.Tensor) -> None:
        self.newest.observe(obs[..., : self._size], next_obs[..., : self._size])

    def loss(self, prediction: tf.Tensor, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        return self.newest.loss(prediction, obs[..., : self._size], next_obs[..., : self._size])

    def sample(
        self, prediction: tf.Tensor, obs: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        frame, uncertainty = self.newest.sample(prediction, obs[..., : self._size], seed)
        return tf.concat([frame, obs[..., : -self._size]], axis=-1), uncertainty

    def distance(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return self.newest.distance(first[..., : self._size], second[..., : self._size])


def codec_for(spec: Spec, *, any_units: bool) -> Codec:
    if spec.frames > 1:
        return Stacked(spec, codec_for(spec.frame, any_units=any_units))
    if spec.kind == "vector":
        return Deltas(spec, any_units=any_units)
    return Frames(spec) if spec.kind == "pixels" else Categories(spec)


def _sum_rows(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(x, axis=list(range(1, x.shape.rank)))
