"""An ensemble around any world model, whose uncertainty is its members' disagreement."""

import itertools
import math
from collections.abc import Callable

import tensorflow as tf

from ...config import Config
from ...settings.part import Part
from ...specs import Spec
from .. import noise
from ..plugin import Network
from .base import WorldModel

_REWARD_TOLERANCE = 0.1  # relative, and never tighter than the smallest reward that a model has
PART = Part(
    name="Model ensemble",
    switch="size_ensemble",
    stage="model",
    line="keep {size_ensemble} models, and draw each imagined step from one at random",
    equation=r"U(s, a) = \mathrm{mean}_{i < j \le E} \; \delta(\hat x_i, \hat x_j)",
    text="Members start from different weights and see the same data. Their uncertainty U is the "
    "distance between their samples, which use the same random numbers, so noise that they agree "
    "on counts for nothing. The distance is 1 if the ending or any class differs, or the reward by "
    f"over {_REWARD_TOLERANCE:.0%}. For vectors it is the root mean square gap in deviations of a "
    "step's change, and for pixels that gap as a share of white. For objects it grows with the "
    "mean gap from each to the nearest of its kind.",
    source="After Lakshminarayanan, Pritzel and Blundell (2017). Simple and scalable predictive "
    "uncertainty estimation using deep ensembles. NeurIPS.",
    symbols={"size_ensemble": "E"},
)


class Ensemble(WorldModel):
    def __init__(self, spec: Spec, config: Config, member: Callable[[], WorldModel]) -> None:
        Network.__init__(self, spec, config)  # the members have the heads
        self.members = [member() for _ in range(config.size_ensemble)]
        self.xla, self.codec = self.members[0].xla, self.members[0].codec
        self.evidence = self.members[0].evidence

    def call(self, obs: tf.Tensor, action: tf.Tensor) -> list[object]:  # type: ignore[override]
        return [member(obs, action) for member in self.members]

    def observe(self, obs: tf.Tensor, next_obs: tf.Tensor) -> None:
        for member in self.members:
            member.observe(obs, next_obs)

    def row_losses(self, *transitions: tf.Tensor, **named: tf.Tensor) -> tf.Tensor:
        losses = [member.row_losses(*transitions, **named) for member in self.members]
        return tf.add_n(losses) / len(losses)

    def log_prob(self, *transitions: tf.Tensor, **named: tf.Tensor) -> tf.Tensor:
        each = [member.log_prob(*transitions, **named) for member in self.members]
        return tf.reduce_logsumexp(each, axis=0) - math.log(len(each))

    def sample(self, obs: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Each transition is one member's. Its uncertainty is the mean distance between any two.

        That is between other samples than the one returned, or a limit on it would bend the odds.
        """
        compared, shared, own = noise.split(seed, 3)
        outcomes = [member.sample(obs, action, compared)[:3] for member in self.members]
        distances = [self._distance(*pair) for pair in itertools.combinations(outcomes, 2)]
        outcomes = [member.sample(obs, action, shared)[:3] for member in self.members]
        chosen = tf.random.stateless_uniform(tf.shape(action)[:1], own, 0, len(outcomes), tf.int32)
        columns = (tf.stack(column, axis=1) for column in zip(*outcomes, strict=True))
        picked = [tf.gather(column, chosen, batch_dims=1) for column in columns]
        return *picked, tf.add_n(distances) / len(distances)

    def _distance(self, first: tuple[tf.Tensor, ...], second: tuple[tf.Tensor, ...]) -> tf.Tensor:
        unit = self.members[0].unit
        size = tf.maximum(tf.maximum(tf.abs(first[1]), tf.abs(second[1])), 2.0**-6 * unit)
        differs = (tf.abs(first[1] - second[1]) > _REWARD_TOLERANCE * size) | (
            first[2] != second[2]
        )
        apart = self.codec.distance(first[0], second[0])
        return tf.maximum(apart, tf.cast(differs, tf.float32))
