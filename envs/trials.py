"""Opens a game to try it out, where no supervisor would notice a hang."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from ..errors import UsageError
from ..runtime import log
from .deadlines import Overdue, Watch, interrupt
from .probes import global_randomness_kept
from .wrappers import Env

Begin = Callable[[str], None]
"""Is told of each call into the game, before it is made."""
_NOTICE_SECONDS = 10.0
_TIMES_FOR_MAKING = 10  # a simulator may take long to start


class Trials:
    def __init__(self, game: str, stall_timeout: float) -> None:
        self._game, self._seconds = game, stall_timeout
        self.watch = Watch(stall_timeout)

    @contextmanager
    def opened(self, make: Callable[[], Env]) -> Iterator[tuple[Env, Begin]]:
        with self.watched() as begin, closing(make()) as env:
            yield env, begin
            begin("close")

    @contextmanager
    def watched(self) -> Iterator[Begin]:
        """Names a slow call, even if nothing can interrupt it, and in the end refuses the game.

        The global generators are left as they were.
        """
        call, waited, allowed = "its constructor", 0.0, _TIMES_FOR_MAKING * self._seconds
        usual_notice, done = min(_NOTICE_SECONDS, self._seconds / 2), threading.Event()
        notice, tick = 3 * usual_notice, usual_notice / 10
        thread = threading.get_ident()
        is_main = thread == threading.main_thread().ident

        def begin(what: str) -> None:
            nonlocal call, waited, notice, allowed
            call, waited, notice, allowed = what, 0.0, usual_notice, self._seconds

        def keep_time() -> None:
            nonlocal waited
            while not done.wait(tick):  # counted, so that a pause by Ctrl-Z is not
                waited += tick
                if waited - tick < notice <= waited:
                    log.warning("trying %s out: still waiting for %s", self._game, call)
                if waited > allowed and is_main:
                    signal.pthread_kill(thread, signal.SIGVTALRM)  # a reset's deadline has SIGALRM

        handler = signal.signal(signal.SIGVTALRM, interrupt) if is_main else None
        (timer := threading.Thread(target=keep_time, daemon=True)).start()
        try:
            with global_randomness_kept():
                yield begin
        except Overdue:
            raise UsageError(
                f"{self._game} hung when tried out: {call} did not return in {allowed:g} s "
                "(--stall_timeout)"
            ) from None
        finally:
            done.set()
            timer.join()
            if is_main:
                signal.signal(signal.SIGVTALRM, handler)
