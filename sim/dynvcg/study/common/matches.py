"""Matches, and how a worker plays them. Workers import this, so it needs no pandas or pydantic."""

import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import NamedTuple, TypeAlias

import numpy as np

from dynvcg.engine.options import Options
from dynvcg.engine.run import Run
from dynvcg.engine.setup import Setup
from dynvcg.errors import DynvcgError, RoleLostError, StrategyError
from dynvcg.model.market import Floats
from dynvcg.plugins.plugin import Plugin
from dynvcg.results.scorecard import Scorecard
from dynvcg.strategies.base import Strategy
from dynvcg.time_limits import SlowCallError, TimeLimit

# A score is one vector: these, then each seat's utility, then each seat's payment.
MEASURES = (
    "welfare",
    "revenue",
    "seller_utility",
    "regret_welfare",
    "regret_seller",
    "regret_bidders",
    "episodes",
    "checksum",  # of the visits: equal when two matches allocated alike
)
_BATCH_SECONDS = 0.5  # after which a worker returns the rest of its batch
Profile: TypeAlias = tuple[int, ...]  # a strategy's number for each seat


class Match(NamedTuple):
    """One run of a study. `instance` and `entrants` are indexes into the Plan's lists."""

    instance: int
    seed: int
    entrants: Profile


class Batch(NamedTuple):
    """Matches for one worker, with the entrants that they need from `Plan.later`."""

    matches: Sequence[Match]
    later: dict[int, Plugin[Strategy]]


class Replicate(NamedTuple):
    """The market and the random numbers that a set of paired matches share."""

    instance: int
    seed: int


@dataclass(frozen=True)
class Failure:
    cause: str  # one line, the same whenever the match is played
    culprit: int | None = None  # the entrant whose strategy failed
    details: str = ""
    costly: bool = False  # whether it used up a time limit or ended a worker


Played: TypeAlias = Floats | Failure


def score_whole_run(card: Scorecard) -> Floats:
    final = {name: column[-1] for name, column in card.running().items()}
    final |= {"episodes": len(card.lengths), "checksum": zlib.crc32(card.visits.tobytes())}
    return np.array([*(final[name] for name in MEASURES), *final["utilities"], *final["payments"]])


@dataclass
class Plan:
    """What the matches of a study share. Each worker gets it once."""

    time_limit: float
    instances: list[Setup] = field(default_factory=list)
    entrants: list[Plugin[Strategy]] = field(default_factory=list)
    # Entrants that a study makes while it plays, with numbers below 0. They travel with a batch.
    later: dict[int, Plugin[Strategy]] = field(default_factory=dict)
    score: Callable[[Scorecard], Floats] = score_whole_run
    totals: int = len(MEASURES)  # the entries of a score that come before those of the seats

    def entrant(self, number: int) -> Plugin[Strategy]:
        return self.later[number] if number < 0 else self.entrants[number]

    def batch(self, matches: Sequence[Match]) -> Batch:
        return Batch(matches, {e: self.later[e] for m in matches for e in m.entrants if e < 0})

    def enter(self, strategy: Plugin[Strategy]) -> int:
        """Add a strategy, unless an equal one is there. Returns its index in `entrants`."""
        for number, entrant in enumerate(self.entrants):
            if entrant.matches(strategy):
                return number
        self.entrants.append(strategy)
        return len(self.entrants) - 1

    def stake(self) -> float:
        """The gains from trade per round, as a mean over the markets."""
        return fmean(setup.stretches.stake() for setup in self.instances)

    def labels(self, match: Match) -> list[str]:
        return [self.entrant(entrant).label for entrant in match.entrants]

    def setup(self, match: Match) -> Setup:
        setup = self.instances[match.instance]
        seats = zip(setup.players, match.entrants, strict=True)
        players = tuple(replace(player, strategy=self.entrant(e)) for player, e in seats)
        return replace(setup, players=players, seed=match.seed)


def switch(profile: Profile, seat: int, strategy: int) -> Profile:
    """The profile with another strategy in one seat."""
    return (*profile[:seat], strategy, *profile[seat + 1 :])


def replicate_seeds(seed: int, count: int, stream: int = 0) -> list[int]:
    """Seeds of 48 bits, which spreadsheets don't round. A larger `count` only adds seeds."""
    sequences = (np.random.SeedSequence(seed, spawn_key=(stream, r)) for r in range(count))
    return [int(sequence.generate_state(1, np.uint64)[0]) >> 16 for sequence in sequences]


def measure(scores: Floats, name: str) -> Floats:
    return scores[..., MEASURES.index(name)]


def utilities(scores: Floats) -> Floats:
    return np.split(scores[..., len(MEASURES) :], 2, axis=-1)[0]


def payments(scores: Floats) -> Floats:
    return np.split(scores[..., len(MEASURES) :], 2, axis=-1)[1]


def play_batch(plan: Plan, batch: Batch, backend: str, expendable: bool) -> list[Played | None]:
    """Play the batch's first few matches, and at least one. A result is None if an actor died.

    `expendable` allows ending this process to stop a strategy that hangs.
    """
    plan, stop = replace(plan, later=batch.later), time.monotonic() + _BATCH_SECONDS
    results: list[Played | None] = []
    for match in batch.matches:
        try:
            results.append(_score(plan, match, Options(backend), expendable))
        except RoleLostError:
            results.append(None)
        except DynvcgError as error:
            results.append(_failure(plan, match, error))
        if time.monotonic() >= stop:
            break
    return results


def _score(plan: Plan, match: Match, options: Options, expendable: bool) -> Floats:
    limit = TimeLimit(total=plan.time_limit, end_process=expendable)
    with closing(Run(plan.setup(match), options, limit=limit)) as run:
        return plan.score(run.finish())


def _failure(plan: Plan, match: Match, error: DynvcgError) -> Failure:
    if not isinstance(error, StrategyError):
        cause = str(error).splitlines()[-1]
        return Failure(cause, details=str(error), costly=isinstance(error, SlowCallError))
    seat = plan.instances[match.instance].model.auction.bidders.index(error.bidder)
    return Failure(error.reason, match.entrants[seat], str(error), costly=error.timed_out)
