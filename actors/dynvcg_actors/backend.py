"""The Ray backend: an actor for the seller, one for the market, and others for the bidders."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from typing import Any

import ray

from dynvcg.engine.options import Options
from dynvcg.engine.wiring import Roles
from dynvcg.roles.records import StepResult, Trace
from dynvcg_actors.actors import BidderActor, MarketActor, SellerActor
from dynvcg_actors.cluster import live_nodes, place_actors
from dynvcg_actors.links import ACTOR_TIMEOUT, Host, fetch
from dynvcg_actors.packing import OTHER_ACTORS, bidders_per_actor
from dynvcg_actors.session import connect


class RayBackend:
    def __init__(self, roles: Roles, options: Options) -> None:
        names, makers = list(roles.bidders), list(roles.bidders.values())
        size, everyone = bidders_per_actor(len(names), options, live_nodes()), range(len(names))
        groups = [everyone[first : first + size] for first in everyone[::size]]
        self._hosts: list[Host] = []  # the seller, the market, and then the bidders
        with ExitStack() as self._stack:
            advice = "let bidders share actors, with --bidders-per-actor"
            if options.realtime:
                advice = "real time needs an actor for each bidder, so use fewer bidders"
            actors = OTHER_ACTORS + len(groups)
            self._placement = self._stack.enter_context(place_actors(actors, advice))
            seller = self._spawn(SellerActor, "the seller")
            market = self._spawn(MarketActor, "the market")
            bidders = []
            for seats in groups:
                more = f" and {len(seats) - 1} more" * (len(seats) > 1)
                who = f"bidder {names[seats[0]]!r}{more}"
                bidders.append(self._spawn(BidderActor, who, len(seats)))
            started = [
                seller.actor.start.remote(roles.seller, market, bidders, options),
                market.actor.start.remote(roles.market),
            ]
            for host, seats in zip(bidders, groups, strict=True):
                allies = {a: bidders[a // size].actor for s in seats for a in roles.allies[s]}
                started.append(host.actor.start.remote({s: makers[s] for s in seats}, allies))
            _gather(started, self._hosts)
            self._stack = self._stack.pop_all()  # all have started, so keep them until `close`

    @staticmethod
    def session(options: Options) -> AbstractContextManager[None]:
        return connect(options.address)

    def advance(self, until: int, seconds: float, one_episode: bool) -> StepResult:
        seller, who, _ = self._hosts[0]
        progress: StepResult = fetch(
            seller.advance.remote(until, seconds, one_episode), who, 2 * ACTOR_TIMEOUT
        )
        return progress

    def save(self) -> list[bytes]:
        saved = _gather([host.actor.save.remote() for host in self._hosts], self._hosts)
        return [role for roles in saved for role in roles]

    def take_traces(self) -> list[Trace]:
        hosts = self._hosts[OTHER_ACTORS:]
        taken = _gather([host.actor.take_traces.remote() for host in hosts], hosts)
        return [trace for traces in taken for trace in traces]

    def outgrown(self) -> bool:
        return self._placement.outgrown()

    def close(self) -> None:
        self._stack.close()

    def _spawn(self, cls: type, who: str, roles: int = 1) -> Host:
        node = self._placement.nodes[len(self._hosts)]
        actor = _actor_class(cls).options(scheduling_strategy=node.only_here).remote()
        self._stack.callback(ray.kill, actor)
        self._hosts.append(Host(actor, who, roles))
        return self._hosts[-1]


def _gather(pending: list[Any], hosts: Sequence[Host]) -> list[Any]:
    return [fetch(answer, host.who) for answer, host in zip(pending, hosts, strict=True)]


@cache
def _actor_class(cls: type) -> Any:
    """Actors hold no CPU: those that do deadlock once they outnumber the cores."""
    remote: Any = ray.remote
    return remote(num_cpus=0, enable_task_events=False)(cls)
