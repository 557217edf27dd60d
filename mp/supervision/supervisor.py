"""The main process: starts the roles, watches them, and writes their metrics."""

import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...envs import Game
from ...errors import NonFiniteError, RunError, UsageError
from ...runtime import log
from ...store.metrics import Metrics
from ...store.run_folder import RunFolder
from .. import env_generator
from ..channels import GATEWAY, WAIT_SECONDS, Channels, Queue
from ..context import ENV_GENERATOR, LEARNER, Context, workers
from ..messages import Ended, Notice, Picture, RunOver, Scalars
from .heartbeat import Heartbeat
from .launcher import Child, Failure, Launcher
from .progress import Progress, tell
from .signals import StopSignals

_TARGETS = {
    "explorer": "mp.explorer:run",
    "dyna": "mp.dyna_explorer:run",
    "evaluator": "mp.evaluator:run",
    LEARNER: "mp.learner:run",
    ENV_GENERATOR: "mp.env_generator:run",
    GATEWAY: "mp.remote.gateway:run",
}
_TICK_SECONDS = 0.2
# The manager may still be waiting on a dead worker's queue, and would swallow one message.
_RESTART_SECONDS = 2.5 * WAIT_SECONDS
_LAST_SAVE_SECONDS = 8.0  # for the learner to save after another process has failed
_FAREWELL_SECONDS = 5.0  # for the gateway to dismiss remote explorers
_MEMORY_SECONDS = 5.0


@dataclass
class _Process:
    """One role's process, through its restarts."""

    name: str
    role: str
    child: Child | None = None
    heartbeat: Heartbeat = field(default_factory=Heartbeat)  # new at each start, and each death
    epoch: int = 0


class Supervisor:
    def __init__(
        self,
        game: Game,
        folder: RunFolder,
        launcher: Launcher,
        metrics: Metrics,
        progress: Progress,
    ) -> None:
        self._config, self._folder, self._launcher = game.config, folder, launcher
        self._metrics, self._progress = metrics, progress
        self._workers = workers(game.config)
        helpers = [ENV_GENERATOR] * env_generator.is_used(game)
        helpers += [GATEWAY] * bool(game.config.listen) + [LEARNER]
        self._posts = [_Process(name, name) for name in helpers]
        self._posts += [_Process(name, role) for name, role in self._workers.items()]
        self._reports: Queue = queue.Queue()
        self._memory, self._memory_at = 0, -_MEMORY_SECONDS
        self._counters: dict[str, Any] = {}
        self.peak_memory = 0
        self.ended: Ended | None = None

    def run(self, resume_from: Path | None, first_step: int, signals: StopSignals) -> Ended:
        """Returns the learner's last message. Raises `RunError` if a process failed for good."""
        self._resume_from, self._first_step = resume_from, first_step
        try:
            manager, self._manager = self._launcher.start_manager()
            self._channels = Channels.create(manager, self._workers)
        except (OSError, EOFError) as error:
            raise RunError(f"manager died as it started ({error!r})") from error
        self._counters = self._channels.counters
        self._counters["real_steps"].value = first_step
        threading.Thread(target=self._forward_reports, daemon=True).start()
        for post in self._posts:
            self._start(post)
        try:
            return self._watch(signals)
        except RunError:
            self._let_learner_save()
            raise

    def counters(self) -> dict[str, int]:
        return {name: value.value for name, value in self._counters.items()}

    def _watch(self, signals: StopSignals) -> Ended:
        while True:
            if signals.received and not self._channels.stop.value:
                log.warning("stopping after a checkpoint; Ctrl-C again stops at once")
                self._channels.stop.value = 1
            self._take_reports()
            if self.ended:
                if self.ended.scores:
                    self._dismiss_remote_explorers()
                return self.ended
            self._check_manager()
            for post in self._posts:
                self._check(post)
            self._progress.show(self.counters(), self._measure_memory())

    def _start(self, post: _Process) -> None:
        post.heartbeat = Heartbeat()
        context = Context(
            post.name,
            post.epoch,
            self._config,
            self._channels,
            post.heartbeat.counter,
            self._folder.path,
            self._resume_from,
            self._first_step,
        )
        post.child = self._launcher.start(
            post.name,
            _TARGETS[post.role],
            context,
            tensorflow=post.role not in (ENV_GENERATOR, GATEWAY),
            log=self._folder.log_file,
        )
        log.info("started %s as process %d", post.name, post.child.pid)

    def _check(self, post: _Process) -> None:
        post.heartbeat.listen()
        silence = post.heartbeat.silence
        limit = post.heartbeat.limit(self._config.stall_timeout, patient=post.role == LEARNER)
        if post.child is None:
            if silence >= _RESTART_SECONDS and not self._channels.stop.value:
                self._start(post)
        elif post.child.ended:
            words = post.child.failure()
            if words or post.role != LEARNER:
                self._lose(post, words or Failure("exited unasked"))
            elif silence > limit:  # it has ended well, but its last message is stuck
                raise RunError(f"manager stalled: no message for {limit:g} s")
        elif silence > limit:
            self._lose(post, Failure(f"stalled: no progress for {limit:g} s (--stall_timeout)"))

    def _lose(self, post: _Process, words: Failure) -> None:
        """Restarts a worker, if that may help and is allowed, or else fails the run."""
        assert post.child
        self._launcher.kill(post.child)
        post.child, post.heartbeat = None, Heartbeat()
        self._check_manager(wait=WAIT_SECONDS)  # its death makes the others fail
        message, most = f"{post.name} {words.summary}", self._config.max_restarts
        curable = post.name in self._workers and words.kind not in (NonFiniteError, UsageError)
        if not curable or post.epoch >= most:
            after = f" (after {most} restarts)" if curable and most else ""
            raise RunError(f"{message}{after}\n{words.traceback}".strip())
        post.epoch += 1
        log.warning(
            "%s", f"{message}; restarting it ({post.epoch} of {most})\n{words.traceback}".strip()
        )

    def _check_manager(self, wait: float = 0.0) -> None:
        if self._manager.wait(wait):
            words = self._manager.failure() or Failure("exited unasked")
            raise RunError(f"manager {words.summary}")

    def _dismiss_remote_explorers(self) -> None:
        for post in self._posts:
            if post.role == GATEWAY and post.child:
                with suppress(OSError, EOFError):  # the run's result does not depend on it
                    self._channels.orders[GATEWAY].put(RunOver())
                    post.child.wait(_FAREWELL_SECONDS)

    def _let_learner_save(self) -> None:
        self._channels.stop.value = 1
        learner = next(post.child for post in self._posts if post.role == LEARNER)
        if learner and not self._manager.ended:
            learner.wait(_LAST_SAVE_SECONDS)
        with suppress(RunError):
            self._take_reports()

    def _forward_reports(self) -> None:
        """Runs in a thread, so that a stalled manager cannot stall the supervisor."""
        with suppress(OSError, EOFError):
            while True:
                self._reports.put(self._channels.reports.get())

    def _take_reports(self) -> None:
        deadline = time.monotonic() + _TICK_SECONDS
        with suppress(queue.Empty):
            while not self.ended:
                report = self._reports.get(timeout=max(0, deadline - time.monotonic()))
                if isinstance(report, Scalars):
                    if "Other/sps" in report.values:
                        report.values["Other/RAM"] = self._measure_memory() / 1e9
                    self._metrics.scalars(*report)
                    self._progress.note(report.values)
                elif isinstance(report, Picture):
                    self._metrics.picture(*report)
                elif isinstance(report, Notice):
                    log.info("%s", report.text)
                    tell(report.text)
                else:
                    self.ended = report

    def _measure_memory(self) -> int:
        if time.monotonic() - self._memory_at >= _MEMORY_SECONDS:
            self._memory, self._memory_at = self._launcher.memory(), time.monotonic()
            self.peak_memory = max(self.peak_memory, self._memory)
        return self._memory
