"""The learned model: as dynamics to step, and as a thing to train."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from .. import logger
from ..config import Config
from ..errors import UsageError, require_finite
from ..specs import Array, Histories, Outcome, Spec, Transitions
from . import registry
from .adam import Adam
from .compiled import Batched, Compiled, each_in_turn, means
from .inputs import apart, together
from .memory import Memory
from .world_models import WorldModel
from .world_models.ensemble import Ensemble
from .world_models.informed import InformedModel
from .world_models.masked import MaskedModel
from .world_models.parts import PartsModel

LOSS_TAGS = ("Loss/model_observation", "Loss/model_reward", "Loss/model_termination")


class LearnedDynamics:
    """A world model behind the `Dynamics` interface."""

    def __init__(self, spec: Spec, config: Config, memory: Memory | None = None) -> None:
        kind = registry.load("world_model", config.world_model, WorldModel)
        states = config.state_spec(spec)
        if states.memory and not kind.takes_context:
            raise UsageError(
                f"world_model: {config.world_model} cannot read a memory, which comes as more "
                "columns of its `action`. If it can take those, set `takes_context = True`. "
                "If not, give --memory none --last_action 0"
            )
        seen, self.memory = spec.unmasked, memory

        def member() -> WorldModel:
            whole = kind.takes_parts or not seen.parts
            model: WorldModel = kind(seen, config) if whole else PartsModel(seen, config, kind)
            return model

        model = Ensemble(seen, config, member) if config.size_ensemble > 1 else member()
        self.model = MaskedModel(spec, config, model) if spec.masked else model
        if states.memory:
            spec = states
            self.model = InformedModel(spec, config, self.model)
        self.members: list[WorldModel] = model.members if isinstance(model, Ensemble) else [model]
        """The models that predict rewards."""
        self.model(tf.zeros((1, *spec.shape), spec.dtype), tf.zeros(1, tf.int32))
        self.xla = self.model.xla and (not memory or memory.xla)
        self.sampler = Batched(
            lambda obs, action, seeds: self._drawn(obs, action, seeds[0]),
            xla=self.model.xla,
            cells=math.prod(spec.main.shape[:-1]),
        )
        self.log_prob = Batched(lambda *columns: [self.model.log_prob(*columns)], xla=False)

    def sample(self, obs: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> Outcome:
        """`step` for tensors. No gradient flows through it."""
        drawn = self._drawn(obs, tf.cast(action, tf.int32), seed)
        return Outcome(*map(tf.stop_gradient, drawn))

    def step(self, obs: Array, action: Array, rng: np.random.Generator) -> Outcome:
        seeds = rng.integers(2**30, size=(len(obs), 2), dtype=np.int32)
        return Outcome(*self.sampler(obs, action.astype(np.int32), seeds))

    def _drawn(self, obs: tf.Tensor, action: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The memory takes in what was drawn as if it were real."""
        next_obs, *rest = self.model.sample(obs, action, seed)
        if (spec := self.model.spec).memory:
            next_obs = tf.cast(next_obs, spec.observation.dtype)
            if self.memory:
                kept = self.memory(apart(spec, obs)[1], action, next_obs)
            else:
                kept = tf.one_hot(action, spec.num_actions)
            next_obs = together(next_obs, kept)
        return next_obs, *rest


class RowLosses(keras.layers.Layer):
    """Keras hands `training` down from the outermost layer, through any `row_losses`."""

    def __init__(self, model: WorldModel) -> None:
        super().__init__(autocast=False)
        self.model, self.built = model, True

    def call(self, columns: list[tf.Tensor], training: bool = False) -> tf.Tensor:
        return self.model.row_losses(*columns)


class ModelTrainer:
    """Fits a model, and the memory that it reads, to real transitions."""

    def __init__(self, dynamics: LearnedDynamics, lr: float) -> None:
        self._model, self._losses = dynamics.model, RowLosses(dynamics.model)
        self._members, self._memory = dynamics.members, dynamics.memory
        learners = [self._model, self._memory] if self._memory else [self._model]
        self.trainable = [weight for each in learners for weight in each.trainable_weights]
        self._optimizer = Adam(lr, beta_2=0.99, last_beta_2=0.999)
        self._optimizer.build(self.trainable)
        self.compiled = Compiled(self._updates, xla=all(each.xla for each in learners))
        self._tags: list[str] = []

    def variables(self) -> dict[str, list[Any]]:
        return {"model": self._model.weights, "model_optimizer": self._optimizer.variables}

    @property
    def reward_unit(self) -> float:
        return float(self._members[0].unit)

    def set_reward_unit(self, unit: float) -> None:
        for member in self._members:
            member.set_reward_unit(unit)

    def note_evidence(self, steps: int, rewards: Array) -> None:
        """Takes the count of real steps, and the rewards in replay."""
        for member in self._members:
            member.note_evidence(steps, np.unique(rewards))

    def update(
        self,
        transitions: Transitions,
        lr: float,
        count: int = 1,
        weight: Array | None = None,
        histories: Histories | None = None,
    ) -> tuple[Array, dict[str, float]]:
        """Makes `count` updates on equal shares of the transitions.

        Returns each transition's loss, and the means of the losses and of what the model logged.
        """
        weight = np.ones(transitions.size, np.float32) if weight is None else weight
        batches = [x.reshape(count, -1, *x.shape[1:]) for x in (*transitions[:5], weight)]
        losses, logged = self.compiled(np.array(lr, np.float32), *batches, *histories or ())
        values = logged.numpy().mean(axis=0).tolist()
        metrics = dict(zip(self._tags, values, strict=True))
        watched = [metrics[tag] for tag in (*LOSS_TAGS, "Model/gradient_norm")]
        require_finite(watched, "the world model's loss or its gradient")
        return losses.numpy().ravel(), metrics

    def _updates(self, lr: tf.Tensor, *batches: tf.Tensor) -> list[tf.Tensor]:
        self._optimizer.learning_rate = lr
        return each_in_turn(self._update, list(batches), results=2)

    def _update(self, columns: list[tf.Tensor]) -> list[tf.Tensor]:
        with logger.gathering() as logged:
            self._model.observe(columns[0], columns[3])
            with tf.GradientTape() as tape:
                if self._memory:
                    columns[0], _ = self._memory.filled(columns[0], columns[3], columns[6:])
                each = self._losses(columns[:5], training=True)
                losses = tf.reduce_mean(each * columns[5][:, None], axis=0)
                total = sum(self._losses.losses, tf.reduce_sum(losses))  # with any regularisers
        gradients = tape.gradient(total, self.trainable)
        self._optimizer.apply(gradients, self.trainable)
        logged |= {tag: [losses[place]] for place, tag in enumerate(LOSS_TAGS)}
        logged["Model/gradient_norm"] = [tf.linalg.global_norm(gradients)]
        self._tags = list(logged)
        return [tf.reduce_sum(each, axis=1), means(logged)]
