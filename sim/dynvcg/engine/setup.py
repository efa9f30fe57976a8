"""One run, fully specified and ready to travel to any process."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from dynvcg.mechanisms.base import Mechanism, SellerView
from dynvcg.model.market import Model, Noise
from dynvcg.plugins.plugin import Plugin
from dynvcg.plugins.sources import Sources
from dynvcg.protocol.network import Network
from dynvcg.roles.calendar import span_after
from dynvcg.strategies.base import Strategy
from dynvcg.time_limits import limited_call


@dataclass(frozen=True)
class Player:
    strategy: Plugin[Strategy]
    noise: Noise = "bernoulli"
    network: Network = field(default_factory=Network)
    coalition: str | None = None
    truthful: bool = False  # whether she plays the built-in strategy `truthful`


@dataclass(frozen=True, eq=False)
class Setup:
    """All that a run's results depend on. Vary it with `dataclasses.replace`."""

    model: Model
    players: tuple[Player, ...]
    mechanism: Plugin[Mechanism]
    rounds: int
    seed: int
    deadline: int | None = None
    missing_is_zero: bool = True
    timeout: float = 60.0

    @property
    def view(self) -> SellerView:
        """A new copy each time, because a mechanism may write to it."""
        model = self.model
        return SellerView(replace(model.auction), model.alpha, model.seller_rewards.copy())

    @property
    def mechanism_timeout(self) -> float:
        """A built-in mechanism has no limit, as a large plan can be slow."""
        return math.inf if self.mechanism.built_in else self.timeout

    @contextmanager
    def prepared_mechanism(self) -> Iterator[Mechanism]:
        """A spare instance, to ask about its episodes."""
        with self.mechanism.scope().entered(), limited_call(self.mechanism_timeout):
            mechanism = self.mechanism.create()
            mechanism.prepare(self.view)
            yield mechanism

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


def too_short(setup: Setup) -> str | None:
    """Why the seller will learn nothing in this run, if so."""
    with setup.prepared_mechanism() as mechanism:
        first = span_after(mechanism, None)
    if mechanism.offline or first.stop < setup.rounds:
        return None
    advice = "Raise `rounds`"
    if first.priced_from < setup.rounds:
        advice += ", or lower `mechanism.episode_scale`"
    return (
        f"The seller first updates after {first.stop:,} rounds, so she needs at least "
        f"{first.stop + 1:,} to learn anything, and this run has {setup.rounds:,}. {advice}."
    )
