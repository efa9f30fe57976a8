"""A limit on the time that a user's strategy may take over a whole match."""

import faulthandler
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from dynvcg.errors import StrategyError
from dynvcg.plugins.watchdog import Hang
from dynvcg.protocol.messages import Message
from dynvcg.roles.bidder import Bidder

_GRACE = 5.0  # seconds for an interrupt to take effect
_LOADING = 60.0  # seconds: a process's first bidder may have kernels to compile


class OverrunError(StrategyError):
    """A strategy hung in one call, or used up its time for the match."""


class TimedBidder:
    """A bidder with a chess clock. In an `expendable` process, code that no interrupt can reach
    is stopped by ending the process."""

    post: Callable[..., None]  # the backend provides it
    _left: float  # seconds

    def __init__(self, make: Callable[[], Bidder], name: str, limit: float, expendable: bool):
        self._name, self._limit, self._expendable = name, limit, expendable
        with self._clock(limit + _LOADING):
            self._bidder = make()
        self._left = min(self._left, limit)
        self._bidder.post = lambda seat, note: self.post(seat, note)
        self.receive = self._bidder.receive

    def handle(self, message: Any) -> Message:
        with self._clock(self._left):
            return self._bidder.handle(message)

    @contextmanager
    def _clock(self, seconds: float) -> Iterator[None]:
        began = time.monotonic()
        if self._expendable:
            faulthandler.dump_traceback_later(seconds + _GRACE, exit=True, file=2)
        try:
            with _interrupt_after(seconds):
                yield
        except Hang:
            self._left = 0
        except StrategyError as error:
            if not isinstance(error.__context__, Hang):
                raise
            if time.monotonic() - began < seconds:
                raise OverrunError(str(error), self._name) from None
            self._left = 0
        else:
            self._left = seconds - (time.monotonic() - began)
        finally:
            if self._expendable:
                faulthandler.cancel_dump_traceback_later()
        if self._left <= 0:
            cause = f"used more than {self._limit:g} s in one match (the study's `time_limit`)"
            raise OverrunError(cause, self._name)


@contextmanager
def _interrupt_after(seconds: float) -> Iterator[None]:
    """The watchdog holds the process's only wall-clock timer, so a thread sends this signal."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    armed = True

    def interrupt(*_: object) -> None:
        if armed:
            raise Hang

    timer = threading.Timer(seconds, signal.pthread_kill, (threading.get_ident(), signal.SIGVTALRM))
    handler = signal.signal(signal.SIGVTALRM, interrupt)
    timer.start()
    try:
        yield
    finally:
        armed = False
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGVTALRM, handler)
