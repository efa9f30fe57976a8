"""The Ray backend: an actor for the seller, one for the market, and one for each bidder."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import Any

import ray

from dynvcg.engine.cast import Cast, Stage
from dynvcg.engine.options import Options
from dynvcg.protocol.links import Link
from dynvcg.protocol.messages import BLOCK
from dynvcg.roles.clocks import Clock, SimulatedClock, WallClock
from dynvcg.roles.records import Progress
from dynvcg_actors.actors import BidderActor, MarketActor, SellerActor
from dynvcg_actors.cluster import Placement, place_actors
from dynvcg_actors.links import ACTOR_TIMEOUT, Host, RayLink, fetch
from dynvcg_actors.session import connect

_WIDEST = 96 * BLOCK  # rounds in a default frame
_BIDS_A_CALL = 1 << 22  # of the bidders in one actor
_BIDS_A_FRAME = 1 << 26  # of all bidders


def session(options: Options) -> AbstractContextManager[None]:
    return connect(options.address)


@contextmanager
def open_stage(cast: Cast, options: Options) -> Iterator[Stage]:
    actors = 2 + math.ceil(len(cast.bidders) / options.bidders_per_actor)
    with place_actors(actors, "let bidders share actors, with --bidders-per-actor") as placement:
        stage = RayStage(placement)
        try:
            stage.start(cast, options)
            yield stage
        finally:
            for actor, _ in stage.actors:
                ray.kill(actor)


class RayStage:
    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self.actors: list[tuple[Any, str]] = []  # seller, market, bidders; each with its name

    def start(self, cast: Cast, options: Options) -> None:
        names, makers, size = (
            list(cast.bidders),
            list(cast.bidders.values()),
            options.bidders_per_actor,
        )
        groups = [range(len(names))[first : first + size] for first in range(0, len(names), size)]
        seller = self._spawn(SellerActor, "the seller")
        market = self._spawn(MarketActor, "the market")
        hosts = []
        for seats in groups:
            who = f"bidder {names[seats[0]]!r}" + f" and {len(seats) - 1} more" * (len(seats) > 1)
            hosts.append(Host(self._spawn(BidderActor, who), who, len(seats)))
        # In real time, no bidder is waited for, and none waits for another.
        links = (
            [RayLink([h], waits_for_notes=False) for h in hosts]
            if options.realtime
            else [RayLink(hosts)]
        )
        to_market = RayLink([Host(market, "the market", 1)])
        started = [
            seller.start.remote(cast.seller, to_market, links, _clock(options, len(names))),
            market.start.remote(cast.market),
        ]
        for (actor, _, _), seats in zip(hosts, groups, strict=True):
            allies = {
                ally: hosts[ally // size].actor for seat in seats for ally in cast.allies[seat]
            }
            started.append(actor.start.remote({seat: makers[seat] for seat in seats}, allies))
        self._gather(started, self.actors)

    def advance(self, until: int, seconds: float) -> Progress:
        seller, who = self.actors[0]
        progress: Progress = fetch(seller.advance.remote(until, seconds), who, 2 * ACTOR_TIMEOUT)
        return progress

    def save(self) -> list[bytes]:
        saved = self._gather([actor.save.remote() for actor, _ in self.actors], self.actors)
        return [role for roles in saved for role in roles]

    def take_traces(self) -> list[list[dict[str, Any]]]:
        hosts = self.actors[2:]
        taken = self._gather([actor.take_traces.remote() for actor, _ in hosts], hosts)
        return [trace for traces in taken for trace in traces]

    def outgrown(self) -> bool:
        return self._placement.outgrown()

    def _spawn(self, shell: type, who: str) -> Any:
        node = self._placement.nodes[len(self.actors)]
        actor = _actor_class(shell).options(scheduling_strategy=node.only_here).remote()
        self.actors.append((actor, who))
        return actor

    @staticmethod
    def _gather(pending: list[Any], actors: list[tuple[Any, str]]) -> list[Any]:
        return [fetch(answer, who) for answer, (_, who) in zip(pending, actors, strict=True)]


@cache
def _actor_class(shell: type) -> Any:
    """Actors hold no CPU: those that do deadlock once they outnumber the cores."""
    remote: Any = ray.remote
    return remote(num_cpus=0, enable_task_events=False)(shell)


def _clock(options: Options, bidders: int) -> Callable[[Sequence[Link]], Clock]:
    packed = min(options.bidders_per_actor, bidders)
    widest = min(_WIDEST, _BIDS_A_CALL // packed, _BIDS_A_FRAME // bidders)
    window = options.window or max(widest // BLOCK, 1) * BLOCK
    if options.realtime:
        return partial(WallClock, window=window, rate=options.realtime)
    depth = 1 if window == 1 else 2
    return partial(SimulatedClock, window=window, depth=depth, adapt=not options.window)
