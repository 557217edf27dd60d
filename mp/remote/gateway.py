"""The gateway stands between the learner's queues and the network, and checks all that comes in."""

import itertools
import json
import queue
import re
import secrets
import threading
import time
from contextlib import suppress

from ...envs import open_game
from ...specs import Spec
from ...store.atomic import shown
from ..channels import GATEWAY, WAIT_SECONDS, Queue
from ..context import Context
from ..messages import Notice, Reply, RunOver
from . import codec, keys, vetting
from .address import Address
from .codec import BadMessageError
from .protocol import Beat, Dismissed, Enrol, Knock, Leave, Refusal, Tick, ToGateway, Welcome
from .roster import Roster
from .sockets import Server

_ROLL_CALL_SECONDS = 0.5
_COMPLAINT_SECONDS = 60.0  # the same complaint is not repeated sooner
_LINGER_SECONDS = 2.0
_WORKER_NAME = re.compile(r"\w[\w.-]{0,63}/[\w.-]{1,64}", re.ASCII)


class Gateway:
    def __init__(self, context: Context, spec: Spec, server: Server) -> None:
        config = context.config
        self._context, self._channels, self._server = context, context.channels, server
        self._limit = vetting.size_limit(config, config.state_spec(spec))
        self._roster = Roster(
            context.channels,
            server.send,
            config.state_spec(spec),
            config.stall_timeout,
            lives=config.atari_protocol == "100k",
        )
        settings = json.dumps(config.as_dict())
        self._welcome = Welcome(secrets.token_hex(8), "", context.first_step, settings, repr(spec))
        self._team_numbers = itertools.count(1)
        self._joins: set[bytes] = set()
        self._complained_at: dict[str, float] = {}
        self._orders: Queue = queue.Queue()

    def serve(self) -> None:
        """Returns when the run has finished."""
        threading.Thread(target=self._fetch_orders, daemon=True).start()
        called_at = time.monotonic()
        while self._pass_on_orders():
            self._context.beat()
            if received := self._server.receive(WAIT_SECONDS):
                self._take(*received)
            if count := self._server.turned_away():
                self._channels.refused.value += count
                self._complain("Refused a connection that did not have this run's key.")
            if time.monotonic() - called_at >= _ROLL_CALL_SECONDS:
                called_at = time.monotonic()
                self._roster.call_roll()
                self._joins = {peer for peer in self._joins if self._server.send(peer, Tick())}
        for peer in self._joins | {member.peer for member in self._roster.members.values()}:
            self._server.send(peer, Dismissed())

    def _fetch_orders(self) -> None:
        """Runs in a thread, since one wait cannot cover both a manager's queue and a socket."""
        order = None
        with suppress(OSError, EOFError):  # the supervisor reports the manager's death
            while not isinstance(order, RunOver):
                self._orders.put(order := self._channels.orders[GATEWAY].get())
                self._server.wake()

    def _pass_on_orders(self) -> bool:
        """Says whether the run goes on."""
        while not self._orders.empty():
            if isinstance(order := self._orders.get(), RunOver):
                return False
            self._roster.assign(order)
        return True

    def _take(self, peer: bytes, data: bytes) -> None:
        try:
            if len(data) > self._limit:
                raise BadMessageError(f"it is over this run's size limit of {self._limit:,} bytes")
            self._handle(peer, codec.decode(data, ToGateway))
        except BadMessageError as error:
            self._channels.refused.value += 1
            self._server.send(peer, Refusal(str(error)))
            if member := self._roster.member_at(peer):
                self._roster.remove(member.hello.worker, f"was sent away for a message: {error}")
            else:
                self._complain(f"Refused a message: {error}.")

    def _handle(self, peer: bytes, message: ToGateway) -> None:
        match message:
            case Knock(host):
                self._joins.add(peer)
                team = f"{_host_tag(host)}/{next(self._team_numbers)}"
                self._server.send(peer, self._welcome._replace(team=team))
            case Enrol(launch, worker, role):
                if not _WORKER_NAME.fullmatch(worker):
                    raise BadMessageError("its name is not host/name")
                if launch != self._welcome.launch:
                    return  # its `join` is about to restart it with this launch's settings
                if role == "dyna" and not self._context.config.imagines:
                    raise BadMessageError("method DQN has no Dyna explorers")
                self._roster.enrol(peer, message)
            case Beat():
                self._roster.note_progress(peer)
            case Reply():
                if not self._roster.accept(peer, message):
                    self._channels.refused.value += 1
            case Leave(worker):
                self._roster.lapse(worker, "left")

    def _complain(self, text: str) -> None:
        now = time.monotonic()
        recent = {
            old: at for old, at in self._complained_at.items() if now - at < _COMPLAINT_SECONDS
        }
        if text not in recent and len(recent) < 10:
            self._complained_at = recent | {text: now}
            self._channels.reports.put(Notice(text))


def _host_tag(host: str) -> str:
    """Returns a name that is safe in a metric's tag and on a terminal."""
    tag = re.sub(r"[^\w.-]|^\W", "_", host[:63], flags=re.ASCII)
    return f"{tag}_" if tag in ("", "local") else tag  # `local` is the learner's own machine


def run(context: Context) -> None:
    config = context.config
    assert config.listen
    address = Address.parse(config.listen, "listen")
    key_file = keys.path_for(config)
    spec = open_game(config).spec
    server = Server(
        address, keys.read_or_make(key_file), vetting.size_limit(config, config.state_spec(spec))
    )
    try:
        context.channels.reports.put(
            Notice(f"Listening for remote explorers on {address}. Their key is {shown(key_file)}")
        )
        Gateway(context, spec, server).serve()
    finally:
        server.close(_LINGER_SECONDS)
