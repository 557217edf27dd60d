"""The learned model: as dynamics to step, and as a thing to train."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..config import Config
from ..errors import require_finite
from ..models import registry
from ..models.compiled import Batched, compile_graph
from ..models.world_models import WorldModel
from ..specs import Array, Outcome, Spec, Transitions


class LearnedDynamics:
    """A world model behind the `Dynamics` interface."""

    def __init__(self, spec: Spec, config: Config) -> None:
        self.model = registry.load("world_model", config.world_model, WorldModel)(spec, config)
        self.model(tf.zeros((1, *spec.shape), spec.dtype), tf.zeros(1, tf.int32))
        self._sample = Batched(
            lambda obs, action, seeds: self.model.sample(obs, action, seeds[0]), xla=self.model.xla
        )

    def step(self, obs: Array, action: Array, rng: np.random.Generator) -> Outcome:
        seeds = rng.integers(2**30, size=(len(obs), 2), dtype=np.int32)
        return Outcome(*self._sample(obs, action.astype(np.int32), seeds))


class ModelTrainer:
    """Fits the model to real transitions."""

    def __init__(self, spec: Spec, config: Config) -> None:
        self.dynamics = LearnedDynamics(spec, config)
        self._model = self.dynamics.model
        self._optimizer = keras.optimizers.Adam(config.lr_model, beta_2=0.99)
        self._optimizer.build(self._model.trainable_weights)
        self._compiled_update = compile_graph(self._update, xla=self._model.xla)

    def variables(self) -> dict[str, list[Any]]:
        return {"model": self._model.weights, "model_optimizer": self._optimizer.variables}

    def update(self, rows: Transitions, lr: float) -> Array:
        """Makes one update. Returns the losses of observation, reward and termination."""
        losses: Array = self._compiled_update(rows, np.array(lr, np.float32)).numpy()
        require_finite(losses, "the world model's loss")
        return losses

    def _update(self, rows: Transitions, lr: tf.Tensor) -> tf.Tensor:
        self._optimizer.learning_rate = lr
        self._model.codec.observe(rows.obs, rows.next_obs)
        with tf.GradientTape() as tape:
            each = self._model.row_losses(
                rows.obs, rows.action, rows.reward, rows.next_obs, rows.terminated
            )
            losses = tf.reduce_mean(each, axis=0)
            total = tf.reduce_sum(losses)
        weights = self._model.trainable_weights
        self._optimizer.apply(tape.gradient(total, weights), weights)
        return losses
