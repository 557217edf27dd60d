"""The gateway's book of remote explorers, and of the orders that each still owes."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from ...specs import Spec, Weights
from ..channels import Channels
from ..messages import Collect, Goodbye, Hello, Imagine, Notice, Order, Reply, Score
from . import vetting
from .codec import BadMessageError
from .protocol import Ack, Admitted, Enrol, FromGateway, Lapsed, Tick, Work

GRACE_SECONDS = 3.0
"""An explorer that reconnects within this time keeps its orders."""


@dataclass
class Member:
    hello: Hello
    peer: bytes
    reached_at: float = field(default_factory=time.monotonic)
    progressed_at: float = field(default_factory=time.monotonic)
    version: int | None = None  # of the weights last sent on this connection
    orders: dict[int, Collect | Imagine] = field(default_factory=dict)


class Roster:
    """Every order ends in a checked `Reply`, or in a `Goodbye` that has the learner reissue it."""

    def __init__(
        self,
        channels: Channels,
        send: Callable[[bytes, FromGateway], bool],
        spec: Spec,
        stall_seconds: float,
        *,
        lives: bool = False,
    ) -> None:
        self._channels, self._send, self._spec = channels, send, spec
        self._stall_seconds, self._lives = stall_seconds, lives
        self._epochs = itertools.count()
        self._latest: Weights | None = None
        self.members: dict[str, Member] = {}

    def member_at(self, peer: bytes) -> Member | None:
        return next((member for member in self.members.values() if member.peer == peer), None)

    def enrol(self, peer: bytes, request: Enrol) -> None:
        member = self.members.get(request.worker)
        if self.member_at(peer) not in (None, member):
            raise BadMessageError("its connection is another explorer's")
        if member is None:
            member = Member(Hello(request.worker, request.role, next(self._epochs)), peer)
            self.members[request.worker] = member
            self._channels.replies.put(member.hello)
            self._announce(f"{request.worker} joined")
        member.peer, member.version = peer, None
        self._send(peer, Admitted(list(member.orders)))
        for number in member.orders:
            self._send_order(member, number)

    def assign(self, order: Order) -> None:
        # A reissued order carries the weights of its first issue, which are not worth sending.
        if order.weights and (not self._latest or order.weights.version > self._latest.version):
            self._latest = order.weights
        member = self.members.get(order.worker)
        if member and member.hello.epoch == order.epoch:  # or else the learner reissues it
            assert not isinstance(order.task, Score)
            if not member.orders:
                member.progressed_at = time.monotonic()
            member.orders[order.number] = order.task
            self._send_order(member, order.number)

    def note_progress(self, peer: bytes) -> None:
        if member := self.member_at(peer):
            member.progressed_at = time.monotonic()

    def accept(self, peer: bytes, reply: Reply) -> bool:
        """Passes a reply to the learner, unless it is late or a repeat. Raises if it is bad."""
        member = self.member_at(peer)
        if not member or reply.number not in member.orders:
            return False
        if reply.worker != member.hello.worker:
            raise BadMessageError("it bears another explorer's name")
        vetting.check_reply(reply, member.orders[reply.number], self._spec, self._lives)
        self._channels.replies.put(reply)
        del member.orders[reply.number]
        member.progressed_at = time.monotonic()
        self._send(peer, Ack(reply.number))
        return True

    def call_roll(self) -> None:
        """Removes the explorers that are out of reach, or that hold orders and do nothing."""
        now = time.monotonic()
        for name, member in list(self.members.items()):
            if self._send(member.peer, Tick()):
                member.reached_at = now
            if now - member.reached_at > GRACE_SECONDS:
                self.lapse(name, "died or lost its link")
            elif member.orders and now - member.progressed_at > self._stall_seconds:
                self.lapse(name, f"made no progress for {self._stall_seconds:g} s")

    def lapse(self, name: str, why: str) -> None:
        """Removes an explorer, and invites it back in case it is still there."""
        if member := self.members.get(name):
            self._send(member.peer, Lapsed())
            self.remove(name, why)

    def remove(self, name: str, why: str) -> None:
        if self.members.pop(name, None):
            self._channels.replies.put(Goodbye(name))
            self._announce(f"{name} {why}")

    def _send_order(self, member: Member, number: int) -> None:
        if self._latest and member.version != self._latest.version:
            self._send(member.peer, self._latest)
            member.version = self._latest.version
        self._send(member.peer, Work(number, member.orders[number]))

    def _announce(self, event: str) -> None:
        self._channels.reports.put(Notice(f"{event} (remote explorers: {len(self.members)})"))
