"""The main process: starts the roles, watches them, and writes their metrics."""

import ctypes
import queue
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from ...config import Config
from ...envs import Game
from ...errors import NonFiniteError, RunError, UsageError
from ...runtime import log
from ...store.checkpoints import Checkpoint
from ...store.run_folder import RunFolder
from .. import env_generator
from ..channels import GATEWAY, WAIT_SECONDS, Channels, Queue, new_counter
from ..context import ENV_GENERATOR, LEARNER, Context, workers
from ..messages import Ended, RunOver
from ..reporter import Reporter
from .heartbeat import PATIENCE_SECONDS, Heartbeat
from .launcher import CLOSING_SECONDS, Child, Failure, Launcher, wait_for_all
from .restarts import RestartBudget
from .signals import StopSignals

_TARGETS = {
    "explorer": "mp.worker:run",
    "dyna": "mp.worker:run",
    "evaluator": "mp.worker:run",
    LEARNER: "mp.learner:run",
    ENV_GENERATOR: "mp.env_generator:run",
    GATEWAY: "mp.remote.gateway:run",
}
_TICK_SECONDS = 0.2
# The manager may still be waiting on a dead worker's queue, and would swallow one message.
_RESTART_SECONDS = 2.5 * WAIT_SECONDS
_LAST_SAVE_SECONDS = 8.0  # for the learner to save after another process has failed
_FAREWELL_SECONDS = 5.0  # for the gateway to dismiss remote explorers


@dataclass
class _Process:
    """One role's process, through its restarts."""

    name: str
    role: str
    restarts: RestartBudget
    child: Child | None = None
    heartbeat: Heartbeat = field(default_factory=Heartbeat)  # new at each start, and each death
    epoch: int = 0
    loading: bool = False  # from each start until its first beat
    resetting: ctypes.c_int64 = field(default_factory=new_counter)
    stuck_levels: list[int] = field(default_factory=list)


class Supervisor:
    """Runs each role in a process of its own. A context manager: none outlives it."""

    def __init__(self, game: Game, config: Config) -> None:
        self._config, self._launcher = config, Launcher(config)
        self._workers = workers(config)
        helpers = [ENV_GENERATOR] * env_generator.is_used(game, config)
        helpers += [GATEWAY] * bool(config.listen) + [LEARNER]
        roles = {name: name for name in helpers} | self._workers
        self._processes = [
            _Process(name, role, RestartBudget(config.max_restarts)) for name, role in roles.items()
        ]
        self._reports: Queue = queue.Queue()

    def __enter__(self) -> Self:
        self._launcher.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._launcher.__exit__()

    def prepare(self, resume_from: Path | None, first_step: int) -> None:
        """Raises `UsageError` if the agent cannot be built. Touches no file."""
        self._resume_from, self._first_step = resume_from, first_step
        unchecked = resume_from and Checkpoint(resume_from).format_version == 1  # it has no shapes
        if unchecked or needs_trial(self._config, resuming=bool(resume_from)):
            try_agent(self._launcher, self._config, resume_from)

    def memory(self) -> int:
        return self._launcher.memory()

    def kill(self) -> None:
        self._launcher.kill_all()

    def run(self, folder: RunFolder, reporter: Reporter, signals: StopSignals) -> Ended:
        """Returns the learner's last message. Raises `RunError` if a process failed for good."""
        self._folder, self._reporter, self._signals = folder, reporter, signals
        try:
            manager, self._manager = self._launcher.start_manager()
            channels = Channels.create(manager.Queue, self._workers)
            self._channels = replace(channels, notes=manager.list())
        except (OSError, EOFError) as error:
            raise RunError(f"manager died as it started ({error!r})") from error
        self._channels.counters["real_steps"].value = self._first_step
        threading.Thread(target=self._forward_reports, daemon=True).start()
        for process in self._processes:
            self._start(process)
        try:
            return self._watch()
        except RunError:
            self._let_learner_save()
            raise
        finally:
            if not isinstance(sys.exception(), KeyboardInterrupt):
                self._dismiss_workers()

    def _watch(self) -> Ended:
        while True:
            if self._signals.received and not self._channels.stop.value:
                log.warning("stopping after a checkpoint; Ctrl-C again stops at once")
                self._channels.stop.value = 1
            self._take_reports()
            if self._reporter.stop_asked:
                self._channels.stop.value = 1
            if ended := self._reporter.ended:
                if ended.scores:
                    self._dismiss_remote_explorers()
                return ended
            self._check_manager()
            for process in self._processes:
                self._check(process)
            self._reporter.show(self._channels.counters)

    def _start(self, process: _Process) -> None:
        process.heartbeat, process.resetting, process.loading = Heartbeat(), new_counter(), True
        context = Context(
            process.name,
            process.epoch,
            self._config,
            self._channels,
            process.heartbeat.counter,
            self._folder.root,
            self._resume_from,
            self._first_step,
            process.restarts.delivered,
            process.resetting,
            tuple(process.stuck_levels),
        )
        process.child = self._launcher.start(
            process.name,
            _TARGETS[process.role],
            context,
            tensorflow=process.role not in (ENV_GENERATOR, GATEWAY),
            log=self._folder.log_file,
        )
        log.info("started %s as process %d", process.name, process.child.pid)

    def _check(self, process: _Process) -> None:
        process.heartbeat.listen()
        if process.loading and process.heartbeat.counter.value:
            process.loading = False
            self._note_edits(process)
        silence = process.heartbeat.silence
        limit = process.heartbeat.limit(self._config.stall_timeout, patient=process.role == LEARNER)
        if process.child is None:
            if silence >= _RESTART_SECONDS and not self._channels.stop.value:
                self._start(process)
        elif process.child.ended:
            words = process.child.failure()
            if words or process.role != LEARNER:
                self._lose(process, words or Failure("exited unasked"))
            elif silence > limit:  # it has ended well, but its last message is stuck
                raise RunError(f"manager stalled: no message for {limit:g} s")
        elif silence > limit:
            cause = f"stalled: no progress for {limit:g} s (--stall_timeout)"
            if (seed := process.resetting.value - 1) >= 0:
                process.stuck_levels.append(seed)
                cause += f" in reset(seed={seed}), so that level is left out"
            self._lose(process, Failure(cause))

    def _note_edits(self, process: _Process) -> None:
        """Each process imports the user's files as they are when it starts."""
        step = self._channels.counters["real_steps"].value
        for file in self._folder.record_edits(self._config, step):
            log.warning("%s was edited during this run, before %s was ready", file, process.name)

    def _lose(self, process: _Process, words: Failure) -> None:
        """Restarts a worker, if that may help and is allowed, or else fails the run."""
        assert process.child
        self._launcher.kill(process.child)
        process.child, process.heartbeat = None, Heartbeat()
        self._check_manager(wait=WAIT_SECONDS)  # its death makes the others fail
        message, budget = f"{process.name} {words.summary}", process.restarts
        by_chance = words.kind not in (NonFiniteError, UsageError)
        if by_chance and self._signals.received and process.role != LEARNER:
            log.info("%s as the run stopped", message)  # the signal may have hit its simulator
            return
        curable = by_chance and process.name in self._workers
        if not (curable and budget.spend(raised=bool(words.traceback))):
            after = f" (after {budget.most} restarts)" if curable and budget.most else ""
            raise RunError(f"{message}{after}\n{words.traceback}".strip())
        process.epoch += 1
        message += f"; restarting it ({budget.used} of {budget.most})"
        log.warning("%s", f"{message}\n{words.traceback}".strip())

    def _check_manager(self, wait: float = 0.0) -> None:
        if self._manager.wait(wait):
            words = self._manager.failure() or Failure("exited unasked")
            raise RunError(f"manager {words.summary}")

    def _dismiss_remote_explorers(self) -> None:
        for process in self._processes:
            if process.role == GATEWAY and process.child:
                with suppress(OSError, EOFError):  # the run's result does not depend on it
                    self._channels.orders[GATEWAY].put(RunOver())
                    process.child.wait(_FAREWELL_SECONDS)

    def _dismiss_workers(self) -> None:
        """Gives them a moment to close their environments, before they are killed."""
        self._channels.dismissed.value = 1
        threading.Thread(target=self._wake_workers, daemon=True).start()
        started = [
            p for p in self._processes if p.name in self._workers and p.heartbeat.counter.value
        ]
        wait_for_all([p.child for p in started if p.child], CLOSING_SECONDS)

    def _wake_workers(self) -> None:
        """Runs in a thread, since the manager may have stalled."""
        with suppress(OSError, EOFError):
            for name in self._workers:
                self._channels.orders[name].put(None)

    def _let_learner_save(self) -> None:
        self._channels.stop.value = 1
        learner = next(process.child for process in self._processes if process.role == LEARNER)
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
            while not self._reporter.ended:
                self._reporter.take(self._reports.get(timeout=max(0, deadline - time.monotonic())))


def needs_trial(config: Config, *, resuming: bool) -> bool:
    """Says whether only building the agent can show that the settings work."""
    return bool(config.schema.plugins or (config.init_from and not resuming))


def try_agent(launcher: Launcher, config: Config, resume_from: Path | None = None) -> None:
    child = launcher.start("trial", "mp.trial:run", (config, resume_from), tensorflow=True)
    if not child.wait(max(config.stall_timeout, PATIENCE_SECONDS)):
        raise RunError("trying the agent out stalled")
    if failure := child.failure():
        detail = "" if failure.kind is UsageError else f"\n{failure.traceback}"
        raise UsageError(f"trying the agent out {failure.summary}{detail}")
