"""Where the roles live. The local backend is here, and Ray's is in `dynvcg_actors`."""

import pickle
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any, Protocol

from dynvcg.engine.options import Options
from dynvcg.engine.wiring import Roles
from dynvcg.protocol.links import DirectLink
from dynvcg.protocol.messages import BLOCK
from dynvcg.roles.clocks import Clock
from dynvcg.roles.market import Market
from dynvcg.roles.records import StepResult, Trace
from dynvcg.roles.stepping import Stepper


class Backend(Protocol):
    def __init__(self, roles: Roles, options: Options) -> None: ...

    @staticmethod
    def session(options: Options) -> AbstractContextManager[Any]:
        """The context in which to make backends of this kind."""

    def advance(self, until: int, seconds: float, one_episode: bool) -> StepResult:
        """See `Stepper.advance`."""

    def save(self) -> list[bytes]:
        """The seller, the market and each bidder, pickled."""

    def take_traces(self) -> list[Trace]:
        """What each bidder has recorded since the last call."""

    def outgrown(self) -> bool:
        """Whether a new backend would spread over more nodes."""

    def close(self) -> None: ...


class LocalClock(Clock):
    """A clock for one process. It plays untraced sealed-bid rounds without messages."""

    def __init__(self, market: Market, bidders: list[Any], options: Options) -> None:
        window = BLOCK if len(bidders) > 250 else 4 * BLOCK  # each may need her own column
        links = DirectLink(market), [DirectLink(bidder) for bidder in bidders]
        super().__init__(*links, window=options.window or window, unit=options.window or BLOCK)
        self._roles, self._trace = (market, bidders), options.trace
        self._direct: Any = None
        self._stretch = -1

    def direct_sales(self, book: Any, start: int, stretch: int) -> Any:
        if self._stretch != stretch:
            from dynvcg.roles.sealed.direct import DirectSales  # other runs need not load it

            self._direct, self._stretch = DirectSales(book, *self._roles, start), stretch
        return None if start in self._trace else self._direct


class LocalBackend:
    """Every role in this process, with direct calls between them."""

    def __init__(self, roles: Roles, options: Options) -> None:
        self.seller, self.market = roles.seller(), roles.market()
        self.bidders = bidders = [make() for make in roles.bidders.values()]
        for bidder in bidders:
            bidder.post = lambda seat, note: bidders[seat].receive(note)
        self.advance = Stepper(self.seller, LocalClock(self.market, bidders, options)).advance

    @staticmethod
    def session(options: Options) -> AbstractContextManager[Any]:
        return nullcontext()

    def save(self) -> list[bytes]:
        return [self.seller.save(), pickle.dumps(self.market), *(b.save() for b in self.bidders)]

    def take_traces(self) -> list[Trace]:
        return [bidder.take_trace() for bidder in self.bidders]

    def outgrown(self) -> bool:
        return False

    def close(self) -> None:
        pass


def backend_class(options: Options) -> type[Backend]:
    """The backend that the options name. Ray is imported only if it is chosen."""
    if options.backend == "local":
        return LocalBackend
    ray_backend: type[Backend] = import_module("dynvcg_actors.backend").RayBackend
    return ray_backend
