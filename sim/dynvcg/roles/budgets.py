"""What each bidder has left to spend. The seller keeps this account."""

import numpy as np

from dynvcg.mechanisms.base import Terms
from dynvcg.mechanisms.calendar import NEVER
from dynvcg.model.market import Bools, Floats, Ints


class Budgets:
    """`budgets` [n] is infinite for a bidder who has none."""

    def __init__(self, budgets: Floats) -> None:
        self._budgets, self.left = budgets, np.array(budgets, np.float64)
        self.paid = np.zeros(len(budgets))
        self.limited = np.flatnonzero(np.isfinite(budgets))  # their seats
        self.out_from: Ints = np.full(len(budgets), NEVER)  # the first round that she can't pay for

    def affordable_rounds(self, terms: Terms) -> Ints:
        """For each limited bidder: the priced rounds that she can surely pay for."""
        prices, left = terms.prices[self.limited], self.left[self.limited]
        if prices.ndim > 1:
            prices = prices[:, terms.policy > 0].max(axis=1)
            left = left * (1 - 1e-12)  # a sum of many prices may round up
        with np.errstate(over="ignore"):
            exact = np.divide(left, prices, out=np.full(len(left), np.inf), where=prices > 0)
        rounds: Ints = np.minimum(exact, NEVER).astype(np.int64)
        return rounds - (prices * rounds > left)  # the division may have rounded up

    def solvent(self) -> Bools:
        return np.asarray(self.out_from == NEVER)

    def charge(self, payments: Floats) -> None:
        """Payments are added up apart, because a very large budget would round them away."""
        self.paid = self.paid + payments
        if len(self.limited):
            self.left[:] = np.where(self.solvent(), np.maximum(self._budgets - self.paid, 0), 0)

    def payable(self, payments: Floats) -> Floats:
        """These payments, less any rounding error that would take them over a budget."""
        return np.minimum(payments, np.maximum(self._budgets - self.paid, 0))

    def spent(self) -> Floats:
        """[n]; NaN for a bidder without a budget."""
        return np.where(np.isfinite(self._budgets), np.minimum(self.paid, self._budgets), np.nan)
