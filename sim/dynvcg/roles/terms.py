"""The terms in force under the poster's order: who takes part, and what the mechanism is told."""

from dataclasses import replace

import numpy as np

from dynvcg.mechanisms.base import Disclosure, Evidence, SellerView, Terms
from dynvcg.mechanisms.harness import MechanismHarness
from dynvcg.model.market import Bools, Floats
from dynvcg.model.presence import policy_among
from dynvcg.roles.seller import Conditions


class TermsInForce:
    """Whatever a mechanism answers, an absent bidder gets nothing and pays nothing."""

    def __init__(self, harness: MechanismHarness, view: SellerView, first: Conditions) -> None:
        self._harness, self._view = harness, view
        _, self.present, self._own = first
        self.absent: list[int] = np.flatnonzero(~self.present).tolist()
        self._as_planned = not self.absent  # no event has happened yet

    def first(self, disclosure: Disclosure | None) -> None:
        self._terms = self._harness.first_terms(disclosure)

    def update(self, evidence: Evidence) -> None:
        self._terms = self._harness.update(evidence)

    def differ(self, present: Bools, own: Floats) -> bool:
        """Whether the bidders, or the seller's `own` rewards, are not as before."""
        return (present.tobytes(), own.tobytes()) != (self.present.tobytes(), self._own.tobytes())

    def revise(
        self, present: Bools, own: Floats, evidence: Evidence, disclosure: Disclosure | None
    ) -> None:
        self.present, self._own, self._as_planned = present, own, False
        self.absent = np.flatnonzero(~present).tolist()
        view = replace(self._view, seller_rewards=own.copy(), present=present.copy())
        self._terms = self._harness.revise(view, evidence, disclosure, self._terms)

    def __call__(self) -> Terms:
        terms, present = self._terms, self.present
        if self._as_planned:
            return terms
        prices = (terms.prices.T * present).T + 0.0  # never -0.0
        prices.flags.writeable = False
        if terms.menu is not None:
            return replace(terms, prices=prices, menu=terms.menu * present)
        policy = policy_among(terms.policy, self._view.auction, self._own, present)
        return replace(terms, policy=policy, prices=prices)
