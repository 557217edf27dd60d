"""One launch of a run, from its checks to its summary."""

import logging
import signal
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config import Config
from ..envs import Game
from ..errors import RunError
from ..runtime import log, log_to_file
from ..settings.files import as_yaml
from ..store.checkpoints import Checkpoint
from ..store.metrics import Metrics
from ..store.run_folder import RunFolder
from .messages import Ended
from .supervision import preflight
from .supervision.launcher import Launcher
from .supervision.progress import Console, Progress, results, say
from .supervision.signals import StopSignals
from .supervision.supervisor import Supervisor

_COUNTS = (
    *("real_steps", "imagined_steps", "updates", "episodes"),
    *("dyna_env_steps", "dropped_steps", "model_updates"),
)


@dataclass(frozen=True)
class Result:
    folder: Path
    summary: dict[str, Any]
    """The contents of summary.json."""
    exit_status: int = 0
    """0 if the run finished, or 128 + N if signal N stopped it."""


def train(config: Config) -> Result:
    """Starts, resumes or extends the run. Raises `UsageError` or `RunError`."""
    started = time.monotonic()
    game, folder = preflight.check_settings(config), RunFolder.of(config)
    with ExitStack() as stack:
        log.addHandler(console := Console(logging.WARNING))
        stack.callback(log.removeHandler, console)
        if config.init_from and not folder.path.exists():
            preflight.find_resume(config, folder)  # a bad one must not leave a folder behind
        stack.enter_context(folder.lock())
        checkpoint = preflight.find_resume(config, folder)
        if preflight.is_finished(config, folder, checkpoint):
            summary = folder.summary() or {}
            say(f"{folder.path} is already finished.")
            say("Higher limits, such as --steps_stop, extend it. `evaluate` scores it anew.")
            say(results(summary, folder.path))
            return Result(folder.path, summary)

        launcher = Launcher(config.game)
        signals = stack.enter_context(StopSignals(launcher.kill_all))
        stack.enter_context(launcher)
        if preflight.needs_trial(config, checkpoint):
            preflight.try_networks(launcher, config, resuming=checkpoint is not None)
        metrics = stack.enter_context(closing(_open_folder(config, folder, checkpoint)))
        stack.enter_context(closing(handler := log_to_file(folder.log_file, "main")))
        stack.callback(log.removeHandler, handler)
        summary = _supervise(game, folder, checkpoint, launcher, metrics, signals, started)

    if summary["status"] == "finished":
        say(results(summary, folder.path))
        return Result(folder.path, summary)
    number = signal.Signals(signals.received or signal.SIGINT)
    say(f"Stopped by {number.name} at step {summary['real_steps']:,}. The same command resumes.")
    return Result(folder.path, summary, 128 + number)


def _open_folder(config: Config, folder: RunFolder, checkpoint: Checkpoint | None) -> Metrics:
    """Rewinds the folder to the checkpoint, or to nothing, and records this launch."""
    first_step = 0
    if checkpoint:
        step = checkpoint.counters["real_steps"]
        say(f"Resuming {folder.path} from step {step:,}.")
        folder.checkpoints.rewind(checkpoint)
        # With only the final evaluation left, its line of metrics is written again.
        first_step = step + (not preflight.reached_limit(config, checkpoint))
    else:
        say(f"Training {config.method} on {config.game} in {folder.path}.")
        folder.clear()
    folder.record_launch(config)
    metrics = Metrics(folder, first_step)
    metrics.text(first_step, "config", as_yaml(config))
    return metrics


def _supervise(
    game: Game,
    folder: RunFolder,
    checkpoint: Checkpoint | None,
    launcher: Launcher,
    metrics: Metrics,
    signals: StopSignals,
    started: float,
) -> dict[str, Any]:
    """Runs the processes, and writes the summary however they end."""
    earlier = checkpoint.counters if checkpoint else {}

    def summarise(status: str, ended: Ended) -> dict[str, Any]:
        summary = {"status": status} | {name: ended.counters.get(name, 0) for name in _COUNTS}
        summary["wall_seconds"] = earlier.get("wall_seconds", 0) + time.monotonic() - started
        summary["peak_memory_gb"] = supervisor.peak_memory / 1e9
        summary["eval"] = ended.scores.greedy if ended.scores else {}
        if ended.scores and ended.scores.planning:
            budget = game.config.plan_budget
            summary["eval_planning"] = {"budget": budget, "eval": ended.scores.planning}
        if ended.scores and ended.scores.model:
            summary["model_eval"] = ended.scores.model
        return summary

    with closing(Progress(game.config)) as progress:
        supervisor = Supervisor(game, folder, launcher, metrics, progress)
        try:
            resume_from = checkpoint.path if checkpoint else None
            ended = supervisor.run(resume_from, earlier.get("real_steps", 0), signals)
        except RunError as error:
            log.info("failed: %s", error)
            launcher.kill_all()
            last = supervisor.ended or Ended(earlier | supervisor.counters(), None)
            with suppress(RunError):  # the disk may be the cause
                folder.write_summary(
                    summarise("failed", last) | {"error": str(error).split("\n")[0]}
                )
            raise
    summary = summarise("finished" if ended.scores else "interrupted", ended)
    log.info("%s at step %d", summary["status"], summary["real_steps"])
    folder.write_summary(summary)
    return summary
