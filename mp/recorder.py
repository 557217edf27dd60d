"""What the learner tells the world: metrics, pictures and checkpoints."""

import time
from collections import Counter, deque
from pathlib import Path
from typing import Any

import numpy as np

from ..agents import weights
from ..agents.counters import Every
from ..agents.dqn import DQN
from ..agents.dyna import Dyna
from ..envs import Game
from ..runtime import log
from ..settings import phases
from ..specs import Array, Weights
from ..store import checkpoints
from .channels import Channels
from .messages import Chunk, Notice, Picture, Scalars, Score, Scores
from .worker_pool import Job, WorkerPool

_PICTURE_ROWS = 6
_RECENT_LINES = 16
_TRUSTED = 0.5


class Recorder:
    def __init__(
        self,
        game: Game,
        agent: DQN,
        pool: WorkerPool,
        channels: Channels,
        manager: checkpoints.CheckpointManager,
    ) -> None:
        self._game, self._config, self._agent = game, agent.config, agent
        self._pool, self._channels, self._checkpoints = pool, channels, manager
        self._counters = counters = agent.counters
        self._origin = time.monotonic() - counters.wall_seconds
        self._saved_at = time.monotonic()
        self._logged = counters.real_steps, counters.wall_seconds
        self._milestones = Every(agent.config.milestone_steps, counters.real_steps)
        self._best = _best_so_far(manager, agent.config.phases)
        self._trusted: bool | None = None
        self._steps_by_host: Counter[str] = Counter()
        self._recent: deque[tuple[int, dict[str, float]]] = deque(maxlen=_RECENT_LINES)

    def share_counters(self) -> None:
        self._counters.wall_seconds = time.monotonic() - self._origin
        for name, value in self._channels.counters.items():
            value.value = getattr(self._counters, name)

    def note_chunk(self, job: Job) -> None:
        assert job.reply and isinstance(job.reply.result, Chunk)
        metrics = self._agent.metrics
        metrics.means(job.reply.result.metrics)
        metrics.add(f"Time/{job.role}", job.reply.seconds)
        metrics.mean(f"Lag/{job.role}", weights.version(self._agent) - job.weights.version)
        if self._config.listen:
            host = job.reply.worker.rpartition("/")[0] or "local"
            metrics.mean(f"Hosts/lag/{host}", weights.version(self._agent) - job.weights.version)
            self._steps_by_host[host] += job.reply.result.real_steps
        for episode in job.reply.result.episodes:
            metrics.mean("Performance/train", episode.total_reward)
            metrics.mean("Other/episode_length", episode.length)
            if episode.success is not None:
                metrics.mean("Success/train", episode.success)

    def log(self) -> None:
        """Sends a line of metrics, unless this step already has one."""
        self.share_counters()
        counters = self._counters
        (steps, seconds), self._logged = self._logged, (counters.real_steps, counters.wall_seconds)
        if not counters.real_steps:  # after any offline updates
            self._send(0, {"Other/wall_seconds": counters.wall_seconds})
        if steps == counters.real_steps:
            return
        values = {tag: mean for tag, mean, _ in self._agent.metrics.drain()} | self._agent.status()
        values["Other/sps"] = (counters.real_steps - steps) / (counters.wall_seconds - seconds)
        values["Other/wall_seconds"] = counters.wall_seconds
        values["Other/explorers"] = len(self._pool.names("explorer") + self._pool.names("dyna"))
        if self._config.listen:
            values["Hosts/refused_messages"] = self._channels.refused.value
            for host, taken in self._steps_by_host.items():
                values[f"Hosts/sps/{host}"] = taken / (counters.wall_seconds - seconds)
                self._steps_by_host[host] = 0
        self._send(counters.real_steps, values)
        self._note_trust()

    def log_offline(self) -> None:
        values = {tag: mean for tag, mean, _ in self._agent.metrics.drain()} | self._agent.status()
        self._channels.reports.put(Scalars(self._counters.updates, values, None, offline=True))

    def begin_phase(self) -> None:
        step, each = self._counters.real_steps, self._config.phases
        place = phases.of_step(each, step + 1)
        said = f"Phase {place + 1} of {len(each)} begins after step {step:,}"
        self._channels.reports.put(Notice(f"{said}: {each[place]['env_kwargs']}."))

    def _note_trust(self) -> None:
        """Says when a model that was in use is given up, and when it is taken up again."""
        agent = self._agent
        if not (isinstance(agent, Dyna) and agent.model_learning and agent.model_ready):
            return
        was = self._trusted
        if agent.reliance > _TRUSTED or (was and not agent.reliance):
            self._trusted = bool(agent.reliance)
        if was is not None and was != self._trusted:
            error, step = agent.model_learning.trust.error, self._counters.real_steps
            news = (
                "it is in use again"
                if self._trusted
                else "nothing imagined is used until it relearns"
            )
            self._channels.reports.put(
                Notice(f"At step {step:,} the model's error is {error:.2f}: {news}.")
            )

    def log_scores(self, job: Job) -> Scores:
        """Sends an evaluation's metrics, and keeps its weights if they are the best so far."""
        assert job.reply and isinstance(job.reply.result, Scores) and isinstance(job.task, Score)
        scores = job.reply.result
        values = {
            "Performance/eval": scores.greedy["train"]["return"],
            "Performance/validation": scores.validation,
            "Q/start_estimate": scores.start_estimate,
            "Q/start_return": scores.start_return,
            "Time/evaluator": job.reply.seconds,
        }
        if scores.levels_left_out:
            values["Other/levels_left_out"] = scores.levels_left_out
        if scores.validation_levels_left_out:
            values["Other/validation_levels_left_out"] = scores.validation_levels_left_out
        if scores.validation_success is not None:
            values["Success/validation"] = scores.validation_success
        for results, returns, successes in (
            (scores.greedy, "Performance/eval_", "Success/eval_"),
            (scores.planning, "Planning/return_", "Planning/success_"),
        ):
            for split, result in results.items():
                values[returns + split] = result["return"]
                if result["success"] is not None:
                    values[successes + split] = result["success"]
        for split, result in scores.greedy.items():
            if "score" in result:
                values[f"Performance/score_{split}"] = result["score"]
                values |= {
                    f"Achievements/{split}/{n}": x for n, x in result["achievements"].items()
                }
        if (updates := job.task.offline_updates) is not None:
            self._channels.reports.put(Scalars(updates, values, None, offline=True))
            return scores
        self._send(step := job.task.step, values)
        if (score := (phases.of_step(self._config.phases, step), scores.validation)) >= self._best:
            self._best, path = score, self._checkpoints.best
            self._save_weights(path, step, job.weights, validation_return=scores.validation)
        return scores

    def log_picture(self) -> None:
        """Shows fresh observations, what really followed them, and what the model imagined."""
        learning = self._agent.model_learning if isinstance(self._agent, Dyna) else None
        if not (learning and learning.latest_prediction):
            return
        real, imagined = learning.latest_prediction
        shown = np.unique(np.linspace(0, real.size - 1, _PICTURE_ROWS).astype(int))

        def framed(obs: Array) -> Array:
            return np.pad(self._game.picture(obs), ((3, 3), (3, 3), (0, 0)), constant_values=255)

        real = self._agent.spec.observed_steps(real)
        rows = (real.obs, real.next_obs, imagined.next_obs)
        image = np.vstack([np.hstack([framed(obs) for obs in row[shown]]) for row in rows])
        tag = "Model/before_then_real_then_imagined"
        self._channels.reports.put(Picture(self._counters.real_steps, tag, image))

    def save_if_due(self) -> None:
        if time.monotonic() - self._saved_at >= self._config.checkpoint_seconds:
            self.save()

    def save_milestone_if_due(self) -> None:
        if self._milestones.due(step := self._counters.real_steps):
            self._save_weights(
                self._checkpoints.milestone(step), step, weights.publish(self._agent)
            )

    def save(self) -> None:
        self.share_counters()
        step, agent = self._counters.real_steps, self._agent
        # The main process may be killed before it has written the last lines that it was sent.
        meta = weights.meta(agent) | {"recent_metrics": list(self._recent)}
        self._checkpoints.add(step, meta, weights.arrays(agent), self._config.keep_checkpoints)
        self._saved_at = time.monotonic()
        log.info("saved a checkpoint at step %d", step)

    def _save_weights(self, path: Path, step: int, published: Weights, **more: Any) -> None:
        named = {name: x for name, x in published._asdict().items() if isinstance(x, np.ndarray)}
        meta = {"config": self._config.as_dict(), "counters": {"real_steps": step}}
        meta["variables"] = weights.layout(self._agent, named)
        checkpoints.write(path, meta | more, named.items())

    def _send(self, step: int, values: dict[str, float]) -> None:
        pending = [
            job.task.step for job in self._pool.jobs("evaluator") if isinstance(job.task, Score)
        ]
        self._recent.append(
            (step, {tag: x if type(x) is int else float(x) for tag, x in values.items()})
        )
        self._channels.reports.put(Scalars(step, values, min(pending, default=None)))


def _best_so_far(manager: checkpoints.CheckpointManager, each: phases.Phases) -> tuple[int, float]:
    """Returns a phase and a score. The best checkpoint may be newer than the one resumed from."""
    try:
        with (best := checkpoints.Checkpoint.open(manager.best)).reading():
            phase = phases.of_step(each, best.counters["real_steps"])
            return phase, float(best.meta["validation_return"])
    except checkpoints.DamagedError:  # or not yet written
        return 0, -np.inf
