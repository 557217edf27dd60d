"""The two ends of an encrypted connection (ZeroMQ's CURVE). No other module imports zmq."""

import hmac
import os
from collections.abc import Iterator
from contextlib import suppress
from socket import socketpair
from typing import Any, NamedTuple

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from ...errors import RunError
from . import codec
from .address import Address
from .protocol import FromGateway, ToGateway

DEAD_LINK_SECONDS = 15
_LARGEST_ORDER = 2**31  # bytes; weights are most of it
_OVERSIZE_READ = 2**24  # a message this far over the limit is still read, and so can be counted
_FAILED_HANDSHAKES = (
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
)


class KeyPair(NamedTuple):
    public: bytes
    secret: bytes

    @classmethod
    def derive(cls, key: bytes, end: str) -> "KeyPair":
        secret = z85.encode(hmac.digest(key, end.encode(), "sha256"))
        return cls(zmq.curve_public(secret), secret)


class _End:
    def __init__(self, kind: int, address: Address, own: KeyPair, limit: int, events: int) -> None:
        self._context = zmq.Context()
        self._socket = socket = self._context.socket(kind)
        socket.curve_publickey, socket.curve_secretkey = own
        socket.ipv6, socket.maxmsgsize = address.is_ipv6, limit
        # ZeroMQ's own thread sends and answers these, however long Python is busy.
        socket.heartbeat_ivl, socket.heartbeat_timeout = 1000, 1000 * DEAD_LINK_SECONDS
        self._monitor = socket.get_monitor_socket(events)
        self._poller = zmq.Poller()
        self._poller.register(socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)

    def close(self, linger_seconds: float = 0.0) -> None:
        """Waits at most `linger_seconds` for messages to leave."""
        if not self._context.closed:
            self._socket.disable_monitor()
            self._context.destroy(int(1000 * linger_seconds))

    def _events(self) -> Iterator[int]:
        while self._monitor.poll(0):
            yield recv_monitor_message(self._monitor)["event"]


class Server(_End):
    """The gateway's end. A peer is the routing id of one connection."""

    def __init__(self, address: Address, key: bytes, limit: int) -> None:
        address, own = address.resolved(), KeyPair.derive(key, "gateway")
        super().__init__(zmq.ROUTER, address, own, limit + _OVERSIZE_READ, _FAILED_HANDSHAKES)
        self._admitted = KeyPair.derive(key, "explorer").public
        self._guard = ThreadAuthenticator(self._context)
        self._guard.start()
        self._guard.configure_curve_callback(credentials_provider=self)
        self._bell, self._bell_pull = socketpair()
        self._poller.register(self._bell.fileno(), zmq.POLLIN)
        self._socket.curve_server = self._socket.router_mandatory = True
        try:
            self._socket.bind(f"tcp://{address}")
        except zmq.ZMQError as error:
            self.close()
            raise RunError(f"cannot listen on {address}: {os.strerror(error.errno or 0)}") from None

    def callback(self, _domain: str, public_key: bytes) -> bool:
        """The authenticator's question: may the holder of this key connect?"""
        return hmac.compare_digest(public_key, self._admitted)

    def send(self, peer: bytes, message: FromGateway) -> bool:
        """Says whether the peer is still connected, and reading."""
        try:
            self._socket.send_multipart([peer, codec.encode(message)], zmq.NOBLOCK)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EHOSTUNREACH, zmq.EAGAIN):
                raise
            return False
        return True

    def receive(self, seconds: float) -> tuple[bytes, bytes] | None:
        """Returns a peer and what it sent, or None after the time-out or a `wake`."""
        ready: dict[Any, int] = dict(self._poller.poll(int(1000 * seconds)))
        if self._bell.fileno() in ready:
            self._bell.recv(4096)
        if self._socket not in ready:
            return None
        peer, *frames = self._socket.recv_multipart()
        return peer, b"".join(frames)

    def wake(self) -> None:
        """Ends the wait in `receive`. Any thread may call this."""
        with suppress(OSError):  # closed meanwhile
            self._bell_pull.send(b"!")

    def turned_away(self) -> int:
        """Returns how many connections have failed the handshake since the last call."""
        return sum(1 for _ in self._events())

    def close(self, linger_seconds: float = 0.0) -> None:
        self._guard.stop()
        self._bell_pull.close()
        self._bell.close()
        super().close(linger_seconds)


class Client(_End):
    """The end of a `join`, or of one explorer. It reconnects by itself."""

    def __init__(self, address: Address, key: bytes, greeting: ToGateway) -> None:
        """`greeting` is sent on each new connection."""
        events = _FAILED_HANDSHAKES | zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        address, own = address.resolved(), KeyPair.derive(key, "explorer")
        super().__init__(zmq.DEALER, address, own, _LARGEST_ORDER, events)
        self._greeting = greeting
        self.connected = False
        self.failed_handshakes = 0
        socket = self._socket
        socket.curve_serverkey = KeyPair.derive(key, "gateway").public
        socket.sndhwm = socket.rcvhwm = 0  # the learner's pacing bounds both queues
        socket.reconnect_ivl, socket.connect_timeout = 250, 5000
        socket.connect(f"tcp://{address}")

    def send(self, message: ToGateway) -> None:
        """Drops the message if there is no connection."""
        if self.connected:
            with suppress(zmq.Again):
                self._socket.send(codec.encode(message), zmq.NOBLOCK)

    def receive(self, seconds: float) -> Iterator[FromGateway]:
        """Yields what has come, waiting at most `seconds` for anything to happen."""
        self._poller.poll(int(1000 * seconds))
        fresh = False
        for event in self._events():
            fresh = self.connected = event == zmq.EVENT_HANDSHAKE_SUCCEEDED
            self.failed_handshakes += bool(event & _FAILED_HANDSHAKES)
        if fresh:
            self.send(self._greeting)
        while self._socket.poll(0):
            try:
                message = codec.decode(self._socket.recv(), FromGateway)
            except codec.BadMessageError as error:
                raise RunError(
                    f"cannot understand the run: {error}. "
                    "Install the same version of dyna-dqn on both machines."
                ) from None
            yield message
