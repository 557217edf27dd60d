"""Runs every role in the calling process, so that a debugger can step through any of them.

The learner and the workers are those of a run in processes, and exchange the same messages. A
worker carries out each order as it is sent, which is one of the schedules that lock step allows.
"""

import bdb
import dataclasses
import queue
import random
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

import numpy as np

from .. import runtime, seeds
from ..config import Config
from ..envs import Game
from ..envs.collection import Collector
from ..errors import RunError, UsageError
from ..settings.variables import conceal
from ..store.run_folder import RunFolder
from .channels import Channels
from .context import LEARNER, workers
from .messages import Ended, Hello, Order
from .reporter import Reporter
from .supervision import memory, orphans
from .supervision.signals import StopSignals

_SHOW_SECONDS = 0.2


class _GlobalRandomness:
    """Python's and NumPy's global generators, as one role's own process would have them."""

    def __init__(self, seed: int) -> None:
        self._states: Any = random.Random(seed).getstate(), np.random.RandomState(seed).get_state()

    @contextmanager
    def in_force(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        (python, numpy), self._states = self._states, (random.getstate(), np.random.get_state())
        random.setstate(python)
        np.random.set_state(numpy)


class InlineRunner:
    """The counterpart of `Supervisor`. A context manager."""

    def __init__(self, game: Game, config: Config) -> None:
        self._game, self._config = game, config
        self._stack = ExitStack()
        self._failure: RunError | None = None
        self._shown_at = 0.0
        self._waiting: list[Order] = []  # for the evaluator

    def __enter__(self) -> Self:
        config = self._config
        self._stack.enter_context(runtime.borrow_tensorflow(config.learner_threads, config.eager))
        self._mark = self._stack.enter_context(orphans.Reaper()).new_mark()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def prepare(self, resume_from: Path | None, first_step: int) -> None:
        """Builds every role. Raises `UsageError` if one cannot be built. Touches no file."""
        from ..agents.weights import share_code  # late: these import TensorFlow
        from .learner import prepare_agent
        from .worker import Worker

        config, roles = self._config, workers(self._config)
        seed = {name: seeds.derive(config.seed, name, first_step, 0) for name in (LEARNER, *roles)}
        self._randomness = {name: _GlobalRandomness(each) for name, each in seed.items()}
        self._beat: Callable[[], None] = lambda: None
        self._workers = {}
        with self._as(LEARNER, UsageError):
            runtime.seed_everything(seed[LEARNER])
            self._agent = prepare_agent(self._game, config, seed[LEARNER], resume_from)
        for name, role in roles.items():
            with self._as(name, UsageError):
                hello = Hello(name, role, 0)
                self._workers[name] = Worker(hello, config, seed[name], lambda: self._beat())
            self._stack.callback(self._close, name)
            if not config.schema.plugins:  # whose copies may differ in more than their weights
                share_code(self._agent, self._workers[name].agent)

    def memory(self) -> int:
        return memory.in_use([])

    def kill(self) -> None:
        """There is no other process."""

    def run(self, folder: RunFolder, reporter: Reporter, signals: StopSignals) -> Ended:
        """Returns the learner's last message. Raises `RunError` if a role failed."""
        from .learner import Learner, announce_device, write_description

        channels = self._channels = Channels.create(
            queue.Queue, self._workers, _Sink(reporter.take)
        )
        channels.orders.update(dict.fromkeys(self._workers, _Sink(self._carry_out)))
        if self._shared_with:
            # Closing the explorer's environment between episodes changes nothing that it does.
            channels = self._channels = dataclasses.replace(
                channels, replies=_Replies(self._score_now)
            )
            channels.orders["evaluator"] = _Sink(self._waiting.append)
            self._shared_with.between_episodes = self._score_now
        for worker in self._workers.values():
            channels.replies.put(worker.hello)

        def beat() -> None:
            channels.stop.value |= bool(signals.received or reporter.stop_asked)
            if time.monotonic() - self._shown_at >= _SHOW_SECONDS:
                self._shown_at = time.monotonic()
                reporter.show(channels.counters)

        self._beat = beat
        announce_device(self._agent, channels.reports)
        with self._as(LEARNER, RunError):
            write_description(self._game, self._config, folder)
            Learner(self._game, self._agent, channels, folder.checkpoints, beat).run()
        if self._failure and not signals.received:  # which may have hit a simulator too
            raise self._failure
        assert reporter.ended
        return reporter.ended

    @property
    def _shared_with(self) -> Collector | None:
        """The explorer with which the evaluator takes turns, so that one environment is open."""
        if self._config.envs_per_explorer == self._config.real_explorers == 1:
            collector: Collector = self._workers["explorer-0"].role.collector
            return collector
        return None

    def _close(self, name: str) -> None:
        """The run is saved by now. A simulator may have died of the signal that stopped it."""
        try:
            with self._as(name, RunError):
                self._workers[name].role.close()
        except RunError as error:
            runtime.log.warning("while closing, %s", str(error).partition("\n")[0])

    def _score_now(self) -> None:
        while self._waiting and self._shared_with:
            self._shared_with.close()
            self._carry_out(self._waiting.pop(0))

    def _carry_out(self, order: Order) -> None:
        """A worker that fails stops the run, so that the learner saves first."""
        if self._channels.stop.value:
            return
        try:
            with self._as(order.worker, RunError):
                self._channels.replies.put(self._workers[order.worker].carry_out(order))
        except RunError as error:
            self._failure, self._channels.stop.value = error, 1

    @contextmanager
    def _as(self, name: str, kind: type[Exception]) -> Iterator[None]:
        """Runs code as the role `name`, whose failure becomes an error of this kind."""
        try:
            # The learner calls the user's callback, whose processes are not ours to end.
            marked = nullcontext() if name == LEARNER else orphans.wearing(self._mark)
            with self._randomness[name].in_force(), marked:
                yield
        except bdb.BdbQuit:
            raise RunError("the debugger was quit") from None
        except (UsageError, RunError) as error:
            raise kind(conceal(f"{name} failed: {error}")) from error
        except (Exception, SystemExit) as error:
            summary = f"{name} raised {type(error).__name__}: {error}"
            raise kind(conceal(f"{summary}\n{traceback.format_exc()}".strip())) from error


class _Sink(queue.Queue[Any]):
    """A queue whose every message is handled as it is put."""

    def __init__(self, handle: Callable[[Any], None]) -> None:
        self._handle = handle

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        self._handle(item)


class _Replies(queue.Queue[Any]):
    """A queue that has `produce` called when someone waits on it in vain."""

    def __init__(self, produce: Callable[[], None]) -> None:
        super().__init__()
        self._produce = produce

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        if self.empty():
            self._produce()
        return super().get(block, timeout)
