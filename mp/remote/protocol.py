"""Everything that crosses the network, besides the `Weights` and `Reply` of a local run.

A `join` knocks and is welcomed. Each of its explorers then enrols, on a connection of its own,
and enrols again whenever that connection is remade.
"""

from typing import Literal, NamedTuple

from ...specs import Weights
from ..messages import Collect, Imagine, Reply

VERSION = 6
"""Raise this whenever a message, or anything inside one, changes."""

ExplorerRole = Literal["explorer", "dyna"]


# Between a `join` and the gateway.


class Knock(NamedTuple):
    host: str


class Welcome(NamedTuple):
    launch: str  # differs each time that the run is started or resumed
    team: str  # host/number, unique in the launch; its explorers' names begin with this
    first_step: int
    settings: str  # JSON
    spec: str  # the `repr` of the game's `Spec`, which must be the same on both machines


class Leave(NamedTuple):
    """This explorer has been stopped."""

    worker: str


# Between an explorer and the gateway.


class Enrol(NamedTuple):
    launch: str
    worker: str
    role: ExplorerRole


class Admitted(NamedTuple):
    """The answer to `Enrol`. The orders that are still open follow it; any others are void."""

    open_orders: list[int]


class Work(NamedTuple):
    number: int
    task: Collect | Imagine


class Beat(NamedTuple):
    """The work is making progress."""


class Ack(NamedTuple):
    """The reply to this order is on the learner's queue."""

    number: int


class Lapsed(NamedTuple):
    """The explorer's orders have gone to others. It may enrol again."""


# From the gateway to either.


class Tick(NamedTuple):
    """Asks nothing. Sending it tells the gateway whether the connection still exists."""


class Refusal(NamedTuple):
    reason: str


class Dismissed(NamedTuple):
    """The run has finished."""


ToGateway = Knock | Leave | Enrol | Beat | Reply
FromGateway = Welcome | Admitted | Weights | Work | Ack | Lapsed | Tick | Refusal | Dismissed
