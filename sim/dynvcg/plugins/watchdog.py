"""Interrupt code that makes no progress."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dynvcg.errors import InputError

_TICKS = 4


class Hang(BaseException):
    """Raised inside the code that hangs, past its own `except Exception`."""


class StalledError(InputError):
    """One call took longer than the scenario's `timeout`."""


@contextmanager
def watched(seconds: float) -> Iterator[None]:
    """Limit a single call."""
    try:
        with watchdog(seconds, lambda: None):
            yield
    except Hang as hang:
        raise StalledError(str(hang)) from None


@contextmanager
def watchdog(seconds: float, progress: Callable[[], object]) -> Iterator[None]:
    """Raise Hang once `progress()` has stayed the same for this long.

    It needs a timer signal, which only a main thread receives; actors and workers run in one.
    """
    if math.isinf(seconds) or threading.current_thread() is not threading.main_thread():
        yield
        return
    last, idle = progress(), 0

    def tick(*_: object) -> None:
        nonlocal last, idle
        now = progress()
        last, idle = now, idle + 1 if now == last else 0
        if idle >= _TICKS:
            raise Hang(f"no answer for {seconds:g} s (the scenario's `timeout`)")

    handler = signal.signal(signal.SIGALRM, tick)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds / _TICKS, seconds / _TICKS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
