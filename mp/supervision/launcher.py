"""Starts child processes, and makes sure that none outlives the main one."""

import faulthandler
import importlib
import logging
import multiprocessing
import os
import secrets
import signal
import sys
import tempfile
import threading
import time
import traceback
import types
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import connection, forkserver, resource_tracker, util
from multiprocessing.managers import SyncManager
from pathlib import Path
from typing import Any, NamedTuple, Self

import cloudpickle
import gymnasium as gym
import psutil

from ... import envs, plugins, runtime  # noqa: F401  (our games are registered before the caller's)
from ...config import Config
from ...errors import NonFiniteError, RunError, UsageError
from ...settings.variables import conceal
from ..progress import Console
from . import memory, orphans, signals, streams
from .signals import STOP_SIGNALS

_LONGEST_TMPDIR = 70  # bytes; a socket's path may have 103, and multiprocessing adds 32
CLOSING_SECONDS = 5.0  # for a worker to close its environments
_SELF_REGISTERING = ("minigrid.", "ale_py.")
_FORKS = sys.platform == "linux"  # elsewhere, forking after TensorFlow's import is not safe


class Failure(NamedTuple):
    """Why a child ended."""

    summary: str
    traceback: str = ""
    kind: type[Exception] = RunError


class Child:
    def __init__(self, name: str, process: Any, words: connection.Connection | None = None) -> None:
        self.name, self._process, self._words = name, process, words
        self.pid: int = process.pid

    @property
    def ended(self) -> bool:
        return self._process.exitcode is not None

    def wait(self, seconds: float) -> bool:
        """Says whether the child has ended, waiting so long for it."""
        self._process.join(seconds)
        return self.ended

    def failure(self) -> Failure | None:
        """For a child that has ended: what went wrong, or None if it returned."""
        with suppress(EOFError, OSError):
            if self._words and self._words.poll():
                words: Failure = self._words.recv()
                return words
        code = self._process.exitcode
        if code < 0:
            hint = ", perhaps for lack of memory" if code == -signal.SIGKILL else ""
            return Failure(f"was killed by {signal.Signals(-code).name}{hint}")
        return Failure(f"exited with status {code}") if code else None


def wait_for_all(children: list[Child], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for child in children:
        child.wait(max(0, deadline - time.monotonic()))


class Launcher:
    """A context manager. On leaving it, every process that it started is gone."""

    def __init__(self, config: Config) -> None:
        # Children do not rerun the caller's script, so what it defined travels with them.
        self._live = plugins.pack(config.references)
        spec = gym.registry.get(config.game)
        travels = spec and not str(spec.entry_point).startswith(_SELF_REGISTERING)
        self._registration = cloudpickle.dumps(spec) if travels else b""
        self._processes: dict[int, psutil.Process] = {}
        self._helpers: list[Any] = []
        self._reaper, self._marks = orphans.Reaper(), dict[int, int]()

    def __enter__(self) -> Self:
        if _FORKS:
            _choose_socket_folder()
        self._reaper.__enter__()
        # Python offers no public way to stop these two, and they would linger until it exits.
        tracker: Any = resource_tracker._resource_tracker
        server: Any = forkserver._forkserver
        if tracker._pid is None:
            with _starting():
                tracker.ensure_running()
            self._helpers.append(tracker)
            self._watch(tracker._pid)
        if _FORKS and server._forkserver_pid is None:
            server.set_forkserver_preload([f"{__package__}.preload"])
            with _starting():
                server.ensure_running()
            self._helpers.append(server)
            self._watch(server._forkserver_pid)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.kill_all()
            multiprocessing.active_children()  # reaps them, in a caller that lives on
            for helper in self._helpers:
                with suppress(OSError):
                    helper._stop()
        finally:
            self._reaper.__exit__()

    def start_manager(self) -> tuple[SyncManager, Child]:
        # An abstract socket is no file, so a killed run leaves none behind.
        address = f"\0dyna-dqn-{secrets.token_hex(8)}" if sys.platform == "linux" else None
        manager = SyncManager(address, ctx=multiprocessing.get_context("spawn"))
        with _starting():
            manager.start(_settle_in, ("manager",))
        manager.shutdown.cancel()  # it is killed with the rest
        child = Child("manager", manager._process)  # type: ignore[attr-defined]
        self._watch(child.pid)
        return manager, child

    def start(
        self, name: str, target: str, argument: Any, *, tensorflow: bool, log: Path | None = None
    ) -> Child:
        """Calls `target`, a `module:function` of this project, in a new process."""
        forks = tensorflow and _FORKS
        context: Any = multiprocessing.get_context("forkserver" if forks else "spawn")
        reader, writer = context.Pipe(duplex=False)
        arguments = (
            name,
            mark := self._reaper.new_mark(),
            target,
            argument,
            writer,
            self._registration,
            self._live,
            log,
            tensorflow,
        )
        process = context.Process(target=_child_main, args=arguments, name=name)
        try:
            # A fork waits for TensorFlow's import, and signals must be heard meanwhile.
            with writer, _starting(block_signals=not forks):
                process.start()
        except (OSError, EOFError) as error:
            raise RunError(f"cannot start {name}: the fork server has died ({error})") from error
        self._watch(process.pid)
        self._marks[process.pid] = mark
        return Child(name, process, reader)

    def kill(self, child: Child) -> None:
        """Kills the child, if it still lives, and whatever it started."""
        if process := self._processes.pop(child.pid, None):
            _kill([process])
        if mark := self._marks.pop(child.pid, None):
            self._reaper.kill(mark)

    def kill_all(self) -> None:
        _kill(list(self._processes.values()))
        self._processes.clear()
        self._reaper.kill_all()

    def memory(self) -> int:
        """Returns the bytes in use by this process and its children, shared pages counted once."""
        return memory.in_use(self._processes.values())

    def _watch(self, pid: Any) -> None:
        with suppress(psutil.NoSuchProcess):
            self._processes[pid] = psutil.Process(pid)


def _kill(processes: list[psutil.Process]) -> None:
    """Kills the processes and any that they started, and waits until they are dead."""
    family = set(processes)
    for process in processes:
        with suppress(psutil.Error):
            family.update(process.children(recursive=True))
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    for process in family:  # `wait` would reap children that multiprocessing must reap itself
        with suppress(psutil.Error):
            for _ in range(500):
                if process.status() == psutil.STATUS_ZOMBIE:
                    break
                time.sleep(0.01)


def _choose_socket_folder() -> None:
    """The fork server listens in multiprocessing's temporary folder, whose path must be short."""
    if len(os.fsencode(usual := tempfile.gettempdir())) <= _LONGEST_TMPDIR:
        return
    for folder in ("/tmp", "/var/tmp", "/dev/shm"):
        tempfile.tempdir = folder
        try:
            util.get_temp_dir()  # makes it, and remembers it
            return
        except OSError:
            continue
        finally:
            tempfile.tempdir = usual
    raise UsageError(f"TMPDIR is too long for a socket: keep it to {_LONGEST_TMPDIR} characters")


@contextmanager
def _starting(*, block_signals: bool = True) -> Iterator[None]:
    """Sets up what a new process inherits, and puts it back afterwards."""
    path = runtime.python_path()
    wanted = runtime.QUIET | runtime.ONE_THREAD | {"PYTHONPATH": path, "PYTHONSAFEPATH": "1"}
    before = {name: os.environ.get(name) for name in wanted}
    os.environ.update(wanted)
    # multiprocessing would run the caller's script again in each child.
    main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
    # Signals sent to the whole group are for the main process, even while a child is loading.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS if block_signals else ())
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _settle_in(name: str) -> None:
    signals.leave_to_main()
    runtime.die_with_parent()
    runtime.name_process(f"dyna:{name}")
    for crash in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE):
        signal.signal(crash, signal.SIG_DFL)  # importing pygame turns each into a SIGABRT
    faulthandler.enable()  # a crash in native code still shows where it happened

    sys.breakpointhook = _skip_breakpoint

    def leave_with_main() -> None:  # for systems on which `die_with_parent` does nothing
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=leave_with_main, daemon=True).start()


def _skip_breakpoint(*_: Any, **__: Any) -> None:
    sys.breakpointhook = lambda *_, **__: None
    runtime.log.warning("breakpoint() is skipped in a child process; it works with --eager 1")


def _child_main(
    name: str,
    mark: int,
    target: str,
    argument: Any,
    words: connection.Connection,
    registration: bytes,
    live: dict[str, bytes],
    log: Path | None,
    tensorflow: bool,
) -> None:
    status, stack = 0, ExitStack()
    try:
        orphans.wear(mark)
        _settle_in(name)
        stack.enter_context(streams.forgiving())
        if log:
            runtime.log_to_file(log, name)
            runtime.log.addHandler(Console(logging.WARNING))
        plugins.unpack(live)
        if registration:
            spec = cloudpickle.loads(registration)
            gym.registry.setdefault(spec.id, spec)
        if tensorflow:
            stack.enter_context(runtime.keras_defaults())
        module, _, function = target.partition(":")
        getattr(importlib.import_module(f"...{module}", __package__), function)(argument)
    except BaseException as error:  # noqa: BLE001  (the supervisor reports it)
        kinds = (NonFiniteError, UsageError, RunError)
        kind = next((kind for kind in kinds if isinstance(error, kind)), None)
        summary = f"failed: {error}" if kind else f"raised {type(error).__name__}: {error}"
        # Cut to fit the pipe, which nobody reads until this process has ended.
        details = conceal(traceback.format_exc())[-8000:]
        words.send(Failure(conceal(summary)[:2000], details, kind or RunError))
        status = 1
    stack.close()
    os._exit(status)  # an environment's stray threads must not keep the process alive
