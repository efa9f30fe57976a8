"""Learn dynamic VCG by posterior sampling.

After each episode the seller draws markets from her posterior, and solves each. She plays the
average of their best policies. A price rests on the best policy without the payer, so she sometimes
plays such a policy too. `listed.py` and `unlisted.py` do that for the two kinds of market.
"""

# ruff: noqa: RUF009  (a schedule is frozen, so it is safe as a default)

from dataclasses import dataclass

import numpy as np

from dynvcg.errors import InputError
from dynvcg.mechanisms.base import Disclosure, Evidence, Promises, SellerView, Terms
from dynvcg.mechanisms.constants import NonNegative, Positive
from dynvcg.mechanisms.posterior.listed import ListedSampler
from dynvcg.mechanisms.posterior.prices import Accounts
from dynvcg.mechanisms.posterior.sampling import Sampler
from dynvcg.mechanisms.schedules import Geometric, Schedule, ScheduledMechanism
from dynvcg.model.items import ItemAuction
from dynvcg.model.market import Floats, Ints

NEW_FOR = 0.25  # a bidder is a newcomer until her bids are known for this share of an episode


@dataclass
class PosteriorVcg(ScheduledMechanism):
    needs_listed_market = False
    needs_bid_squares = True
    episode_scale: Positive = 0.4
    schedule: Schedule = Geometric()
    explore: NonNegative = 0.4  # in a state met N times, explore about this / N^(1/3) of the time
    pool: bool = True  # whether to use the public `receives` table

    def promises(self) -> Promises:
        return Promises(tends_to_vcg=True)

    def prepare(self, view: SellerView) -> None:
        super().prepare(view)
        self._auction, self._accounts = view.auction, Accounts(len(view.auction.bidders))
        self._sampler = self._sampler_for(view)
        self._joined = np.where(view.present, -np.inf, np.inf)  # the round; -inf from the start
        self._newcomers, self._counted = np.zeros_like(view.present), 0

    def first_terms(self, disclosure: Disclosure | None) -> Terms:
        """Allocate at random, and charge nothing."""
        policy, menu = self._sampler.first_policy()
        prices = np.zeros(len(self._auction.bidders))
        return Terms(policy, prices, _notes(self._auction.span, 1), menu)

    def update(self, evidence: Evidence) -> Terms:
        self._counted = evidence.rounds
        return self._terms(self._remembered(evidence))

    def revise(self, view: SellerView, evidence: Evidence, disclosure: Disclosure | None) -> Terms:
        self._joined[view.present & (self._joined == np.inf)] = evidence.rounds
        self._sampler.see(view)
        if not evidence.episode:
            return self.first_terms(None)
        evidence = self._remembered(evidence)
        self._accounts.close(_visits(evidence), ~self._newcomers)
        return self._terms(evidence)

    def _remembered(self, evidence: Evidence) -> Evidence:
        evidence = self._fading(evidence)
        self._accounts.fade(self._fading.kept)
        return evidence

    def _terms(self, evidence: Evidence) -> Terms:
        """A newcomer is tried often. She pays once her bids are counted, for all her rounds."""
        length = self.phases(evidence.episode + 1, evidence.rounds).stationary
        known_for = self._counted - self._joined
        self._newcomers = np.isfinite(known_for) & (known_for < NEW_FOR * length)
        decision = self._sampler.decide(evidence, self._newcomers, self._fading.kept)
        (policy, menu), self._accounts.costs, coming, *widths = decision
        prices = self._accounts.prices(_visits(evidence), coming, evidence.paid, length)
        return Terms(policy, np.where(self._newcomers, 0.0, prices), _notes(*widths), menu)

    def outlook(self, kernel: Floats, met: Floats) -> tuple[Floats, float]:
        """See `Outlook`. This seller plans with her estimate as it is."""
        return kernel, 1.0

    def _sampler_for(self, view: SellerView) -> Sampler:
        if not isinstance(view.auction, ItemAuction):
            return ListedSampler(view, self.outlook, self.explore, self.pool)
        if not self.pool:
            raise InputError(
                "`pool = false` needs an estimate for every allocation, and this market has too "
                "many to list. Remove `mechanism.pool`"
            )
        from dynvcg.mechanisms.posterior.unlisted import UnlistedSampler  # slow to import

        return UnlistedSampler(view, view.auction, self.outlook, self.explore)


def _visits(evidence: Evidence) -> Ints:
    return evidence.unlisted.visits if evidence.unlisted else evidence.transitions.sum(axis=2)[None]


def _notes(reward_width: float, kernel_width: float) -> dict[str, float]:
    widths = {"kernel_width": kernel_width, "reward_width": reward_width}
    return widths | {"delta": 0, "restarts": 0, "fallbacks": 0}
