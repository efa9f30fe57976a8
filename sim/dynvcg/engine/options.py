"""How a run is carried out. In simulated time, none of this changes its results."""

from dataclasses import dataclass
from numbers import Integral

from dynvcg.errors import InputError, did_you_mean

BACKENDS = ("ray", "local")
MAX_WINDOW = 1 << 24
MAX_RATE = 1e6


@dataclass(frozen=True)
class Options:
    backend: str = "ray"
    window: int | None = None  # rounds a frame; None lets the backend choose
    address: str | None = None  # of a Ray cluster
    bidders_per_actor: int | None = None  # None lets the backend choose
    checkpoint_every: float = 10.0  # seconds, at least
    trace: range = range(0)  # the rounds to record
    realtime: float | None = None  # rounds a second, by the wall clock

    def __post_init__(self) -> None:
        if self.backend not in BACKENDS:
            hint = did_you_mean(self.backend, BACKENDS)
            raise InputError(f"unknown backend {self.backend!r}: {hint}")
        if self.window is not None and not _whole(self.window, MAX_WINDOW):
            raise InputError(
                f"window must be a whole number from 1 to {MAX_WINDOW:,} rounds, not {self.window}"
            )
        if self.address and self.backend != "ray":
            raise InputError("an address needs the ray backend")
        if self.bidders_per_actor is not None and not _whole(self.bidders_per_actor):
            raise InputError(f"bidders per actor must be 1 or more, not {self.bidders_per_actor}")
        if not self.checkpoint_every >= 0:
            raise InputError("the time between checkpoints must be 0 seconds or more")
        if not isinstance(self.trace, range) or self.trace.step != 1 or self.trace.start < 0:
            raise InputError("a trace is a range of consecutive rounds, such as range(0, 1000)")
        if self.realtime is not None:
            self._check_realtime(self.realtime)

    def _check_realtime(self, rate: float) -> None:
        if not 0 < rate <= MAX_RATE:
            raise InputError(f"real time takes above 0 and up to {MAX_RATE:,.0f} rounds a second")
        if self.backend != "ray" or self.bidders_per_actor not in (None, 1):
            raise InputError("real time needs the ray backend, with an actor for each bidder")
        if self.trace:
            raise InputError("a real-time run logs its arrivals; trace its replay instead")


def _whole(number: int, most: int = 1 << 62) -> bool:
    return isinstance(number, Integral) and 1 <= number <= most
