"""One run, fully specified and ready to travel to any process."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from dynvcg.mechanisms.base import BaseMechanism, Promises
from dynvcg.mechanisms.offline import Solution
from dynvcg.mechanisms.sealed import SaleTerms
from dynvcg.mechanisms.stretches import Stretches
from dynvcg.model.lots import Lots, marginal_values
from dynvcg.model.market import Floats, Limits, Model, Noise
from dynvcg.plugins.plugin import Plugin
from dynvcg.plugins.sources import Sources
from dynvcg.protocol.network import Network
from dynvcg.strategies.base import Strategy


@dataclass(frozen=True)
class Demands:
    """What a run needs of every strategy."""

    report: bool = False
    stationary: bool = False
    sale_terms: SaleTerms | None = None  # if bids are sealed


@dataclass(frozen=True, eq=False)
class Sealed:
    """What a sealed-bid auction adds to a setup."""

    lots: Lots
    by_stretch: tuple[SaleTerms, ...]
    knows_draw: bool  # whether bidders see their drawn values before they bid

    @property
    def terms(self) -> SaleTerms:
        """As they are at first."""
        return self.by_stretch[0]


@dataclass(frozen=True)
class Player:
    strategy: Plugin[Strategy]
    truthful: bool  # whether that is the built-in strategy `truthful`
    needs_allies: bool  # as the strategy declares
    observes: bool = False
    learns: bool = False  # from the results of sales or, where there are none, of episodes
    noise: Noise = "bernoulli"
    network: Network = field(default_factory=Network)
    coalition: str | None = None
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True, eq=False)
class Setup:
    """All that a run's results depend on. `prepare` makes one from a scenario."""

    model: Model  # in the first round
    stretches: Stretches
    benchmark: Solution  # offline VCG: see `Stretches.benchmark`
    players: tuple[Player, ...]
    mechanism: Plugin[BaseMechanism]
    offline: bool  # whether the mechanism needs the true kernel and the bidders' tables
    sealed: Sealed | None  # None in the poster's order of a round
    promises: Promises
    memory: float | None  # see `BaseMechanism.remembers_for`
    rounds: int
    seed: int
    sampling: str  # "rounds" or "counts"
    episodes: int
    deadline: int | None
    missing_is_zero: bool
    timeout: float  # seconds for one call to a user's code
    too_short: str | None  # why the seller will learn nothing in this run, if so

    @property
    def demands(self) -> Demands:
        terms = self.sealed.terms if self.sealed else None
        return Demands(self.offline, self.sampling == "counts", terms)

    @property
    def values_are_constant(self) -> bool:
        return all(stretch.model is self.model for stretch in self.stretches)

    @property
    def has_budgets(self) -> bool:
        return any("budget" in player.limits.given() for player in self.players)

    def bid_values(self, seat: int) -> Floats:
        """[S, A]: the mean values that her strategy sees. Under sealed bids, of the last unit."""
        rewards = self.model.rewards[seat, :, : len(self.model.auction.seen_by(seat).actions)]
        if self.sealed is None:
            return rewards.copy()
        lots = self.sealed.lots
        return marginal_values(rewards, lots.alone[seat])[:, lots.held[seat]]

    def coalitions(self) -> dict[str, list[int]]:
        """The seats in each coalition."""
        coalitions: dict[str, list[int]] = {}
        for seat, player in enumerate(self.players):
            if player.coalition:
                coalitions.setdefault(player.coalition, []).append(seat)
        return coalitions

    def sources(self) -> Iterator[Sources]:
        """The user's files that the run depends on."""
        plugins = {id(player.strategy): player.strategy for player in self.players}
        for plugin in (self.mechanism, *plugins.values()):
            yield from plugin.sources()


def sampling_entry(sampling: str) -> dict[str, str]:
    """For a summary. The default is left out, so that a seed's results stay the same bytes."""
    return {} if sampling == "rounds" else {"sampling": sampling}
