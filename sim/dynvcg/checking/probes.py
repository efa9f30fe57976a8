"""Ask copies of a bidder about invented rounds, in episodes that span a run of any length."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dynvcg.engine.run import LOCAL
from dynvcg.engine.setup import Setup
from dynvcg.engine.wiring import wire
from dynvcg.mechanisms.sealed import SaleTerms
from dynvcg.model.draws import Values, no_pairs
from dynvcg.model.items import ItemModel
from dynvcg.model.market import Bools, Floats, Ints
from dynvcg.model.possible import Possible
from dynvcg.protocol.messages import BLOCK, Open, Receipt, Rounds
from dynvcg.roles.bidder import Bidder
from dynvcg.strategies.base import Outcomes
from dynvcg.time_limits import TimeLimit

_EPISODES = 4.3  # not whole, so that no episode ends where a rule is likely to switch


@dataclass
class Probe:
    """One bidder in one invented episode."""

    bidder: Bidder
    number: int
    rounds: range
    possible: Bools  # [S, A]
    rng: np.random.Generator

    @property
    def price(self) -> float:
        return float(self.bidder.setup.auction.span / (3 + self.number))

    def copy(self) -> Bidder:
        twin = Bidder.restore(self.bidder.setup, self.bidder.save())
        twin.post = lambda seat, note: None
        return twin

    def pairs(self, count: int) -> Ints:
        """Random pairs of state and allocation. She has a stake in about half of them, or more."""
        valued = self.possible & (self.bidder.setup.rewards != 0)
        weights = self.possible / self.possible.sum() + valued / max(valued.sum(), 1)
        pairs = self.rng.choice(weights.size, count, p=weights.ravel() / weights.sum())
        return pairs.astype(no_pairs(weights.size).dtype)

    def ask(self, bidder: Bidder, pairs: Ints, rounds: Ints | None = None) -> tuple[Floats, bool]:
        """Her bids, with NaN where withheld, and whether she delayed any.

        The same `pairs` always come with the same values, and she draws the same random numbers.
        Without `rounds`, all have the number of the episode's first round.
        """
        own, start, harness = bidder.setup, self.rounds.start, bidder.harness
        values = Values(own.rewards, own.noise, own.auction.value_range, self.number)
        rounds = np.full(len(pairs), start) if rounds is None else rounds
        bids, delayed = np.empty(len(pairs)), False
        self.rewind(bidder)
        for at in range(0, len(pairs), BLOCK):
            block = slice(at, at + BLOCK)
            columns = pairs[block], values.draw(at, pairs[block])
            outcomes = Outcomes(start, *columns, own.auction.shape, self.price, 0)
            outcomes.round = rounds[block].copy()
            with harness.guard(start):
                delays = harness.bids(outcomes, bids[block])
            delayed |= delays is not None and bool(delays[~np.isnan(bids[block])].any())
        return bids, delayed

    def rewind(self, bidder: Bidder) -> None:
        """Put her generator at a fixed position."""
        bidder.harness.rng.bit_generator.state = np.random.SFC64(self.number).state

    def begin(self) -> None:
        """Play the first round, before which she hears her allies."""
        self.bidder.handle(self._one_round(self.rounds.start, None))

    def end(self, bidder: Bidder) -> None:
        """Play the last round. The receipt has the episode's visits, spread evenly."""
        chances = self.possible.ravel() / self.possible.sum()
        visits = np.random.default_rng(self.number).multinomial(len(self.rounds), chances)
        receipt = Receipt(visits.reshape(self.possible.shape), self.price * len(self.rounds), True)
        bidder.handle(self._one_round(self.rounds[-1], receipt))

    def _one_round(self, at: int, receipt: Receipt | None) -> Rounds:
        pair = np.array([self.possible.argmax()], no_pairs(self.possible.size).dtype)
        return Rounds(self.number, at, pair, self.price, self.rounds.start, receipt)


def probes(setup: Setup, sale_terms: SaleTerms | None) -> Iterator[Probe]:
    """A probe for each episode and seat. Ask only copies, as the bidder herself plays on."""
    makers = wire(setup, LOCAL, TimeLimit()).bidders.values()
    bidders = [make(sale_terms=sale_terms) for make in makers]
    for bidder in bidders:
        bidder.post = lambda seat, note: bidders[seat].receive(note)
        bidder.handle(Open())
    rng, length = np.random.default_rng(0), int(setup.rounds / _EPISODES) + 1
    for number, start in enumerate(range(0, setup.rounds, length), 1):
        rounds = range(start, min(start + length, setup.rounds))
        for bidder in bidders:
            probe = Probe(bidder, number, rounds, _possible(setup, bidder), rng)
            probe.begin()
            yield probe
            probe.end(bidder)


def _possible(setup: Setup, bidder: Bidder) -> Bools:
    if isinstance(setup.model, ItemModel):
        return np.ones(bidder.setup.rewards.shape, bool)
    return Possible(setup.model.seller_rewards).mask
