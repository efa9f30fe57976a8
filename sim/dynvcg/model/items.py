"""An *unlisted* market: it sells I items, and has too many allocations to number.

An allocation is then a row [n] with each bidder's bundle, as an index into her own list, in which 0
is nothing. Tables by bundle are as wide as the longest list, B, and hold 0 beyond a list's end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from dynvcg.model.allocations import Bundle, bundle_name
from dynvcg.model.market import Auction, Bools, Floats, Ints, Model
from dynvcg.model.moves import Moves


@dataclass(frozen=True, eq=False)
class Items:
    """What is for sale, which bundles each bidder would take, and the form of the moves."""

    names: tuple[str, ...]
    supply: Ints  # [I]
    bundles: Ints  # [C, I]: the units in each bundle that anyone wants; row 0 is empty
    wanted: Ints  # [n, B]: each bidder's list, as rows of `bundles`
    moves: Moves

    @classmethod
    def of(
        cls, names: Sequence[str], supply: Bundle, lists: Sequence[Sequence[Bundle]], moves: Moves
    ) -> "Items":
        """`lists` has each bidder's bundles, without the empty one."""
        rows = {(0,) * len(supply): 0}
        wanted = np.zeros((len(lists), 1 + max(map(len, lists))), np.int32)
        for seat, own in enumerate(lists):
            if seat and own is lists[seat - 1]:
                wanted[seat] = wanted[seat - 1]
            else:
                wanted[seat, 1 : 1 + len(own)] = [rows.setdefault(b, len(rows)) for b in own]
        return cls(tuple(names), np.array(supply), np.array(list(rows)), wanted, moves)

    @cached_property
    def sizes(self) -> Ints:
        """[n, B]: the number of units in each bundle."""
        return np.asarray(self.bundles.sum(axis=1)[self.wanted])

    @cached_property
    def counts(self) -> Ints:
        """[n]: the length of each bidder's list, with the empty bundle."""
        return np.asarray(1 + np.count_nonzero(self.wanted, axis=1))

    @cached_property
    def listed(self) -> Bools:
        """[n, B]: False beyond the end of a bidder's list."""
        return np.arange(self.wanted.shape[1]) < self.counts[:, None]

    @cached_property
    def bundle_names(self) -> tuple[str, ...]:
        """[C]"""
        return tuple(bundle_name(self.names, b) or "nothing" for b in self.bundles.tolist())

    def units(self, allocations: Ints) -> Ints:
        """[..., n, I]: each bidder's units of each item, in allocations [..., n]."""
        return np.asarray(self.bundles[self.wanted[np.arange(len(self.wanted)), allocations]])

    def sold(self, allocations: Ints) -> Ints:
        """[..., I]: the units of each item that allocations [..., n] sell."""
        rows = allocations.reshape(-1, len(self.wanted))
        row, seat = np.nonzero(rows)
        sold = np.zeros((len(rows), len(self.names)), np.int64)
        np.add.at(sold, row, self.bundles[self.wanted[seat, rows[row, seat]]])
        return sold.reshape(*allocations.shape[:-1], -1)

    def move(self, allocations: Ints) -> Floats:
        """[..., R]: the rules' weights, for allocations [..., n]."""
        return self.moves.weights(self.sizes[np.arange(len(self.wanted)), allocations])

    def worth(self, per_unit: Floats) -> Floats:
        """[..., n, B]: each bundle's value, given a value for a unit of each item [..., I]."""
        return np.asarray((per_unit @ self.bundles.T)[..., self.wanted])

    def by_bundle(self, menu: Ints, table: Floats | Ints) -> Floats:
        """[n, S, B]: sums of a table [S, J] over the entries of a menu [S, J, n], by bundle."""
        (bidders, width), states = self.wanted.shape, len(menu)
        rows = np.arange(bidders) * states + np.arange(states)[:, None, None]
        weights = np.broadcast_to(table[..., None], menu.shape).ravel()
        sums = np.bincount((rows * width + menu).ravel(), weights, bidders * states * width)
        return np.asarray(sums, np.float64).reshape(bidders, states, width)


@dataclass(frozen=True, eq=False)
class ItemAuction(Auction):
    """The public facts of an unlisted market. It has no `actions` and no `receives`."""

    items: Items = field(kw_only=True)

    @property
    def shape(self) -> tuple[int, int]:
        """(S, B)"""
        return len(self.states), self.items.wanted.shape[1]

    def seen_by(self, seat: int) -> Auction:
        names, own = self.items.bundle_names, self.items.wanted[seat, : self.items.counts[seat]]
        actions = tuple(names[row] for row in own.tolist())
        return OwnBundles(self.states, actions, self.bidders, self.value_range, seat=seat)


@dataclass(frozen=True, eq=False)
class OwnBundles(Auction):
    """An unlisted auction as one bidder sees it: the actions are her bundles.

    They say nothing of what others receive, so the other rows of `receives` are 0.
    """

    seat: int = field(kw_only=True)

    def __post_init__(self) -> None:
        bidders = len(self.bidders)
        table = _one_numbered_row(bidders, len(self.actions))[bidders - 1 - self.seat :][:bidders]
        object.__setattr__(self, "receives", table)

    def __reduce__(self) -> tuple[Any, tuple[()]]:
        """Leave out `receives`, which is as large as the crowd."""
        facts = self.states, self.actions, self.bidders, self.value_range
        return partial(OwnBundles, *facts, seat=self.seat), ()


@lru_cache(64)
def _one_numbered_row(bidders: int, bundles: int) -> Ints:
    """[2n − 1, B], read-only, with 0 to B − 1 in the middle. All bidders share parts of it."""
    table = np.zeros((2 * bidders - 1, bundles), np.int16)
    table[bidders - 1] = np.arange(bundles)
    return np.ndarray(table.shape, table.dtype, table.tobytes())


@dataclass(frozen=True, eq=False)
class ItemModel(Model):
    """The tables of an unlisted market have other axes than those of a listed one.

    `kernel` is [S, R, S], with a row for each rule of `Moves`. `seller_rewards` is [S, I], with the
    seller's value of each unit that she keeps. `rewards` is [n, S, B], by the bidder's own bundle.
    """

    auction: ItemAuction

    def kept_value(self, menu: Ints) -> Floats:
        """[S, J]: the seller's value of the units that allocations [S, J, n] leave to her."""
        items = self.auction.items
        return np.asarray(
            np.einsum("sji,si->sj", items.supply - items.sold(menu), self.seller_rewards)
        )

    def earnings(self, visits: Ints | Floats) -> Floats:
        """`visits` is [n, S, B] here: the rounds in which each bidder had each bundle."""
        items = self.auction.items
        given_up = np.einsum("sib,isb->", items.worth(self.seller_rewards), visits)
        kept = visits[0].sum(axis=1) @ self.seller_rewards @ items.supply - given_up
        return np.append(kept, np.einsum("isb,isb->i", self.rewards, visits))


@dataclass(frozen=True, eq=False)
class ListedItems(Model):
    """A listed market that was described by its items."""

    items: Items
    units: Ints  # [n, A]: how many each bidder gets


def model_of(auction: Auction, kernel: Floats, seller_rewards: Floats, rewards: Floats) -> Model:
    """A model of the kind that the auction needs."""
    if isinstance(auction, ItemAuction):
        return ItemModel(auction, kernel, seller_rewards, rewards)
    return Model(auction, kernel, seller_rewards, rewards)
