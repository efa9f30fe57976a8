"""The seller's count of visits and payments, and the messages that tell bidders theirs."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dynvcg.jit import compiled
from dynvcg.mechanisms.base import Terms
from dynvcg.model.market import Floats, Ints
from dynvcg.protocol.messages import Path, PathCounts, Receipt, RoundCounts, Rounds
from dynvcg.roles.menus import Menu
from dynvcg.roles.records import EpisodeRecord, Frame
from dynvcg.roles.seller import Part


class Ledger:
    """The visits and payments of one part of an episode. An absent bidder is told of no rounds."""

    def __init__(
        self, part: Part, terms: Terms, menu: Menu, absent: list[int], receipts: bool
    ) -> None:
        self.episode, self.terms, self._menu, self._part = part.episode, terms, menu, part
        self._absent, self._receipts = absent, receipts
        menu.offer(terms)
        self._visits = np.zeros((2, terms.policy.size), np.int64)  # by phase and pair

    def mixing_rounds(self, start: int, count: int) -> int:
        """How many of these rounds are free of charge."""
        return min(max(self.episode.priced_from - start, 0), count)

    def charge(self, path: Path) -> tuple[list[Frame], list[Rounds]]:
        """Count the rounds, and write each bidder's message. The last one has her receipt."""
        episode, free = self.episode, self.mixing_rounds(path.start, len(path.pairs))
        frame = Frame(episode, path.start, path.pairs, _visit(path.pairs, free, self._visits))
        frames, told = self._menu.frames(frame)
        for seat in self._absent:
            told[seat] = told[seat][:0]
            frames[seat] = Frame(episode, path.start, told[seat], 0 * frames[seat].visits)
        return frames, [
            Rounds(episode.number, path.start, pairs, price, episode.priced_from, receipt)
            for pairs, price, receipt in self._bills(
                told, path.start + len(path.pairs) == self._part.stop
            )
        ]

    def charge_counts(self, path: PathCounts, start: int, stop: int) -> list[RoundCounts]:
        """The same for a frame of counts."""
        visits = np.array([path.mixing, path.transitions.sum(axis=1) - path.mixing])
        self._visits += visits
        told = self._views(visits.reshape(2, *self.terms.policy.shape))
        last = stop == self._part.stop
        return [RoundCounts(self.episode.number, start, *bill) for bill in self._bills(told, last)]

    def record(self) -> EpisodeRecord:
        (mixing, priced), payments = self._rounds(), self._payments()
        number, terms = self.episode.number, self.terms
        prices = terms.prices if terms.prices.ndim == 1 else payments / max(priced, 1)
        visits = self._menu.tally(self._all_visits())
        times = number, self._part.start, self._part.ends_episode
        return EpisodeRecord(*times, mixing + priced, mixing, visits, prices, payments, terms.notes)

    def _bills(
        self, told: Sequence[Ints], last: bool
    ) -> Iterator[tuple[Ints, float | Floats, Receipt | None]]:
        prices = self.terms.prices
        receipts: Iterable[Receipt | None] = [None] * len(prices)
        if last and self._receipts:
            own = zip(self._views(self._all_visits()), self._payments().tolist(), strict=True)
            receipts = (Receipt(visits, paid, self._part.ends_episode) for visits, paid in own)
        return zip(told, prices.tolist() if prices.ndim == 1 else prices, receipts, strict=True)

    def _views(self, visits: Ints) -> list[Ints]:
        views = self._menu.views(visits)
        for seat in self._absent:
            views[seat] = 0 * views[seat]
        return views

    def _all_visits(self) -> Ints:
        visits: Ints = self._visits[0] + self._visits[1]
        return visits.reshape(self.terms.policy.shape)

    def _payments(self) -> Floats:
        if (prices := self.terms.prices).ndim == 1:
            return prices * self._rounds()[1]
        payments: Floats = np.einsum("isa,sa->i", prices, self._visits[1].reshape(prices.shape[1:]))
        return payments

    def _rounds(self) -> tuple[int, int]:
        """The part's rounds in each phase."""
        _, start, stop, *_ = self._part
        mixing = self.mixing_rounds(start, stop - start)
        return mixing, stop - start - mixing


@compiled
def _visit(pairs: Ints, free: int, by_phase: Ints) -> Ints:
    """Count each pair, and add the counts to `by_phase`. The first `free` rounds are mixing."""
    visits = np.zeros(by_phase.shape[1], np.int64)
    for pair in pairs:
        visits[pair] += 1
    for pair in range(len(visits)):
        by_phase[1, pair] += visits[pair]
    for pair in pairs[:free]:
        by_phase[0, pair] += 1
        by_phase[1, pair] -= 1
    return visits
