"""A `join`'s stay with a run, through lost links and resumes, until the run ends."""

import platform
import time
from contextlib import ExitStack

from ...errors import RunError, UsageError
from ...runtime import log
from ..progress import say
from ..supervision.launcher import CLOSING_SECONDS, Launcher
from ..supervision.signals import StopSignals
from . import consent
from .group import ExplorerGroup
from .options import Options
from .protocol import Dismissed, Knock, Refusal, Welcome
from .sockets import Client

_TICK_SECONDS = 0.2
_LINGER_SECONDS = 0.5
_HANDSHAKE_TRIES = 4


class JoinSession:
    """Has a connection of its own, so that it hears the run however busy its explorers are."""

    def __init__(self, options: Options, key: bytes, stack: ExitStack) -> None:
        """When `stack` closes, every process and connection of the visit is gone."""
        self._options, self._key, self._stack = options, key, stack
        knock = Knock(options.settings.host_name or platform.node())
        self._client = Client(options.address, key, knock)
        stack.callback(self._client.close, _LINGER_SECONDS)
        self._launcher: Launcher | None = None
        self._team: ExplorerGroup | None = None
        self._absent_since: float | None = time.monotonic()
        self._signals = stack.enter_context(StopSignals(lambda: self._stop_team(patience=0)))

    def stay(self) -> int:
        """Returns the exit status."""
        say(f"Looking for the run at {self._options.address}.")
        while not self._signals.received:
            for message in self._client.receive(_TICK_SECONDS):
                match message:
                    case Welcome():
                        self._arrive(message)
                    case Refusal(reason):
                        raise RunError(f"the run refused this machine's message: {reason}")
                    case Dismissed():
                        say("The run has finished.")
                        return 0
            self._check_link()
            if self._team and not self._signals.received:  # which may have hit a simulator too
                self._team.check()
        self._signals.winding_up = True
        say("Stopped. The run goes on without these explorers.")
        return 128 + self._signals.received

    def _arrive(self, welcome: Welcome) -> None:
        options, settings = self._options, self._options.settings
        self._absent_since = None
        if self._team and self._team.welcome.launch == welcome.launch:
            say("The link is back.")
            return
        self._stop_team()  # a resumed run may have other settings, and needs other seeds
        config = consent.accept(
            welcome, options.allowed_modules, any_env_kwargs=settings.allow_env_kwargs
        )
        if settings.num_dyna_explorers and not config.imagines:
            raise UsageError(
                f"num_dyna_explorers: the run's method, {config.method}, imagines nothing"
            )
        say(f"Joining {config.method} on {config.game} as {welcome.team!a}.")
        if not self._launcher:
            self._launcher = self._stack.enter_context(Launcher(config))
            self._stack.callback(self._stop_team)
        self._team = ExplorerGroup(
            self._launcher, options, self._key, welcome, config, self._client.send
        )

    def _check_link(self) -> None:
        address, timeout = self._options.address, self._options.settings.timeout
        failed = self._client.failed_handshakes
        wrong_key = "the key is not that run's, or what listens there is not a run"
        if self._absent_since is None:
            if not self._client.connected:
                self._absent_since, self._client.failed_handshakes = time.monotonic(), 0
                log.warning("lost the run at %s; trying again for %g s", address, timeout)
        elif failed >= _HANDSHAKE_TRIES and not self._team:
            raise UsageError(f"{address} refused the connection: {wrong_key}")
        elif time.monotonic() - self._absent_since > timeout:
            cause = wrong_key if failed else "is it running, with --listen, and within reach?"
            raise RunError(
                f"no answer from a run at {address} in {timeout:g} s (--timeout): {cause}"
            )

    def _stop_team(self, patience: float = CLOSING_SECONDS) -> None:
        if self._team:
            self._team.stop(patience)
