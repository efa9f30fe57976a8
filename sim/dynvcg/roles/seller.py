"""The seller. She keeps the calendar, and has its rounds played.

She plays an episode in *parts*. A part ends with the episode, at an event, or where a budget may
run out. Her mechanism hears only of what is public.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from dynvcg.mechanisms.base import BaseMechanism, SellerView
from dynvcg.mechanisms.calendar import PlannedEpisode
from dynvcg.mechanisms.harness import MechanismHarness
from dynvcg.model.market import Bools, Floats, Ints
from dynvcg.plugins.plugin import Plugin
from dynvcg.roles.clocks import Clock
from dynvcg.roles.records import EpisodeRecord, Learned
from dynvcg.roles.saving import load_role, save_role


class Conditions(NamedTuple):
    """What the seller finds out in one stretch."""

    stop: int
    present: Bools  # [n]
    seller_rewards: Floats


class Part(NamedTuple):
    episode: PlannedEpisode
    start: int
    stop: int
    ends_episode: bool
    conditions: Conditions


class RoundPlayer(ABC):
    """Plays rounds in one order: the poster's (`rounds.py`), or that of sealed bids (`sealed`)."""

    @abstractmethod
    def open(self, clock: Clock) -> None:
        """Called before the first round."""

    @abstractmethod
    def begin(self, clock: Clock, part: Part) -> Part:
        """Get ready for this part, or for the beginning of it. Returns what it will play."""

    @abstractmethod
    def play(self, clock: Clock, part: Part, start: int, until: int) -> int:
        """Play from `start` to about `until`, within the part.

        Returns the round that comes next. Results must not depend on `until`.
        """

    @abstractmethod
    def end(self, clock: Clock, part: Part) -> EpisodeRecord: ...

    @abstractmethod
    def take_delivery_counts(self) -> dict[int, Ints]:
        """By episode, [n, DELIVERY_KINDS]: what became of its bids since the last call."""

    @abstractmethod
    def learned(self) -> Learned: ...


@dataclass(frozen=True, eq=False)
class SellerSetup:
    """The seller's part of a run's setup. Her mechanism gets only the `view`."""

    view: SellerView
    mechanism: Plugin[BaseMechanism]
    player: Callable[[Any, MechanismHarness], RoundPlayer]  # it is given this setup
    horizon: int
    deadline: int | None
    timeout: float  # seconds for one call to a user's mechanism
    stretches: tuple[Conditions, ...]
    budgets: Floats  # [n]; infinite for none


class Seller:
    def __init__(self, setup: SellerSetup) -> None:
        self.setup, self.round = setup, 0
        self.harness = MechanismHarness(setup.mechanism, setup.view, setup.horizon, setup.timeout)
        self.player = setup.player(setup, self.harness)
        self._stretch = 0

    def step(self, clock: Clock, until: int) -> EpisodeRecord | None:
        """Play to the part's end and return its record, or stop earlier, at about `until`."""
        if self.round == 0:
            self.player.open(clock)
            self._begin(clock, self.harness.calendar.episode(1))
        part = self._part
        self.round = self.player.play(clock, part, self.round, until)
        if self.round < part.stop:
            return None
        record = self.player.end(clock, part)
        if self.round < self.setup.horizon:
            self._stretch += self.round == part.conditions.stop
            self._begin(clock, self.harness.calendar.episode(record.number + part.ends_episode))
        return record

    def _begin(self, clock: Clock, episode: PlannedEpisode) -> None:
        conditions = self.setup.stretches[self._stretch]
        stop = min(episode.stop, conditions.stop)
        last = stop in (episode.stop, self.setup.horizon)
        self._part = self.player.begin(clock, Part(episode, self.round, stop, last, conditions))

    def __str__(self) -> str:
        return f"the mechanism {self.harness.label}"

    def save(self) -> bytes:
        return save_role(self, self.harness.scope, self.setup)

    @staticmethod
    def restore(setup: SellerSetup, saved: bytes) -> "Seller":
        seller: Seller = load_role(saved, setup.mechanism.scope(), setup)
        return seller
