"""One run, fully specified and ready to travel to any process."""

from collections.abc import Iterator
from dataclasses import dataclass

from dynvcg.engine.orders import Order, SealedOrder
from dynvcg.mechanisms.base import BaseMechanism, Promises
from dynvcg.mechanisms.offline import Solution
from dynvcg.mechanisms.stretches import Stretches
from dynvcg.model.market import Floats, Limits, Model, Noise
from dynvcg.plugins.plugin import Plugin
from dynvcg.plugins.sources import Sources
from dynvcg.protocol.network import Network
from dynvcg.strategies.base import Strategy


@dataclass(frozen=True)
class Player:
    """A scenario's `Seat` with its strategy loaded, and what that strategy declares."""

    strategy: Plugin[Strategy]
    truthful: bool  # whether it is the built-in strategy `truthful`
    needs_allies: bool
    observes: bool
    learns: bool  # from the results of sales or, where there are none, of episodes
    noise: Noise
    network: Network
    coalition: str | None
    limits: Limits


@dataclass(frozen=True, eq=False)
class Setup:
    """Everything that a run's results depend on. `prepare` makes one from a scenario."""

    model: Model  # in the first round
    stretches: Stretches
    benchmark: Solution  # offline VCG: see `Stretches.benchmark`
    players: tuple[Player, ...]
    mechanism: Plugin[BaseMechanism]
    order: Order
    promises: Promises
    memory: float | None  # see `BaseMechanism.remembers_for`
    rounds: int
    seed: int
    episodes: int
    deadline: int | None
    timeout: float  # seconds for one call to a user's code
    too_short: str | None  # why the seller will learn nothing in this run, if so

    @property
    def sealed(self) -> SealedOrder | None:
        """The order, if bids are sealed."""
        return self.order if isinstance(self.order, SealedOrder) else None

    @property
    def could_use_counts(self) -> bool:
        """Whether it plays each round, though stationary strategies could be sampled by counts."""
        delays = any(player.network.has_delays for player in self.players)
        return self.order.sampling == "rounds" and not (self.sealed or delays)

    @property
    def values_are_constant(self) -> bool:
        return all(stretch.model is self.model for stretch in self.stretches)

    @property
    def has_budgets(self) -> bool:
        return any("budget" in player.limits.given() for player in self.players)

    def bid_values(self, seat: int) -> Floats:
        """[S, A]: the mean values that her strategy sees."""
        rewards = self.model.rewards[seat, :, : len(self.model.auction.seen_by(seat).actions)]
        return self.order.bid_values(seat, rewards)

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
