"""Interrupt a user's code that takes too long, in one call or over a whole match."""

import faulthandler
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from dynvcg.errors import InputError

_GRACE = 5.0  # seconds for an interrupt to take effect


class OutOfTime(BaseException):
    """Raised inside the slow code. Its own `except Exception` does not catch this."""


class SlowCallError(InputError):
    """A call to a mechanism took longer than the scenario's `timeout`."""


@dataclass
class TimeLimit:
    """Seconds allowed. Interrupts need a main thread, in which actors and workers do run."""

    per_call: float = math.inf
    total: float = math.inf
    end_process: bool = False  # if the code ignores the interrupt for `total`, as C code can
    used: float = 0.0

    @contextmanager
    def enforced(self, progress: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Raise OutOfTime inside the block. A change in `progress()` counts as a new call."""
        began, left = time.monotonic(), self.total - self.used
        with ExitStack() as stack:
            if self.end_process:
                faulthandler.dump_traceback_later(max(left, 0) + _GRACE, exit=True, file=2)
                stack.callback(faulthandler.cancel_dump_traceback_later)
            limited = min(self.per_call, left) < math.inf
            if limited and threading.current_thread() is threading.main_thread():
                stack.enter_context(self._interrupts(began + left, progress))
            yield
        self.used += time.monotonic() - began
        if self.used > self.total:
            raise self._total_passed()

    @contextmanager
    def _interrupts(self, deadline: float, progress: Callable[[], object]) -> Iterator[None]:
        step = min(self.per_call / 4, 60.0)
        last, idle_steps = progress(), 0

        def next_look() -> tuple[float, float]:
            left = deadline - time.monotonic()
            return signal.setitimer(signal.ITIMER_REAL, min(step, max(left, 1e-3)), step)

        def look(*_: object) -> None:
            nonlocal last, idle_steps
            if time.monotonic() >= deadline:
                raise self._total_passed()
            now = progress()
            last, idle_steps = now, idle_steps + 1 if now == last else 0
            if idle_steps * step >= self.per_call:
                raise OutOfTime(f"no answer for {self.per_call:g} s (the scenario's `timeout`)")
            next_look()

        handler = signal.signal(signal.SIGALRM, look)
        timer = next_look()
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, *timer)
            signal.signal(signal.SIGALRM, handler)

    def _total_passed(self) -> OutOfTime:
        return OutOfTime(f"used more than {self.total:g} s in one match (the study's `time_limit`)")


@contextmanager
def limited_call(seconds: float, progress: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Raise SlowCallError if the block takes longer than this."""
    try:
        with TimeLimit(seconds).enforced(progress):
            yield
    except OutOfTime as error:
        raise SlowCallError(str(error)) from None
