"""The mechanisms that a scenario can name."""

# ruff: noqa: RUF009  (the parts are frozen, so they are safe as defaults)

from dataclasses import dataclass, replace
from typing import Annotated

from annotated_types import Ge

from dynvcg.mechanisms.base import (
    Disclosure,
    Evidence,
    Mechanism,
    Phases,
    Promises,
    SellerView,
    Terms,
)
from dynvcg.mechanisms.bounds import Bounds, Chernoff
from dynvcg.mechanisms.constants import Fraction, Positive
from dynvcg.mechanisms.floors import Floor, PerState
from dynvcg.mechanisms.ihmdp import IhmdpVcg
from dynvcg.mechanisms.learner import Beliefs, Estimate
from dynvcg.mechanisms.offline import solve
from dynvcg.mechanisms.prices import OwnBid, PriceRule, ShrunkPrice
from dynvcg.mechanisms.schedules import Geometric, Schedule
from dynvcg.model.market import Model


@dataclass
class OfflineVcg(Mechanism):
    """Dynamic VCG on the true kernel and the reported tables. Its terms never change."""

    name = "offline-vcg"
    offline = True
    epsilon: Fraction = 0.05  # has no effect, because the solution is exact
    episode_scale: Positive = 1.0  # episodes serve only to record the run

    def promises(self) -> Promises:
        return Promises(epsilon=0.0, tends_to_vcg=True)

    def prepare(self, view: SellerView) -> None:
        self.view = view

    def phases(self, episode: int, start: int) -> Phases:
        return Geometric(growth=0.25).after(start, self.episode_scale)

    def first_terms(self, disclosure: Disclosure | None) -> Terms:
        assert disclosure is not None
        view = self.view
        best = solve(
            Model(view.auction, disclosure.kernel, view.seller_rewards, disclosure.reports)
        )
        notes = dict.fromkeys(("kernel_width", "reward_width", "delta", "restarts", "fallbacks"), 0)
        self.terms = Terms(best.policy, best.prices, notes)
        return self.terms

    def update(self, evidence: Evidence) -> Terms:
        return self.terms


@dataclass
class PayAsBid(IhmdpVcg):
    """IHMDP-VCG, but each bidder pays her own mean bids. It is not truthful."""

    name = "pay-as-bid"
    price: PriceRule = OwnBid()

    def promises(self) -> Promises:
        return replace(super().promises(), faster=None)


@dataclass
class FastVcg(IhmdpVcg):
    """IHMDP-VCG with the schedule, bounds, floor and price rule that learn fastest."""

    name = "fast-vcg"
    schedule: Schedule = Geometric()
    bounds: Bounds = Chernoff()
    floor: Floor = PerState()
    price: PriceRule = ShrunkPrice()
    optimism: Fraction = 0.3

    def promises(self) -> Promises:
        return replace(super().promises(), faster=None)


@dataclass
class MyopicVcg(FastVcg):
    """fast-vcg, but it plans as if the market were reset every `horizon` rounds on average.

    The state after a reset is drawn from the frequencies seen so far. With a horizon of 1, the
    mechanism ignores how allocations affect the future.
    """

    name = "myopic-vcg"
    horizon: Annotated[float, Ge(1)] = 1.0

    def promises(self) -> Promises:
        return replace(super().promises(), epsilon=None, tends_to_vcg=False)

    def believe(self, evidence: Evidence) -> Beliefs:
        beliefs = super().believe(evidence)
        state_visits = beliefs.visits.sum(axis=1) + 1.0
        reset = state_visits / state_visits.sum()
        kernel = Estimate(*(reset + (1 - 1 / self.horizon) * (p - reset) for p in beliefs.kernel))
        return replace(beliefs, kernel=kernel)
