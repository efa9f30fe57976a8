"""The cases of an audit, and the matches that measure a deviation in one of them."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from dynvcg.model.market import Floats
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import Installed, Plugin
from dynvcg.strategies.base import is_stationary
from dynvcg.strategies.lie import Lie, Rule
from dynvcg.study.common.matches import Match, Profile, Replicate, measure, utilities
from dynvcg.study.common.runner import MatchRunner

Seats: TypeAlias = tuple[int, ...]


class Case(NamedTuple):
    """Who deviates, against whom, and to what end.

    - `truthfulness`: one bidder, for her own gain.
    - `coalition`: its members, for their joint gain.
    - `rationality`: a truthful bidder's rivals, for her loss.
    """

    kind: Literal["truthfulness", "coalition", "rationality"]
    scored: Seats  # whose utility is measured
    liars: tuple[Seats, ...]  # the seats in each group follow the same rules
    rivals: str  # the name of the way that the others play
    profile: Profile  # before any deviation


class LiePart(NamedTuple):
    """One rule of a lie, and the index of the group of liars who follow it."""

    liar: int
    rule: Rule


@dataclass(frozen=True)
class Member:
    """A member of a named family, which all the liars play."""

    family: str
    entrant: int
    choice: Choice = field(compare=False)


Parts: TypeAlias = tuple[LiePart, ...]  # a lie; with no parts, it is no deviation
Deviation: TypeAlias = Member | Parts


class Trial(NamedTuple):
    """A deviation in a case, on some replicates."""

    case: Case
    deviation: Deviation
    replicates: Sequence[Replicate]


def rules_of(parts: Parts, liar: int) -> tuple[Rule, ...]:
    return tuple(part.rule for part in parts if part.liar == liar)


class Trials:
    """Plays trials, and reads their results.

    `by_counts` gives the instances that have a faster twin, which is sampled by counts.
    """

    def __init__(self, runner: MatchRunner, by_counts: Mapping[int, int]) -> None:
        self.runner, self._by_counts = runner, by_counts
        self._lies: dict[tuple[Rule, ...], int] = {}
        self._profiles: dict[tuple[Case, Deviation], tuple[Profile, bool]] = {}
        self._needs_rounds = {
            number
            for number, plugin in enumerate(runner.plan.entrants)
            if not (plugin.built_in and is_stationary(plugin.build()))
        }

    def play(self, trials: Iterable[Trial], unit: str = "matches") -> None:
        self.runner.play((match for trial in trials for match in self.matches(trial)), unit)

    def matches(self, trial: Trial) -> list[Match]:
        """The matches with the deviation, and then those that they are compared with."""
        profile, may_count = self._profile(trial.case, trial.deviation)
        twins = self._by_counts if may_count else {}
        return [
            Match(twins.get(instance, instance), seed, entrants)
            for entrants in (profile, trial.case.profile)[: 1 + (trial.case.kind != "rationality")]
            for instance, seed in trial.replicates
        ]

    def gains(self, trial: Trial) -> Floats:
        """By replicate: the liars' gain, or the truthful bidder's loss. NaN if a match failed."""
        scores = self.runner.scores(self.matches(trial))
        earned = utilities(scores)[:, list(trial.case.scored)].sum(axis=1)
        if trial.case.kind == "rationality":
            return np.asarray(-earned)
        return np.asarray(np.subtract(*np.split(earned, 2)))

    def changes_allocation(self, trial: Trial) -> Floats:
        """By replicate: 1 if the liars changed the counts of states and allocations, or else 0."""
        checksums = measure(self.runner.scores(self.matches(trial)), "checksum")
        return np.asarray(np.abs(np.sign(np.subtract(*np.split(checksums, 2)))))

    def entrants(self, case: Case, deviation: Deviation) -> list[int]:
        """The number of the strategy that each group of liars plays."""
        if isinstance(deviation, Member):
            return [deviation.entrant] * len(case.liars)
        rules = (rules_of(deviation, liar) for liar in range(len(case.liars)))
        return [
            self._enter(own) if own else case.profile[seats[0]]
            for own, seats in zip(rules, case.liars, strict=True)
        ]

    def _profile(self, case: Case, deviation: Deviation) -> tuple[Profile, bool]:
        if (case, deviation) not in self._profiles:
            profile = list(case.profile)
            for seats, entrant in zip(case.liars, self.entrants(case, deviation), strict=True):
                for seat in seats:
                    profile[seat] = entrant
            self._profiles[case, deviation] = tuple(profile), self._needs_rounds.isdisjoint(profile)
        return self._profiles[case, deviation]

    def _enter(self, rules: tuple[Rule, ...]) -> int:
        """Add a lie to the plan. Its number comes from its rules, so a resume keeps it."""
        if rules not in self._lies:
            number = -1 - int(hashlib.sha256(repr(rules).encode()).hexdigest()[:15], 16)
            self._lies[rules] = number
            label = f"lie {len(self._lies)}"
            self.runner.plan.later[number] = Plugin(label, Installed.of(Lie), {"rules": rules})
            if not Lie(rules).stationary:
                self._needs_rounds.add(number)
        return self._lies[rules]
