"""A scenario once it has been read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from dynvcg.model.market import Limits, Model, Noise
from dynvcg.plugins.base import Choice
from dynvcg.plugins.catalogue import Loader
from dynvcg.protocol.network import Network

STUDY_TABLES = ("tournament", "audit", "sweep", "compare")


@dataclass(frozen=True)
class Seat:
    """How one bidder plays. Her name and values are in the model, at the same index."""

    strategy: Choice = field(default_factory=lambda: Choice("truthful"))
    noise: Noise = "bernoulli"
    network: Network = field(default_factory=Network)
    coalition: str | None = None
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True, eq=False)
class Scenario:
    """A market, who plays in it and for how long. Making one runs none of the user's code."""

    name: str  # the file's stem or the bundled name
    source: str  # the path or name that error messages show
    document: Mapping[str, Any]  # as written, overrides included
    model: Model
    changes: tuple[tuple[int, Model], ...]  # each later market, with its first round
    seats: tuple[Seat, ...]
    mechanism: Choice
    rounds: int
    seed: int
    sampling: Literal["rounds", "counts"]
    value_known: Literal["after", "before"]
    deadline: int | None  # rounds that a bid may take; None: until the next episode ends
    missing: Literal["zero", "ignore"]  # how a bid that misses the deadline counts
    loader: Loader  # loads the strategy and mechanism classes
    tournament: Mapping[str, Any]  # these four tables are checked by the study that reads them
    audit: Mapping[str, Any]
    sweep: Mapping[str, Any]
    compare: Mapping[str, Any]

    def markets(self) -> list[tuple[str, Model]]:
        """Each market of the run, after its place for an error message."""
        later = [(f"{self.source}: changes (at {at:,})", model) for at, model in self.changes]
        return [(self.source, self.model), *later]

    @property
    def has_events(self) -> bool:
        """Whether a bidder joins, leaves or has a budget, or the market changes."""
        return bool(self.changes) or any(seat.limits.given() for seat in self.seats)
