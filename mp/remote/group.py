"""The explorer processes of one `join`, for one launch of the run."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass

from ... import seeds
from ...config import Config
from ...errors import RunError, UsageError
from ...runtime import log
from ..channels import new_counter
from ..messages import Hello
from ..supervision.heartbeat import Heartbeat
from ..supervision.launcher import CLOSING_SECONDS, Child, Failure, Launcher, wait_for_all
from ..supervision.restarts import RestartBudget
from .address import Address
from .options import Options
from .protocol import Leave, Welcome


@dataclass(frozen=True)
class Assignment:
    """What an explorer's process is handed when it starts."""

    hello: Hello
    seed: int
    config: Config
    address: Address
    key: bytes
    launch: str
    core: int | None
    gpu: bool
    heartbeat: ctypes.c_int64
    delivered: ctypes.c_int64
    dismissed: ctypes.c_int64

    def beat(self) -> None:
        self.heartbeat.value += 1
        if self.dismissed.value:
            raise SystemExit  # which closes its environments on the way out


@dataclass
class _Seat:
    assignment: Assignment
    child: Child
    heartbeat: Heartbeat


class ExplorerGroup:
    """Restarts an explorer that dies or stalls, as often as the run's `max_restarts` allows."""

    def __init__(
        self,
        launcher: Launcher,
        options: Options,
        key: bytes,
        welcome: Welcome,
        config: Config,
        send: Callable[[Leave], None],
    ) -> None:
        self._launcher, self._options, self._key, self._send = launcher, options, key, send
        self.welcome, self._config = welcome, config
        self._restarts = [RestartBudget(config.max_restarts) for _ in options.roles]
        self._dismissed = new_counter()
        self._seats = {index: self._start(index, 0) for index in range(len(options.roles))}

    def check(self) -> None:
        """Raises `RunError` once no explorer is left."""
        for index, seat in list(self._seats.items()):
            seat.heartbeat.listen()
            silence = seat.heartbeat.silence
            if seat.child.ended:
                if words := seat.child.failure():  # or else it was dismissed
                    self._lose(index, words)
            elif silence > seat.heartbeat.limit(self._config.stall_timeout):
                self._lose(index, Failure(f"stalled: no progress for {silence:.0f} s"))

    def stop(self, patience: float = CLOSING_SECONDS) -> None:
        """Gives the explorers so many seconds to close their environments."""
        self._dismissed.value = 1
        started = [seat.child for seat in self._seats.values() if seat.heartbeat.counter.value]
        wait_for_all(started, patience)
        for index in list(self._seats):
            self._remove(index)

    def _start(self, index: int, epoch: int) -> _Seat:
        options, welcome, role = self._options, self.welcome, self._options.roles[index]
        name, heartbeat = f"{role}-{index}", Heartbeat()
        hello = Hello(f"{welcome.team}.{name}", role, epoch)
        assignment = Assignment(
            hello=hello,
            seed=seeds.derive(self._config.seed, hello.worker, welcome.first_step, epoch),
            config=self._config,
            address=options.address,
            key=self._key,
            launch=welcome.launch,
            core=options.cores[index % len(options.cores)] if options.cores else None,
            gpu=options.settings.gpu_explorer,
            heartbeat=heartbeat.counter,
            delivered=self._restarts[index].delivered,
            dismissed=self._dismissed,
        )
        child = self._launcher.start(name, "mp.remote.explorer:run", assignment, tensorflow=True)
        return _Seat(assignment, child, heartbeat)

    def _remove(self, index: int) -> _Seat:
        seat = self._seats.pop(index)
        self._launcher.kill(seat.child)
        self._send(Leave(seat.assignment.hello.worker))
        return seat

    def _lose(self, index: int, words: Failure) -> None:
        seat = self._remove(index)
        epoch, budget = seat.assignment.hello.epoch + 1, self._restarts[index]
        news = f"{seat.child.name} {words.summary}"
        if words.kind is UsageError:
            raise UsageError(news)
        if words.kind is RunError and budget.spend(raised=bool(words.traceback)):
            news += f"; restarting it ({budget.used} of {budget.most})"
            self._seats[index] = self._start(index, epoch)
        report = f"{news}\n{words.traceback}".strip()
        if not self._seats:
            raise RunError(f"no explorer is left: {report}")
        log.warning("%s", report)
