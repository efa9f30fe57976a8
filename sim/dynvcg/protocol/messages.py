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


@dataclass
class ReportRequest(Message):
    """Seller to bidder, under an offline mechanism only."""


@dataclass
class Report(Message):
    """Bidder to seller: the table that she claims."""

    table: Floats  # [S, A]


@dataclass
class Receipt(Message):
    """Seller to bidder, with an episode's last rounds."""

    visits: Ints  # [S, A]
    paid: float


@dataclass
class Rounds(Message):
    """Seller to bidder: what happened, and what it costs her."""

    episode: int
    start: int
    pairs: Ints  # column
    price: float | Floats  # flat, or [S, A]
    priced_from: int  # the round that ends the mixing phase
    receipt: Receipt | None


@dataclass
class Bids(Message):
    """Bidder to seller, as her link delivers them."""

    amounts: Floats  # column; NaN never arrives
    delay: int  # rounds that each takes...
    delays: Ints | None  # ...plus this column


@dataclass
class Note(Message):
    """Bidder to ally."""

    sender: str
    episode: int  # the one just ended; 0 before the first
    body: bytes  # what her strategy shares, from `pack_note`
