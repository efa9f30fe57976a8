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
from dynvcg.mechanisms.posterior.mechanism import PosteriorVcg
from dynvcg.mechanisms.prices import OwnBid, PriceRule, ShrunkPrice
from dynvcg.mechanisms.schedules import Geometric, Schedule
from dynvcg.model.items import model_of
from dynvcg.model.market import Floats

Horizon = Annotated[float, Ge(1)]


@dataclass
class OfflineVcg(Mechanism):
    """Dynamic VCG on the true kernel and the reported tables. It is told of no hidden change."""

    name = "offline-vcg"
    offline = True
    needs_listed_market = False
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
        auction, own = self.view.among_present()
        best = solve(model_of(auction, disclosure.kernel, own, disclosure.reports))
        notes = dict.fromkeys(("kernel_width", "reward_width", "delta", "restarts", "fallbacks"), 0)
        self.terms = Terms(best.policy, best.prices, notes, best.menu)
        return self.terms

    def update(self, evidence: Evidence) -> Terms:
        return self.terms

    def revise(self, view: SellerView, evidence: Evidence, disclosure: Disclosure | None) -> Terms:
        self.view = view
        return self.first_terms(disclosure)


@dataclass
class PayAsBid(IhmdpVcg):
    """IHMDP-VCG, but each bidder pays her own mean bids. It is not truthful."""

    name = "pay-as-bid"
    price: PriceRule = OwnBid()

    def promises(self) -> Promises:
        return replace(super().promises(), faster=None)


@dataclass
class FastVcg(IhmdpVcg):
    """IHMDP-VCG with its fastest parts. It is what `fast-vcg` means if a part is named."""

    name = "optimistic-vcg"
    schedule: Schedule = Geometric()
    bounds: Bounds = Chernoff()
    floor: Floor = PerState()
    price: PriceRule = ShrunkPrice()
    optimism: Fraction = 0.3

    def promises(self) -> Promises:
        return replace(super().promises(), faster=None)


@dataclass
class MyopicVcg(FastVcg):
    """optimistic-vcg, planning as `myopic-vcg` does."""

    name = "myopic-optimistic-vcg"
    horizon: Horizon = 1.0

    def promises(self) -> Promises:
        return replace(super().promises(), epsilon=None, tends_to_vcg=False)

    def believe(self, evidence: Evidence) -> Beliefs:
        beliefs = super().believe(evidence)
        met = beliefs.visits.sum(axis=1, dtype="float64")
        kernels = (_with_resets(p, met, self.horizon) for p in beliefs.kernel)
        return replace(beliefs, kernel=Estimate(*kernels))


@dataclass
class FastPosteriorVcg(PosteriorVcg):
    """Posterior sampling. It gets close to offline VCG in about 10,000 rounds."""

    name = "fast-vcg"
    alternative = FastVcg


@dataclass
class MyopicPosteriorVcg(PosteriorVcg):
    """fast-vcg, but it plans as if the market were reset every `horizon` rounds on average.

    With a horizon of 1, it ignores how allocations affect the future.
    """

    name = "myopic-vcg"
    alternative = MyopicVcg
    horizon: Horizon = 1.0

    def promises(self) -> Promises:
        return Promises()

    def outlook(self, kernel: Floats, met: Floats) -> tuple[Floats, float]:
        return _with_resets(kernel, met, self.horizon), 1 - 1 / self.horizon


def _with_resets(kernel: Floats, met: Floats, horizon: float) -> Floats:
    """With probability 1 / horizon, the next state is drawn as often as each has been `met`."""
    reset: Floats = (met + 1) / (met + 1).sum()
    return reset + (1 - 1 / horizon) * (kernel - reset)
