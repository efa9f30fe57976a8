"""The seller. She keeps the calendar of episodes, and has their rounds played."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dynvcg.mechanisms.base import BaseMechanism, SellerView
from dynvcg.mechanisms.calendar import PlannedEpisode
from dynvcg.mechanisms.harness import MechanismHarness
from dynvcg.model.market import Ints
from dynvcg.plugins.plugin import Plugin
from dynvcg.roles.clocks import Clock
from dynvcg.roles.records import EpisodeRecord, Learned
from dynvcg.roles.saving import load_role, save_role


class RoundPlayer(ABC):
    """Plays rounds in one order: the poster's (`rounds.py`), or that of sealed bids (`sealed`)."""

    @abstractmethod
    def open(self, clock: Clock) -> None:
        """Called before the first round."""

    @abstractmethod
    def play(self, clock: Clock, episode: PlannedEpisode, start: int, until: int, end: int) -> int:
        """Play from `start` to about `until`, in an episode that stops at `end`.

        Returns the round that comes next. Results must not depend on `until`.
        """

    @abstractmethod
    def end_episode(self, clock: Clock, episode: PlannedEpisode, now: int) -> EpisodeRecord: ...

    @abstractmethod
    def begin(self, episode: PlannedEpisode) -> None:
        """Called before each episode but the first."""

    @abstractmethod
    def take_delivery_counts(self) -> dict[int, Ints]:
        """By episode, [n, DELIVERY_KINDS]: what became of its bids since the last call."""

    @abstractmethod
    def learned(self) -> Learned: ...


@dataclass(frozen=True, eq=False)
class SellerSetup:
    """The seller's part of a run's setup. She knows nothing else before the first round."""

    view: SellerView
    mechanism: Plugin[BaseMechanism]
    player: Callable[[Any, MechanismHarness], RoundPlayer]  # it is given this setup
    horizon: int
    deadline: int | None
    timeout: float  # seconds for one call to a user's mechanism


class Seller:
    def __init__(self, setup: SellerSetup) -> None:
        self.setup, self.round = setup, 0
        self.harness = MechanismHarness(setup.mechanism, setup.view, setup.horizon, setup.timeout)
        self.episode = self.harness.calendar.episode(1)  # the one that the next round belongs to
        self.player = setup.player(setup, self.harness)

    def step(self, clock: Clock, until: int) -> EpisodeRecord | None:
        """Play to the episode's end and return its record, or stop earlier, at about `until`."""
        if self.round == 0:
            self.player.open(clock)
        end = min(self.episode.stop, self.setup.horizon)
        self.round = self.player.play(clock, self.episode, self.round, until, end)
        if self.round < end:
            return None
        record = self.player.end_episode(clock, self.episode, self.round)
        if self.round < self.setup.horizon:
            self.episode = self.harness.calendar.episode(record.number + 1)
            self.player.begin(self.episode)
        return record

    def __str__(self) -> str:
        return f"the mechanism {self.harness.label}"

    def save(self) -> bytes:
        return save_role(self, self.harness.scope, self.setup)

    @staticmethod
    def restore(setup: SellerSetup, saved: bytes) -> "Seller":
        seller: Seller = load_role(saved, setup.mechanism.scope(), setup)
        return seller
