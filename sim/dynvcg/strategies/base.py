"""The class that a strategy extends, and the data that it is given."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynvcg.mechanisms.sealed import SaleTerms
from dynvcg.model.market import Auction, Bools, Floats, Ints, Limits
from dynvcg.plugins.base import Pluggable


@dataclass(slots=True)
class Outcome:
    """One round as a bidder sees it. Rounds, states and allocations count from 0."""

    round: int
    state: int
    allocation: int
    value: float  # the value that she drew for this round
    price: float  # what she is charged in this round


class Outcomes:
    """Consecutive rounds of one episode: the fields of `Outcome`, as arrays."""

    _per_round = 1  # entries

    def __init__(
        self,
        start: int,
        pairs: Ints,
        value: Floats,
        shape: tuple[int, int],
        price: float | Floats,
        free: int,
    ) -> None:
        self.value = value
        self._start, self._pairs, self._shape = start, pairs, shape
        self._price, self._free = price, free  # the first `free` rounds cost nothing

    def __len__(self) -> int:
        return len(self._pairs)

    @cached_property
    def round(self) -> Ints:
        return np.arange(self._start, self._start + len(self))

    @cached_property
    def state(self) -> Ints:
        return (self._pairs // np.uint32(self._shape[1])).astype(np.int64)

    @cached_property
    def allocation(self) -> Ints:
        return self._pairs - self.state * self._shape[1]

    @cached_property
    def price(self) -> Floats:
        flat = isinstance(self._price, float)
        price = np.full(len(self), self._price) if flat else self.lookup(self._price)
        price[: self._free] = 0
        return price

    def lookup(self, table: ArrayLike) -> Any:
        """`table[state, allocation]`, several times faster, for a table of shape [S, A]."""
        if np.shape(table) != self._shape:
            raise ValueError(f"the table has shape {np.shape(table)}, not {self._shape}")
        return np.asarray(table).take(self._pairs)


class SampleOutcomes(Outcomes):
    """Rounds that stand for a whole frame of counts. All have the number of its first round."""

    @cached_property
    def round(self) -> Ints:
        return np.full(len(self), self._start)


class UnitOutcomes(Outcomes):
    """Under sealed bids: an entry for each of these rounds, and each unit that she would take."""

    def __init__(self, rounds: Ints, pairs: Ints, value: Floats, shape: Any) -> None:
        super().__init__(int(rounds[0]), pairs, value, shape, 0.0, 0)
        self._rounds, self._per_round = rounds, len(pairs) // len(rounds)

    @cached_property
    def round(self) -> Ints:
        return self._rounds.repeat(self._per_round)


@dataclass(slots=True)
class Result:
    """A sealed-bid sale as one bidder sees it. Her utility is `value - price`."""

    round: int
    state: int
    bid: float | None  # for her first unit; None if she withheld or delayed it
    won: int  # units
    value: float  # that she drew for those units
    price: float  # for all of them
    next_state: int
    # With feedback = "bid-to-win" only:
    bid_to_win: float | None  # the least that could have won her a unit
    # The rival bid that her first, second, ... unit had to beat, and then the lowest one that
    # would still win beside them all. It is -inf where there is none at or above the reserve.
    rival_bids: Floats | None


class Bid(NamedTuple):
    """A bid sent late or not at all. From `bid_many`, each field may be an array."""

    amount: ArrayLike
    delay: ArrayLike = 0  # whole rounds, on top of the network's
    withhold: ArrayLike = False


@dataclass(frozen=True, eq=False)
class Episode:
    """One bidder's totals for the episode that has just ended."""

    number: int  # from 1
    rounds: int
    visits: Ints  # [S, A]
    price: float | Floats  # of a round in the stationary phase: flat, or [S, A]
    value: float  # visits times her mean values
    paid: float

    @property
    def utility(self) -> float:
        """Value minus payments, on average per round."""
        return (self.value - self.paid) / self.rounds


class Strategy(Pluggable):
    """How one bidder bids. Define `bid` or `bid_many`; the rest is optional.

    The constructor's parameters are the strategy's scenario keys. The attributes below are set
    after it, and before `start`.
    """

    kind = "strategy"
    homes = tuple(
        f"dynvcg.strategies.{name}" for name in ("builtin", "adaptive", "lie", "learners", "pacer")
    )

    needs_allies: ClassVar[bool] = False  # if so, a run warns when she has no coalition
    needs_learning_seller: ClassVar[bool] = False  # if so, she is refused under sealed bids
    needs_bid_to_win: ClassVar[bool] = False  # and a built-in price rule, to judge other bids
    # Whether her rule is the same in all rounds of an episode, apart from `switching_rounds`, and
    # she remembers nothing from one bid to the next. `sampling = "counts"` needs this. A subclass
    # that has its own `bid` or `bid_many` does not inherit it.
    stationary: bool = False

    rewards: Floats  # [S, A]: a copy of her mean values, as they are now
    rng: np.random.Generator  # her own, seeded from the run's seed
    auction: Auction  # names, the value range and who receives what
    seat: int  # her index in `auction.bidders`
    horizon: int  # the rounds in this run
    bidders_present: Bools  # [n]: who has joined, and has not left
    own_limits: Limits  # when she joins and leaves, and her budget
    sale_terms: SaleTerms | None  # None, unless bids are sealed

    @cached_property
    def stakes(self) -> Bools:
        """[S, A]: where she receives something or, if that isn't public, values it."""
        return stakes_of(self.auction, self.seat, self.rewards)

    def start(self) -> None:
        """Called once, before the first round."""

    def values_changed(self) -> None:
        """Called when a scenario's change has given her new `rewards`."""

    def bid(self, outcome: Outcome) -> float | Bid | None:
        """The bid for one round; None withholds it."""
        raise NotImplementedError("to build on a built-in strategy, extend its `bid_many`")

    def bid_many(self, outcomes: Outcomes) -> ArrayLike | Bid:
        """The bids for many rounds. Each may depend on its own round and earlier ones only."""
        raise NotImplementedError

    def observe(self, result: Result) -> None:
        """Called after each sealed-bid sale."""

    def report(self, table: Floats) -> ArrayLike:
        """The [S, A] table that she reports to an offline mechanism, given her true one."""
        raise NotImplementedError

    def switching_rounds(self) -> Iterable[int]:
        """For a stationary strategy: the first round of each new rule. Asked after `start`."""
        return ()

    def end_episode(self, episode: Episode) -> None:
        """Called at each episode's end."""

    def share(self) -> object:
        """A note for her coalition, asked for after `start` and after each `end_episode`.

        It may hold numbers, strings, lists, tuples, sets, dictionaries and NumPy arrays.
        None sends nothing.
        """
        return None

    def hear(self, notes: Mapping[str, Any]) -> None:
        """Her allies' latest notes by name, before the next round."""


def stakes_of(auction: Auction, seat: int, rewards: Floats) -> Bools:
    """See `Strategy.stakes`."""
    if auction.receives is None:
        return rewards.astype(bool)
    return np.broadcast_to(auction.receives[seat] > 0, rewards.shape)


def defines(strategy: Strategy, method: str, over: tuple[str, ...]) -> bool:
    """Whether a method is defined, and no subclass has since changed one of those in `over`."""
    for cls in type(strategy).__mro__:
        if method in vars(cls):
            return cls is not Strategy
        if any(other in vars(cls) for other in over):
            break
    return False


def clashes(strategy: Strategy) -> list[str]:
    """The attributes of a new strategy that would hide a method, or be overwritten."""
    methods = {name for name, member in vars(Strategy).items() if callable(member)}
    given = Strategy.__annotations__.keys() - vars(Strategy).keys()
    taken = {name for name in given if getattr(strategy, name, None) is not None}
    return sorted(taken | {name for name in methods if not callable(getattr(strategy, name))})


def bids_on_arrays(strategy: Strategy) -> bool:
    """Whether runs call its `bid_many`, and not its `bid`."""
    return defines(strategy, "bid_many", over=("bid",))


def has_bids(strategy: Strategy) -> bool:
    """Whether it defines `bid` or `bid_many`. If not, it can only face an offline mechanism."""
    return any(defines(strategy, way, over=()) for way in ("bid", "bid_many"))


def is_stationary(strategy: Strategy) -> bool:
    """Whether it is declared stationary, and no subclass has changed the bids since then."""
    if not has_bids(strategy):
        return True
    return strategy.stationary is True and defines(strategy, "stationary", ("bid", "bid_many"))


def observes(strategy: Strategy) -> bool:
    return defines(strategy, "observe", over=())


def learns_by_episode(strategy: Strategy) -> bool:
    """Whether a strategy that observes sales also learns where there are none to observe."""
    return observes(strategy) and defines(strategy, "end_episode", over=())


def can_report(strategy: Strategy) -> bool:
    """Whether `report` is defined, and no subclass has changed the bids since then."""
    return defines(strategy, "report", over=("bid", "bid_many"))
