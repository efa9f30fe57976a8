"""What a bidder's network does to her bids."""

from dataclasses import dataclass

import numpy as np

from dynvcg.jit import compiled
from dynvcg.limits import MAX_DELAY
from dynvcg.model.draws import fill_uniform
from dynvcg.model.market import Floats, Ints
from dynvcg.protocol.network import Network


@dataclass(frozen=True)
class Uplink:
    """A network with its own streams for loss, jitter and tail."""

    network: Network
    keys: tuple[int, ...]

    @property
    def draws_delays(self) -> bool:
        return bool(self.network.jitter or self.network.tail)

    def lose(self, start: int, amounts: Floats) -> None:
        """Set the bids that never arrive to NaN."""
        if self.network.loss:
            draws = np.empty(len(amounts))
            fill_uniform(self.keys[0], start, draws)
            _lose(draws, self.network.loss, amounts)
        for begin, end in self.network.outages:
            amounts[max(begin - start, 0) : max(end - start, 0)] = np.nan

    def delay(self, start: int, delays: Ints) -> None:
        """Add the drawn part of each bid's delay."""
        draws = np.empty(len(delays))
        if self.network.jitter:
            fill_uniform(self.keys[1], start, draws)
            _add_whole(draws, self.network.jitter + 1.0, delays)
        if self.network.tail:
            fill_uniform(self.keys[2], start, draws)
            np.log(np.subtract(1, draws, out=draws), out=draws)
            _add_whole(draws, -1 / np.log1p(1 / self.network.tail), delays)


@compiled
def _lose(draws: Floats, chance: float, amounts: Floats) -> None:
    for j in range(len(amounts)):
        amounts[j] = np.nan if draws[j] < chance else amounts[j]


@compiled
def _add_whole(draws: Floats, scale: float, delays: Ints) -> None:
    for j in range(len(delays)):
        delays[j] += np.uint32(min(draws[j] * scale, MAX_DELAY))
