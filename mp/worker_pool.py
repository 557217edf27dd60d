"""The learner's book of workers and work orders. It makes every answer count exactly once."""

import itertools
import queue
from collections.abc import Callable
from dataclasses import dataclass

from ..specs import Array, Weights
from .channels import WAIT_SECONDS, Queue
from .messages import Collect, Goodbye, Hello, Order, Reply, Role, Task

ORDERS_PER_WORKER = 2  # one in hand and one waiting, so that a worker need not idle


@dataclass
class _Member:
    role: Role
    epoch: int
    version: int | None = None  # of the weights last sent to it


@dataclass(eq=False)
class Job:
    role: Role
    task: Task
    weights: Weights
    worker: str | None = None  # None while it waits for a worker
    number: int = -1  # of its latest order
    reply: Reply | None = None


class WorkerPool:
    """A job holds its place until the learner takes its reply, which is what paces workers."""

    def __init__(
        self,
        replies: Queue,
        send: Callable[[Order], None],
        *,
        in_order: bool,
        visits: Callable[[], Array | None] = lambda: None,
    ) -> None:
        """With `in_order`, replies are taken in the order of their jobs, not as they come.

        `visits` go with each explorer's first order.
        """
        self._replies, self._send, self._in_order, self._visits = replies, send, in_order, visits
        self._members: dict[str, _Member] = {}
        self._jobs: list[Job] = []
        self._numbers = itertools.count()

    def names(self, role: Role | None = None) -> list[str]:
        return sorted(name for name, m in self._members.items() if role in (None, m.role))

    def jobs(self, role: Role) -> list[Job]:
        return [job for job in self._jobs if job.role == role]

    def room(self, role: Role) -> int:
        """Returns how many more jobs the workers of a role can hold."""
        return ORDERS_PER_WORKER * len(self.names(role)) - len(self.jobs(role))

    def submit(self, role: Role, task: Task, weights: Weights) -> None:
        self._jobs.append(Job(role, task, weights))
        self._hand_out()

    def take(self, role: Role) -> Job | None:
        """Returns an answered job, or None if none has been heard of yet."""
        for job in self.jobs(role):
            if job.reply:
                self._jobs.remove(job)
                self._hand_out()
                return job
            if self._in_order:
                break
        return None

    def listen(self, *, block: bool = True) -> bool:
        """Handles one message, and says whether there was one within the time-out."""
        try:
            message = self._replies.get(block, WAIT_SECONDS)
        except queue.Empty:
            return False
        if isinstance(message, Reply):
            self._record(message)
        else:
            self._enrol(message)
        return True

    def _record(self, reply: Reply) -> None:
        # A reply to an order that was reissued, or a repeat of one, matches no job.
        for job in self._jobs:
            if (job.worker, job.number) == (reply.worker, reply.number) and not job.reply:
                job.reply = reply

    def _enrol(self, message: Hello | Goodbye) -> None:
        self._members.pop(message.worker, None)
        if isinstance(message, Hello):
            self._members[message.worker] = _Member(message.role, message.epoch)
        for job in self._jobs:
            if job.worker == message.worker and not job.reply:
                job.worker = None
        self._hand_out()

    def _hand_out(self) -> None:
        for job in [job for job in self._jobs if job.worker is None]:
            held = [other.worker for other in self._jobs]
            name = min(self.names(job.role), key=held.count, default=None)
            if name is None or held.count(name) >= ORDERS_PER_WORKER:
                continue
            member = self._members[name]
            job.worker, job.number = name, next(self._numbers)
            weights = job.weights if job.weights.version != member.version else None
            task = job.task
            if member.version is None and isinstance(task, Collect):
                task = task._replace(visits=self._visits())
            member.version = job.weights.version
            self._send(Order(name, member.epoch, job.number, task, weights))
