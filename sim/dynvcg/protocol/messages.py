"""Every message between roles. A column has one entry for each round of its frame."""

from dataclasses import dataclass

from dynvcg.model.market import Floats, Ints

# A strategy sees at most this many rounds at once, which keeps its arrays in the CPU's cache.
# Default windows are multiples of it, so even a careless strategy bids alike on both backends.
BLOCK = 1 << 14


class Message:
    """Base of all that can travel in a frame."""


@dataclass
class Advance(Message):
    """Seller to market: play `count` rounds from `start`."""

    start: int
    count: int
    policy: Floats | None  # [S, A]; None means the same as before
    moves: Floats | None = None  # [S, J, R], with a policy [S, J] in an unlisted market


@dataclass
class Path(Message):
    """Market to seller: the state and allocation of each round from `start`."""

    start: int
    pairs: Ints  # column
    next_state: int


@dataclass
class Open(Message):
    """Seller to bidder, and back: the auction begins, so allies send their first notes."""

    observes: bool = False  # in her answer: whether she needs each sale's result at once
    wants_receipts: bool = True  # in her answer


@dataclass
class ReportRequest(Message):
    """Seller to bidder, under an offline mechanism only."""

    start: int
    wanted: bool  # if not, she answers with zeros


@dataclass
class Report(Message):
    """Bidder to seller: the table that she claims."""

    table: Floats  # [S, A]


@dataclass
class Receipt(Message):
    """Seller to bidder, with the last rounds of an episode, or of a part of one."""

    visits: Ints  # [S, A]
    paid: float
    ends_episode: bool


@dataclass
class Rounds(Message):
    """Seller to bidder: what happened, and what it costs her."""

    episode: int
    start: int
    pairs: Ints  # column
    price: float | Floats  # flat, or [S, A]
    priced_from: int  # the round that ends the mixing phase
    receipt: Receipt | None

    @property
    def count(self) -> int:
        return len(self.pairs)


@dataclass
class Bids(Message):
    """Bidder to seller, as her link delivers them."""

    amounts: Floats  # column; NaN never arrives
    delay: int  # rounds that each takes...
    delays: Ints | None  # ...plus this column


@dataclass
class CutRequest(Message):
    """Seller to bidder, before the first round of a run that is sampled by counts."""


@dataclass
class Cuts(Message):
    """Bidder to seller: where frames of counts must end. The mechanism is not told."""

    rounds: Ints


@dataclass
class CountRounds(Message):
    """Seller to market: as `Advance`, but only the counts are wanted."""

    start: int
    count: int
    mixing: int  # how many of the rounds are in the mixing phase
    policy: Floats
    moves: Floats | None


@dataclass
class PathCounts(Message):
    """Market to seller: in place of a `Path`."""

    transitions: Ints  # [S·A, S]
    mixing: Ints  # [S·A]: the visits in the mixing phase


@dataclass
class RoundCounts(Message):
    """Seller to bidder: in place of `Rounds`."""

    episode: int
    start: int
    visits: Ints  # [2, S, A]: in the mixing phase, and in the stationary phase
    price: float | Floats
    receipt: Receipt | None

    @property
    def count(self) -> int:
        return int(self.visits.sum())


@dataclass
class BidTotals(Message):
    """Bidder to seller: in place of `Bids`. Each bid is first brought within the range."""

    totals: Floats  # [3, S, A]: how many arrive, their sum, and the sum of their squares
    clipped: int  # how many of them were outside the range


@dataclass
class Move(Message):
    """Seller to market, under sealed bids: play `count` rounds by this row of the kernel."""

    start: int
    count: int
    row: int


@dataclass
class States(Message):
    """Market to seller: the state of each of those rounds, and of the next."""

    states: Ints


@dataclass
class Sales(Message):
    """Seller to bidder: her results in the rounds from `start`."""

    start: int
    states: Ints  # as in `States`
    won: Ints  # column
    paid: Floats  # column
    rival_bids: Floats  # [rounds, U + 1], or with no rows if they are not told


@dataclass
class Offer(Message):
    """Seller to bidder: bid in the rounds from `start`. Her last results travel with it."""

    episode: int
    end: int  # the round that ends the episode
    start: int
    states: Ints  # column
    lockstep: bool
    results: Sales | None


@dataclass
class SealedBids(Message):
    """Bidder to seller: those that reach her in time."""

    amounts: Floats  # [rounds, units]; NaN is no bid


@dataclass
class Closing(Message):
    """Seller to bidder: an episode of sealed bids has ended, or a part of one."""

    episode: int
    stop: int
    receipt: Receipt


@dataclass
class Closed(Message):
    """Bidder to seller, for the run's score only: the values that she drew and won, or NaN."""

    drawn: float


@dataclass
class Note(Message):
    """Bidder to ally."""

    sender: str
    episode: int  # the one just ended; 0 before the first
    body: bytes  # what her strategy shares, from `pack_note`
