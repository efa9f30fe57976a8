"""The local backend: every role in this process, behind direct links."""

import pickle
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from dynvcg.engine.cast import Cast, Stage
from dynvcg.engine.options import Options
from dynvcg.protocol.links import DirectLink
from dynvcg.protocol.messages import BLOCK
from dynvcg.roles.clocks import SimulatedClock


class LocalStage:
    def __init__(self, cast: Cast, options: Options) -> None:
        self.seller, self.market = cast.seller(), cast.market()
        self.bidders = bidders = [make() for make in cast.bidders.values()]
        for bidder in bidders:
            bidder.post = lambda seat, note: bidders[seat].receive(note)
        self.seller.market = DirectLink(self.market)
        links = [DirectLink(bidder) for bidder in bidders]
        window = options.window or 4 * BLOCK
        self.seller.clock = SimulatedClock(links, window, depth=1, adapt=not options.window)
        self.advance = self.seller.advance

    def save(self) -> list[bytes]:
        return [self.seller.save(), pickle.dumps(self.market), *(b.save() for b in self.bidders)]

    def take_traces(self) -> list[list[dict[str, Any]]]:
        return [bidder.take_trace() for bidder in self.bidders]

    def outgrown(self) -> bool:
        return False


def session(options: Options) -> AbstractContextManager[None]:
    return nullcontext()


def open_stage(cast: Cast, options: Options) -> AbstractContextManager[Stage]:
    return nullcontext(LocalStage(cast, options))
