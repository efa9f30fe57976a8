"""A bidder's simulated link to the seller."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Network:
    """How a link delays and loses bids. The default is perfect."""

    delay: int = 0  # rounds that every bid takes
    jitter: int = 0  # plus 0 to this many, uniformly
    tail: float = 0.0  # plus a geometric number with this mean
    loss: float = 0.0  # the chance that a bid never arrives
    outages: tuple[tuple[int, int], ...] = ()  # [start, stop) of rounds whose bids are lost

    @property
    def has_delays(self) -> bool:
        return bool(self.delay or self.jitter or self.tail)

    @property
    def is_perfect(self) -> bool:
        return not (self.has_delays or self.loss or self.outages)

    def loss_at(self, round: int) -> float:
        """The chance that this round's bid never arrives."""
        return 1.0 if any(start <= round < stop for start, stop in self.outages) else self.loss
