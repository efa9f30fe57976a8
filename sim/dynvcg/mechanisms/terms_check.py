"""Check the terms that a mechanism returns."""

from numbers import Real

import numpy as np

from dynvcg.errors import InputError
from dynvcg.jit import compiled
from dynvcg.mechanisms.base import SellerView, Terms
from dynvcg.model.items import ItemAuction, Items
from dynvcg.model.market import Floats, Ints

_NUMBERS = (float, int, Real, np.bool_)  # the first two are quicker to test than Real


class TermsCheck:
    def __init__(self, view: SellerView) -> None:
        self._bidders, self._shape = len(view.auction.bidders), view.auction.shape
        self._items = view.auction.items if isinstance(view.auction, ItemAuction) else None
        self._impossible = np.flatnonzero(view.seller_rewards == -np.inf)

    def allow_possible(self, view: SellerView) -> None:
        """Allow what has become possible. What has become impossible, the seller replaces."""
        self._impossible = self._impossible[view.seller_rewards.flat[self._impossible] == -np.inf]

    def __call__(self, terms: Terms) -> Terms:
        """A copy, which the mechanism can't change later."""
        if not isinstance(terms, Terms):
            raise InputError(f"expected Terms(policy, prices), not {terms!r:.60}")
        policy, prices = np.array(terms.policy, np.float64), np.array(terms.prices, np.float64)
        price_shapes: list[tuple[int, ...]] = [(self._bidders,)]
        if self._items is None:
            menu, shape = None, self._shape
            price_shapes.append((self._bidders, *shape))
        else:
            menu = self._menu(np.array(terms.menu), self._items)
            shape = menu.shape[:2]
        if policy.shape != shape or not _are_distributions(policy):
            raise InputError(f"a policy must have shape {shape}, and rows that are distributions")
        if len(self._impossible) and policy.ravel()[self._impossible].max() > 0:
            raise InputError("a policy must give probability 0 where view.seller_rewards is -inf")
        if prices.shape not in price_shapes or not _are_finite(prices):
            shapes = " or ".join(map(str, price_shapes))
            raise InputError(f"prices must be finite, and have shape {shapes}")
        notes = {}
        for name, value in terms.notes.items():
            if not isinstance(value, _NUMBERS):
                raise InputError(f"the note {name!r} must be a number, not {value!r:.60}")
            notes[name] = float(value)
        prices.setflags(write=False)
        return Terms(policy, prices, notes, menu)

    def _menu(self, menu: Ints, items: Items) -> Ints:
        states, bidders = self._shape[0], self._bidders
        if menu.dtype.kind not in "iu" or menu.ndim != 3 or menu.shape[::2] != (states, bidders):
            raise InputError(
                f"in an unlisted market, terms need a menu of whole numbers with shape "
                f"({states}, entries, {bidders})"
            )
        if not menu.size or menu.min() < 0 or (menu >= items.counts).any():
            raise InputError("a menu must give each bidder a bundle from her own list")
        if (items.sold(menu) > items.supply).any():
            raise InputError("an allocation in the menu sells more units than there are")
        return menu.astype(np.int32)


@compiled
def _are_distributions(rows: Floats) -> bool:
    """It also raises to 0 the entries that rounding has taken below it."""
    for row in rows:
        total = 0.0
        for j, chance in enumerate(row):
            total += chance if chance >= -1e-9 else np.inf
            row[j] = max(chance, 0.0)
        if abs(total - 1) >= 1e-6:
            return False
    return True


@compiled
def _are_finite(numbers: Floats) -> bool:
    finite = True
    for number in numbers.flat:
        finite &= np.isfinite(number)
    return finite
