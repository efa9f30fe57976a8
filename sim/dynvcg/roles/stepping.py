"""Step a seller for a given time. It runs in her process, which saves a message for each step."""

import time

from dynvcg.roles.clocks import Clock
from dynvcg.roles.records import StepResult
from dynvcg.roles.seller import Seller
from dynvcg.threads import one_blas_thread

_STEP_FRAMES = 8  # a step has at most this many full frames, unless they are very short


class Stepper:
    """A long episode is cut into steps of about `step_seconds`."""

    def __init__(self, seller: Seller, clock: Clock, step_seconds: float = 0.25) -> None:
        self.seller, self._clock, self._seconds = seller, clock, step_seconds
        self._length = clock.unit  # rounds in the next step
        self._longest = _STEP_FRAMES * max(clock.window, 1 << 16)

    def advance(self, until: int, seconds: float, one_episode: bool) -> StepResult:
        """Play to round `until`, but for no more than about `seconds`, or `one_episode`.

        In simulated time no frame is left on its way, so every role can be saved afterwards.
        """
        seller, pause, records = self.seller, time.monotonic() + seconds, []
        planned = seller.harness.seconds
        with one_blas_thread():
            while seller.round < until:
                start, began = seller.round, time.monotonic() - seller.harness.seconds
                if record := seller.step(self._clock, min(until, start + self._length)):
                    records.append(record)
                now = time.monotonic()
                self._adapt(seller.round - start, now - seller.harness.seconds - began)
                if now >= pause or (one_episode and record and record.ends_episode):
                    break
        return StepResult(
            seller.round,
            records,
            seller.player.take_delivery_counts(),
            self._clock.take_arrivals(),
            seller.harness.seconds - planned,
            seller.player.learned() if seller.round == seller.setup.horizon else None,
        )

    def _adapt(self, rounds: int, seconds: float) -> None:
        """Slow strategies get short steps, so that progress and checkpoints go on."""
        if rounds == self._length or seconds > self._seconds:
            affordable = int(rounds * self._seconds / max(seconds, 1e-9))
            length, unit = min(affordable, 8 * self._length, self._longest), self._clock.unit
            self._length = max(length // unit, 1) * unit
