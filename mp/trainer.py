"""What the learner owns: the networks and both buffers. There are no queues here."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..agents.dqn import DQN
from ..agents.schedules import Counters, Pacing
from ..agents.trust import Trust
from ..agents.world import ModelTrainer
from ..config import Config
from ..errors import RunError
from ..logger import MetricLogger
from ..models.compiled import flatten, unflatten
from ..replay.buffer import Replay
from ..specs import Array, Batch, Outcome, Spec, Transitions, Weights
from ..store.checkpoints import Checkpoint


class Trainer:
    def __init__(self, spec: Spec, config: Config, seed: int) -> None:
        self._spec, self._config = spec, config
        self._rng = np.random.default_rng(seed)
        self.pacing, self.trust, self.metrics = Pacing(config), Trust(), MetricLogger()
        self.dqn = DQN(spec, config)
        self.model = ModelTrainer(spec, config) if config.learns_model else None
        self.real = self._buffer(config.size_buffer, config.prioritized_replay)
        size_imagined = config.size_buffer_imagined if config.imagines else 1
        self.imagined = self._buffer(size_imagined, config.prioritized_imagined)
        self.latest_prediction: tuple[Transitions, Outcome] | None = None

    def _buffer(self, capacity: int, prioritized: bool) -> Replay:
        alpha, seeded = self._config.priority_alpha * prioritized, self._config.deterministic
        return Replay(self._spec, capacity, self._rng, alpha=alpha, seeded=seeded)

    @property
    def imagined_share(self) -> float:
        reliance = self.trust.reliance(self._config) if self.model else 1.0
        return self._config.imagined_share * reliance

    @property
    def horizon(self) -> int:
        return self.trust.horizon(self._config) if self.model else self._config.horizon

    def add_real(self, rows: Transitions) -> None:
        """Tests the model on fresh rows, and only then lets it train on them."""
        self._check_bounds(rows.reward[rows.terminated])
        if self.model:
            with self.metrics.timing("Time/learner_model"):
                predicted, right = self.trust.measure(
                    self._spec, self.model.dynamics, rows, self._rng
                )
            self.latest_prediction = rows, predicted
            for name, share in right.items():
                self.metrics.mean(f"Model/accuracy_{name}", share, rows.size)
        self.real.add(rows)
        self.pacing.counters.rewarded |= bool(rows.reward.any())
        self.pacing.count_replayed(rows.size, self.trust.effort())

    def _check_bounds(self, returns: Array) -> None:
        """A last reward is a whole return. Clipping those away would be a silent failure."""
        low, high = self._config.return_min, self._config.return_max
        for value in returns.tolist():
            if (low is not None and value < low - 1e-4) or (
                high is not None and value > high + 1e-4
            ):
                raise RunError(
                    f"an episode ended with a reward of {value:g}, outside return_min ({low}) to "
                    f"return_max ({high}): widen them, or set them to none"
                )

    def add_imagined(self, rows: Transitions, dropped: int) -> None:
        made = rows.size + dropped
        if self.model and not self.trust.reliance(self._config):
            rows = rows.take(slice(0))
        self.imagined.add(rows)
        self.pacing.count_imagined(rows.size, made - rows.size)
        self.metrics.mean("Dyna/dropped_share", 1 - rows.size / made, made)

    def starts(self) -> Array:
        """Returns observations for rollouts to start from."""
        return self.real.sample_uniform(self._config.rollouts_per_order).obs

    def train_once(self) -> bool:
        """Makes the next update that is owed, and says whether there was one."""
        counters = self.pacing.counters
        if not len(self.real):
            return False
        if counters.model_updates_owed >= 1:
            with self.metrics.timing("Time/learner_model"):
                self._update_model()
        elif counters.updates_owed >= self._config.updates_per_call:
            with self.metrics.timing("Time/learner_q"):
                self._update_q()
        else:
            return False
        return True

    def _update_model(self) -> None:
        assert self.model
        config, counters = self._config, self.pacing.counters
        rows = self.real.sample_uniform(config.size_batch_model, config.rewarded_share)
        losses = self.model.update(rows, config.lr_model * self.pacing.lr_factor)
        for name, loss in zip(("observation", "reward", "termination"), losses, strict=True):
            self.metrics.mean(f"Loss/model_{name}", loss)
        self.trust.note_training(float(losses[1]))
        counters.model_updates += 1
        counters.model_updates_owed -= 1

    def _update_q(self) -> None:
        """Samples both buffers, trains Q on the two together, and updates both's priorities."""
        config, pacing, calls = self._config, self.pacing, self._config.updates_per_call
        imagined = round(config.size_batch * self.imagined_share) if len(self.imagined) else 0
        # Only real rewards are favoured: among imagined ones, a young model's mistakes abound.
        shares = (
            (self.real, config.size_batch - imagined, config.rewarded_share),
            (self.imagined, imagined, 0.0),
        )
        drawn = [
            (buffer, *buffer.sample(calls * rows, pacing.beta, config.gamma, config.n_step, paid))
            for buffer, rows, paid in shares
            if rows
        ]
        batches = _side_by_side([batch for _, batch, _ in drawn], calls)
        loss, errors = self.dqn.update(
            batches, config.lr * pacing.lr_factor, pacing.counters.updates
        )
        for buffer, _, indexes in drawn:
            mine, errors = np.hsplit(errors, [len(indexes) // calls])
            buffer.update_priorities(indexes, mine.ravel())
        pacing.counters.updates += calls
        pacing.counters.updates_owed -= calls
        self.metrics.mean("Loss/q", loss)
        self.metrics.mean("Dyna/imagined_share", imagined / config.size_batch)

    @property
    def version(self) -> int:
        return self.pacing.counters.updates + self.pacing.counters.model_updates

    def weights(self) -> Weights:
        model = flatten(self.model.variables()["model"]) if self.model else None
        return Weights(self.version, flatten(self.dqn.policy.weights), model)

    def load_weights(self, weights: Weights) -> None:
        for network in (self.dqn.online, self.dqn.target, self.dqn.policy):
            unflatten(network.weights, weights.policy)
        if self.model and weights.model is not None:
            unflatten(self.model.variables()["model"], weights.model)

    def _variables(self) -> dict[str, list[Any]]:
        return self.dqn.variables() | (self.model.variables() if self.model else {})

    def meta(self) -> dict[str, Any]:
        """Returns the part of a checkpoint that is not arrays."""
        return {
            "config": self._config.as_dict(),
            "counters": dataclasses.asdict(self.pacing.counters),
            "trust": dataclasses.asdict(self.trust),
            "random_state": self._rng.bit_generator.state,
        }

    def arrays(self) -> Iterator[tuple[str, Array]]:
        yield from ((name, flatten(group)) for name, group in self._variables().items())
        if self._config.save_replay:
            yield from ((f"replay/{name}", array) for name, array in self.real.state())

    def restore(self, checkpoint: Checkpoint) -> None:
        for name, group in self._variables().items():
            unflatten(group, checkpoint[name])
        self.pacing = Pacing(self._config, Counters(**checkpoint.counters))
        self.trust = Trust(**checkpoint.meta["trust"])
        self._rng.bit_generator.state = checkpoint.meta["random_state"]
        if replay := checkpoint.under("replay/"):
            self.real.restore(replay)
        else:
            self.pacing.refill()


def _side_by_side(batches: list[Batch], calls: int) -> Batch:
    """Deals each batch out over [calls, rows, ...], so that every update has some of each."""
    return Batch(
        *(
            np.concatenate([part.reshape(calls, -1, *part.shape[1:]) for part in parts], axis=1)
            for parts in zip(*batches, strict=True)
        )
    )
