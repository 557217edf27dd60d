"""The `Link` of an explorer on another machine."""

import time
from collections import deque
from collections.abc import Callable

from ...errors import RunError
from ...specs import Weights
from ..channels import WAIT_SECONDS
from ..messages import Hello, Order, Reply
from .address import Address
from .protocol import Ack, Admitted, Beat, Dismissed, Enrol, Lapsed, Refusal, Work
from .sockets import Client

_BEAT_SECONDS = 0.25


class RemoteLink:
    """Keeps each reply until it is acknowledged, and sends it again after a reconnection."""

    def __init__(self, address: Address, key: bytes, launch: str, beat: Callable[[], None]) -> None:
        self._address, self._key, self._launch, self._beat = address, key, launch, beat
        self._held: dict[int, Reply | None] = {}  # each open order's reply, once it is made
        self._waiting: deque[Work] = deque()
        self._weights: Weights | None = None  # the latest, until an order hands them over
        self._dismissed = False
        self._beaten_at = 0.0

    def send(self, message: Hello | Reply) -> None:
        if isinstance(message, Hello):
            assert message.role != "evaluator"
            self._hello, self._enrol = message, Enrol(self._launch, message.worker, message.role)
            self._client = Client(self._address, self._key, self._enrol)
            return
        self._listen(0)
        if message.number in self._held:  # or else the order has gone to another explorer
            self._held[message.number] = message
            self._client.send(message)

    def receive(self) -> Order | None:
        while not (self._waiting or self._dismissed):
            self._beat()
            self._listen(WAIT_SECONDS)
        if self._dismissed:
            return None
        work = self._waiting.popleft()
        weights, self._weights = self._weights, None
        return Order(self._hello.worker, self._hello.epoch, work.number, work.task, weights)

    def beat(self) -> None:
        """Shows the `join` and the gateway that the work in hand is making progress."""
        self._beat()
        if time.monotonic() - self._beaten_at >= _BEAT_SECONDS:
            self._beaten_at = time.monotonic()
            self._listen(0)
            self._client.send(Beat())

    def close(self) -> None:
        self._client.close()

    def _listen(self, seconds: float) -> None:
        for message in self._client.receive(seconds):
            match message:
                case Weights():
                    self._weights = message
                case Work(number) if number not in self._held:
                    self._held[number] = None
                    self._waiting.append(message)
                case Ack(number):
                    self._held.pop(number, None)
                case Admitted(open_orders):
                    self._keep_only(open_orders)
                    for reply in filter(None, self._held.values()):
                        self._client.send(reply)
                case Lapsed():
                    self._keep_only([])
                    self._client.send(self._enrol)
                case Dismissed():
                    self._dismissed = True
                case Refusal(reason):
                    raise RunError(f"the run refused its message: {reason}")

    def _keep_only(self, numbers: list[int]) -> None:
        self._held = {number: reply for number, reply in self._held.items() if number in numbers}
        self._waiting = deque(work for work in self._waiting if work.number in numbers)
