"""Play each mechanism on the same seeds, and set the results side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import Unpack

import pandas as pd

from dynvcg.engine.prepare import prepare
from dynvcg.errors import InputError
from dynvcg.mechanisms.base import BaseMechanism
from dynvcg.mechanisms.sealed import SealedBid
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import Plugin, blame
from dynvcg.results.studies import CompareResult
from dynvcg.scenario.loading import Source
from dynvcg.scenario.scenario import Scenario
from dynvcg.strategies.base import Strategy
from dynvcg.study.common.matches import Match, Profile, Replicate, replicate_seeds
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.settings import StudyOptions, read_settings
from dynvcg.study.common.study import Found, Study, require_results
from dynvcg.study.compare import bidders, periods
from dynvcg.study.compare.findings import findings
from dynvcg.study.compare.settings import (
    DEFAULT_MECHANISMS,
    OWN,
    SEALED_ROUNDS,
    SEALED_ROUNDS_WITH_EVENTS,
    SUITED,
    CompareSettings,
)
from dynvcg.study.compare.tables import MechanismScores, tables


def compare(
    scenario: Source,
    mechanisms: Sequence[object] | None = None,
    *,
    strategy: object = None,
    **options: Unpack[StudyOptions],
) -> CompareResult:
    """Set mechanisms side by side, for welfare, revenue and each bidder's utility.

    `strategy` is "suited" (the default), "own" for the scenario's, or one that all bidders play.
    `options` are those of the command: replicates, rounds, seed, out, backend and others.
    """
    given = {"mechanisms": mechanisms, "strategy": strategy}
    loaded, settings = read_settings("compare", CompareSettings, scenario, options, **given)
    return Comparison(loaded, settings).start(options)


@dataclass
class Entry:
    """A mechanism, and who plays it."""

    label: str
    reason: str  # for these bidders
    replicates: list[Replicate]
    profile: Profile | None  # None until the search has found it
    search: list[Replicate]


class Comparison(Study[CompareResult]):
    result = CompareResult

    def __init__(self, scenario: Scenario, settings: CompareSettings) -> None:
        super().__init__(scenario, settings)
        self.whole_run = scenario.has_events  # then the last half doesn't stand for the rest
        self.plan.score = partial(periods.score_by_period, whole_run=self.whole_run)
        self.plan.totals = periods.TOTALS
        self.tolerance, self.shades = settings.tolerance, list[int]()
        self.entries: list[Entry] = []
        self.left_out: dict[str, str] = {}
        listed = settings.mechanisms or [scenario.mechanism, *map(Choice, DEFAULT_MECHANISMS)]
        seen: list[tuple[Plugin[BaseMechanism], str]] = []
        most = 2 * len(listed) * settings.replicates  # with truthful bidders too
        self.check_size(most, len(scenario.seats), "mechanisms or replicates")
        for written in listed:
            choice, plugin, strategy = _load(scenario, written, settings.strategy)
            if any(plugin.matches(other) and strategy.label == who for other, who in seen):
                continue
            seen.append((plugin, strategy.label))
            label = choice.label + f" with {strategy.label}" * ("strategy" in written.settings)
            declared, played = plugin.build(), replace(scenario, mechanism=choice)
            has_feedback = "feedback" in signature(type(declared)).parameters
            free = has_feedback and "feedback" not in choice.settings
            try:
                if isinstance(declared, SealedBid):
                    played = _with_sealed_rounds(played, strategy, settings.sealed_rounds)
                self.entries.append(self._entry(label, played, strategy, free, settings.replicates))
            except InputError as error:
                cause = str(error).removeprefix(f"{self.source}: ")
                self.left_out[label] = cause.rstrip(".")
        if not self.entries:
            causes = "".join(f"\n{label}: {cause}." for label, cause in self.left_out.items())
            raise InputError(f"{self.source}: none of the mechanisms can be played.{causes}")

    def _entry(
        self, label: str, scenario: Scenario, strategy: Choice, free_feedback: bool, count: int
    ) -> Entry:
        """Enter a mechanism. With `free_feedback`, it tells the bid to win if bidders need that."""
        seeds, own = replicate_seeds(scenario.seed, count), [s.strategy for s in scenario.seats]
        seats = tuple(replace(seat, strategy=bidders.TRUTHFUL) for seat in scenario.seats)
        scenario = replace(scenario, seats=seats, model=self.market(scenario, seeds[0]))
        setup = prepare(scenario)
        if setup.too_short:
            raise InputError(setup.too_short)
        terms = setup.order.sale_terms
        can_tell = bool(terms and terms.known_price and (terms.tells_bid_to_win or free_feedback))
        choices, reason = bidders.suited(setup, can_tell)
        if strategy != SUITED:
            choices = own if strategy == OWN else [strategy] * len(seats)
            reason = "you chose the scenario's strategies" if strategy == OWN else "you chose that"
        distinct = {id(choice): choice for choice in choices or ()}
        with blame(self.source):
            built = [scenario.loader.load(c, Strategy).build() for c in distinct.values()]
        if can_tell and any(one.needs_bid_to_win for one in built):
            told = {**scenario.mechanism.settings, "feedback": "bid-to-win"}
            scenario = replace(scenario, mechanism=Choice(scenario.mechanism.target, told))
            setup = prepare(scenario)
        numbers = {key: self.enter(scenario, setup, c, "strategy") for key, c in distinct.items()}
        self.truthful = self.enter(scenario, setup, bidders.TRUTHFUL, "strategy")
        replicates = self.add_replicates(scenario, setup, seeds)
        if choices:
            return Entry(label, reason, replicates, tuple(numbers[id(c)] for c in choices), [])
        self.shades = [self.enter(scenario, setup, shade, "strategy") for shade in bidders.SHADES]
        fresh = replicate_seeds(scenario.seed, bidders.SEARCH_REPLICATES, stream=1)
        return Entry(label, reason, replicates, None, self.add_replicates(scenario, setup, fresh))

    def play(self, runner: MatchRunner) -> Found:
        played, honest = [], []
        for entry in self.entries:
            setup = self.plan.instances[entry.replicates[0].instance]
            seats = len(setup.players)
            profile = entry.profile
            profile = profile or (bidders.best_shade(runner, entry.search, self.shades),) * seats
            played.append([Match(*one, profile) for one in entry.replicates])
            honest.append([Match(*one, (self.truthful,) * seats) for one in entry.replicates])
        runner.play((m for row in zip(*played, *honest, strict=True) for m in row), "runs")
        samples = [
            MechanismScores.of(runner, entry.label, entry.reason, matches, truthful, self.whole_run)
            for entry, matches, truthful in zip(self.entries, played, honest, strict=True)
        ]
        failed = {s.label: "all its matches failed" for s in samples if s.is_empty}
        samples = [sample for sample in samples if not sample.is_empty]
        require_results(runner, bool(samples))
        stake = self.plan.stake()
        found = tables(samples, self.tolerance * stake)
        left_out = list((self.left_out | failed).items())
        found["left_out"] = pd.DataFrame(left_out, columns=["mechanism", "cause"], dtype="string")
        return {
            "stake": stake,
            "tolerance": self.tolerance,
            **({"whole_run": True} if self.whole_run else {}),
            **{name: found[name] for name in ("mechanisms", "utilities", "left_out")},
            "findings": list(findings(samples, found, self.tolerance * stake)),
        }, found


def _load(
    scenario: Scenario, written: Choice, usual: Choice
) -> tuple[Choice, Plugin[BaseMechanism], Choice]:
    """An entry of `mechanisms`: its choice, that choice loaded, and its bidders' strategy.

    A mistake here stops the study, whereas a mechanism that doesn't suit the market is left out.
    """
    own = dict(written.settings)
    with blame(f"{scenario.source}: compare: {written.name}"):
        strategy = Choice.of(own.pop("strategy", usual))
        if strategy not in (SUITED, OWN):
            scenario.loader.load(strategy, Strategy)
        choice = Choice(written.target, own)
        return choice, scenario.loader.load(choice, BaseMechanism), strategy


def _with_sealed_rounds(scenario: Scenario, strategy: Choice, given: int | None) -> Scenario:
    """Sealed bids are played round by round. With suited bidders, a long run is cut short."""
    longest = SEALED_ROUNDS_WITH_EVENTS if scenario.has_events else SEALED_ROUNDS
    rounds = given or (min(scenario.rounds, longest) if strategy == SUITED else scenario.rounds)
    if scenario.has_events and rounds != scenario.rounds:
        raise InputError(
            "with events or budgets, all mechanisms must play the same rounds. "
            f"Set compare.sealed_rounds to {scenario.rounds:,}"
        )
    return replace(scenario, sampling="rounds", rounds=rounds)
