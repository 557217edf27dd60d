"""A world model for an observation of several parts, each predicted in its own way."""

from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from keras import layers

from ...config import Config
from ...errors import UsageError
from ...specs import Spec
from .. import noise
from ..inputs import join, split
from .base import WorldModel
from .codecs import Codec, codec_for
from .flat import FlatModel
from .grid import GridModel
from .pixels import PixelModel

_DEFAULTS = {"grid": GridModel, "discrete": FlatModel, "vector": FlatModel, "pixels": PixelModel}
_CONTEXT = 32


class PartsCodec(Codec):
    """A prediction is a list, with None for each part that is constant."""

    def __init__(self, spec: Spec, codecs: list[Codec]) -> None:
        super().__init__(spec)
        self.codecs = codecs

    def _each(self, *batches: tf.Tensor) -> Iterator[tuple[Any, ...]]:
        return zip(self.codecs, *(split(self.spec, batch) for batch in batches), strict=True)

    def digest(self, obs: tf.Tensor) -> tf.Tensor:
        return tf.concat([codec.digest(part) for codec, part in self._each(obs)], axis=1)

    def change(self, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        return tf.concat([codec.change(*parts) for codec, *parts in self._each(obs, next_obs)], 1)

    def observe(self, obs: tf.Tensor, next_obs: tf.Tensor) -> None:
        for codec, *parts in self._each(obs, next_obs):
            codec.observe(*parts)

    def loss(self, prediction: Any, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        pairs = zip(prediction, self._each(obs, next_obs), strict=True)
        return tf.add_n(
            [codec.loss(own, *parts) for own, (codec, *parts) in pairs if own is not None]
        )

    def log_prob(self, prediction: Any, obs: tf.Tensor, next_obs: tf.Tensor) -> tf.Tensor:
        pairs = zip(prediction, self._each(obs, next_obs), strict=True)
        return tf.add_n(
            [codec.log_prob(own, *parts) for own, (codec, *parts) in pairs if own is not None]
        )

    def sample(
        self, prediction: Any, obs: tf.Tensor, seed: tf.Tensor, least: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        seeds = noise.split(seed, len(prediction))
        parts, uncertainty = [], tf.zeros(tf.shape(obs)[:1])
        for own, (codec, part), its_seed in zip(prediction, self._each(obs), seeds, strict=True):
            following, unsure = (
                (part, 0.0) if own is None else codec.sample(own, part, its_seed, least)
            )
            parts.append(following)
            uncertainty += unsure
        return join(parts), uncertainty

    def distance(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(
            [codec.distance(*parts) for codec, *parts in self._each(first, second)], 0
        )


class PartsModel(WorldModel):
    """The main part's model hears of the other parts, and theirs hear its summary too."""

    def __init__(self, spec: Spec, config: Config, main: type[WorldModel]) -> None:
        if any(
            getattr(main, name) is not getattr(WorldModel, name)
            for name in ("call", "row_losses", "sample")
        ):
            raise UsageError(
                f"world_model: {config.world_model} replaces more than `transition`, so it cannot "
                "predict one part of several: use --read_as single"
            )
        first, *others = spec.parts
        models = [main(first, config)] + [
            _DEFAULTS[p.kind](p, config) for p in others if not p.constant
        ]
        fixed = [codec_for(part, config) for part in others if part.constant]
        super().__init__(spec, config, PartsCodec(spec, [m.codec for m in models] + fixed))
        self.models = models  # constant parts come last, and have none
        self.contexts = [layers.Dense(_CONTEXT, "relu") for _ in others]
        self.xla = all(model.xla for model in models)

    def predict(self, obs: tf.Tensor, action: tf.Tensor, training: bool) -> tuple[Any, tf.Tensor]:
        assert isinstance(self.codec, PartsCodec)
        (main, *sides), (first, *others) = self.models, split(self.spec, obs)
        told = zip(self.contexts, self.codec.codecs[1:], others, strict=True)
        context = tf.concat([action, *(embed(codec.digest(x)) for embed, codec, x in told)], axis=1)
        prediction, summary = main.predict(
            first, context if main.takes_context else action, training
        )
        context = tf.concat([context, summary], axis=1)
        made = [
            model.predict(x, context, training) for model, x in zip(sides, others, strict=False)
        ]
        predictions = [prediction, *(own for own, _ in made), *[None] * (len(others) - len(sides))]
        return predictions, tf.concat([context, *(own for _, own in made)], axis=1)
