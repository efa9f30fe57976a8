"""What the market's pairs mean to each bidder, and to the seller's count of transitions.

The market draws from a *menu* of J allocations in each state, and numbers its pairs `state * J +
entry`. A listed market's menu is its whole list. In an unlisted one, each episode has its own.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dynvcg.mechanisms.base import Terms, UnlistedCounts
from dynvcg.model.draws import no_pairs
from dynvcg.model.items import ItemAuction
from dynvcg.model.market import Auction, Floats, Ints
from dynvcg.protocol.messages import Path, PathCounts
from dynvcg.roles.records import Frame
from dynvcg.roles.transitions import Transitions


class Menu(Protocol):
    moves: Floats | None  # [S, J, R], which the market needs where it has no list

    def offer(self, terms: Terms) -> None:
        """Begin an episode, or a part of one."""

    def frames(self, frame: Frame) -> tuple[list[Frame], list[Ints]]:
        """For each bidder: the frame as the inbox counts it, and the pairs that she is told."""

    def views(self, visits: Ints) -> list[Ints]:
        """Each bidder's view of the visits [..., S, J]."""

    def tally(self, table: NDArray[Any]) -> NDArray[Any]:
        """A table [S, J] in the form that lasts beyond the episode: [S, A], or [n, S, B]."""

    def count(self, path: Path | PathCounts) -> None:
        """Count which state followed each round."""

    def evidence(self) -> tuple[NDArray[Any], UnlistedCounts | None]:
        """`transitions` and `unlisted`, as in `Evidence`."""


def menu_for(auction: Auction) -> Menu:
    return EpisodeMenu(auction) if isinstance(auction, ItemAuction) else WholeList(auction)


class WholeList:
    """Every role uses the same pairs, for the whole run."""

    moves: Floats | None = None

    def __init__(self, auction: Auction) -> None:
        self._bidders, self._transitions = len(auction.bidders), Transitions(*auction.shape)

    def offer(self, terms: Terms) -> None:
        pass

    def frames(self, frame: Frame) -> tuple[list[Frame], list[Ints]]:
        return [frame] * self._bidders, [frame.pairs] * self._bidders

    def views(self, visits: Ints) -> list[Ints]:
        return [visits] * self._bidders

    def tally(self, table: NDArray[Any]) -> NDArray[Any]:
        return table

    def count(self, path: Path | PathCounts) -> None:
        self._transitions.add(path)

    def evidence(self) -> tuple[Ints, None]:
        return self._transitions.counts(), None


class EpisodeMenu:
    """A bidder is told only the state and her own bundle."""

    moves: Floats | None = None

    def __init__(self, auction: ItemAuction) -> None:
        self._items, (states, self._width) = auction.items, auction.shape
        rules = len(self._items.moves.rules)
        self._by_rule = np.zeros((states, rules, states))
        self._products = np.zeros((states, rules, rules))
        self._visits: Ints = np.zeros((), np.int64)
        self.moves, self._transitions = None, Transitions(0, 0)

    def offer(self, terms: Terms) -> None:
        assert terms.menu is not None
        self._add_up()
        self._menu, self.moves = terms.menu, self._items.move(terms.menu)
        self._transitions = Transitions(*terms.policy.shape)
        # By bidder and pair of the market: her pair, in the inbox's numbering and in her own.
        states, entries = terms.policy.shape
        state, kind = np.arange(states).repeat(entries), no_pairs(states * self._width).dtype
        bundle = terms.menu.reshape(states * entries, -1).T
        self._padded = np.ascontiguousarray(state * self._width + bundle, kind)
        self._own = np.ascontiguousarray(state * self._items.counts[:, None] + bundle, kind)

    def frames(self, frame: Frame) -> tuple[list[Frame], list[Ints]]:
        told = counted = _translated(self._own, frame.pairs)
        if self._items.counts.min() < self._width:
            counted = _translated(self._padded, frame.pairs)
        visits = self.tally(frame.visits.reshape(len(self._menu), -1)).reshape(len(told), -1)
        parts = zip(counted, visits, strict=True)
        return [Frame(frame.episode, frame.start, *part) for part in parts], list(told)

    def views(self, visits: Ints) -> list[Ints]:
        tallies = [self.tally(table) for table in visits.reshape(-1, *visits.shape[-2:])]
        tables = np.stack(tallies, axis=1).reshape(-1, *visits.shape[:-1], self._width)
        return [
            t[..., :count] for t, count in zip(tables, self._items.counts.tolist(), strict=True)
        ]

    def tally(self, table: NDArray[Any]) -> NDArray[Any]:
        return self._items.by_bundle(self._menu, table).astype(table.dtype, copy=False)

    def count(self, path: Path | PathCounts) -> None:
        self._transitions.add(path)

    def evidence(self) -> tuple[Floats, UnlistedCounts]:
        self._add_up()
        return self._by_rule.copy(), UnlistedCounts(self._visits.copy(), self._products.copy())

    def _add_up(self) -> None:
        """Move the counts by entry of the menu into those by rule and by bundle."""
        if self.moves is None or not self._transitions.table.any():
            return
        counts, by_rule = self._transitions.counts(), self.moves.swapaxes(1, 2)
        self._by_rule += by_rule @ counts
        self._products += by_rule @ (self.moves * counts.sum(axis=2, keepdims=True))
        self._visits = self._visits + self.tally(counts.sum(axis=2))
        self._transitions.table[:] = 0


def _translated(table: Ints, pairs: Ints) -> Ints:
    columns: Ints = table.take(pairs, axis=1, mode="wrap")  # "wrap" is the fastest mode
    columns.flags.writeable = False
    return columns
