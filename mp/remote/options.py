"""The command line of `join`."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import UsageError
from ...settings.flags import Parser
from ...settings.values import setting
from .address import Address
from .protocol import ExplorerRole

_DESCRIPTION = """\
Adds explorers on this machine to a run that was started with --listen. They take the
run's settings from the learner, and stay until it finishes."""
_EPILOG = """\
Exit status: 0 the run finished, 1 failed or gave up, 2 bad usage or a wrong key,
128+N stopped by signal N."""


@dataclass(frozen=True)
class JoinSettings:
    """This machine's explorers."""

    key_file: str | None = setting(None, "a copy of the run's key; required")
    num_explorers: int = setting(1, "explorers to start", least=1, most=1024)
    num_dyna_explorers: int = setting(0, "how many of them imagine", least=0)
    cores: str | None = setting(None, "pin the explorers to these cores in turn, as in 0-3,8")
    gpu_explorer: bool = setting(False, "let the explorers use a GPU")
    host_name: str | None = setting(None, "this machine in the run's metrics; None is its own name")
    timeout: float = setting(300.0, "give up after so many seconds without the run", above=0)
    allow_env_kwargs: bool = setting(False, "accept env_kwargs that hold more than numbers")


@dataclass(frozen=True)
class Options:
    address: Address
    settings: JoinSettings
    allowed_modules: list[str]
    cores: list[int]

    @property
    def roles(self) -> list[ExplorerRole]:
        real = self.settings.num_explorers - self.settings.num_dyna_explorers
        return ["explorer" if i < real else "dyna" for i in range(self.settings.num_explorers)]


def read(arguments: Sequence[str]) -> Options:
    parser = Parser("dyna-dqn join", _DESCRIPTION, _EPILOG)
    parser.add_operand("address", "the run's HOST:PORT; a bare port means loopback")
    parser.add_argument(
        "--allow",
        metavar="MODULE",
        nargs="+",
        action="extend",
        default=[],
        help="custom modules that the run may have this machine import (default: none)",
    )
    parser.add_settings(JoinSettings)
    given = parser.read(arguments)
    address, modules = Address.parse(given.pop("address"), "address"), given.pop("allow")
    settings = JoinSettings(**given)
    if settings.num_dyna_explorers > settings.num_explorers:
        raise UsageError(
            f"num_dyna_explorers ({settings.num_dyna_explorers}) exceeds "
            f"num_explorers ({settings.num_explorers}), which counts them too"
        )
    return Options(address, settings, modules, _cores(settings.cores) if settings.cores else [])


def _cores(text: str) -> list[int]:
    if not hasattr(os, "sched_getaffinity"):
        raise UsageError("cores: this system cannot pin processes")
    cores: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", part.strip())
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else ()
        if not span:
            raise UsageError(f"cores: {text!r} must be numbers and ranges, as in 0-3,8")
        cores += span
    usable = os.sched_getaffinity(0)
    if unusable := set(cores) - usable:
        raise UsageError(f"cores: core {min(unusable)} is not among the usable {sorted(usable)}")
    return cores
