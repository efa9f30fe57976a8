"""Search for cases that break efficiency, individual rationality or truthfulness.

The search ranks deviations on a few seeds. Its winners are then measured on fresh ones, as the
best of many noisy figures is too high.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from dynvcg.engine.prepare import prepare
from dynvcg.model.market import Floats
from dynvcg.plugins.base import Choice
from dynvcg.plugins.catalogue import built_ins
from dynvcg.plugins.plugin import blame
from dynvcg.results.studies import AuditResult
from dynvcg.scenario.loading import Source
from dynvcg.scenario.scenario import Scenario
from dynvcg.strategies.base import Strategy, can_report
from dynvcg.study.audit import findings
from dynvcg.study.audit.search import DEFAULT_FAMILIES, Family
from dynvcg.study.audit.settings import AuditSettings
from dynvcg.study.common.matches import (
    Failure,
    Match,
    Replicate,
    measure,
    replicate_seeds,
    switch,
    utilities,
)
from dynvcg.study.common.reporting import match_table
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.seats import chosen_seats
from dynvcg.study.common.settings import StudyOptions, read_settings
from dynvcg.study.common.statistics import estimate, mean
from dynvcg.study.common.study import Found, Study, require_results

MOST_BIDDERS = 6  # audited when none are named
_RIVALS = (Choice("truthful"), Choice("shade", {"factor": 0.7}), Choice("overbid", {"factor": 1.5}))
_TRUTHFUL = 0  # the first entrant
Replicates = Sequence[Replicate]


class Case(NamedTuple):
    """A bidder, and the name of the way that her rivals play."""

    seat: int
    rivals: str


@dataclass(frozen=True)
class Candidate:
    """A deviation to try, as indexes into the families and the plan's entrants."""

    family: int
    entrant: int
    nearby: tuple["Candidate", ...] = ()  # tried where this one does well


def audit(
    scenario: Source,
    bidder: str | Sequence[str] | None = None,
    *,
    strategies: Sequence[object] | None = None,
    rivals: Sequence[object] | None = None,
    **options: Unpack[StudyOptions],
) -> AuditResult:
    """Test a mechanism's efficiency, individual rationality and truthfulness.

    `strategies` are the families to search, in which a list of numbers is a grid to try. `options`
    are those of the command: replicates, rounds, seed, out, backend and others.
    """
    given = {"bidders": bidder, "strategies": strategies, "rivals": rivals}
    loaded, settings = read_settings("audit", AuditSettings, scenario, options, **given)
    return Audit(loaded, settings).start(options)


class Audit(Study[AuditResult]):
    result = AuditResult

    def __init__(self, scenario: Scenario, settings: AuditSettings) -> None:
        setup, self.finalists = prepare(scenario), settings.finalists
        self.bidders = setup.model.auction.bidders
        if not settings.strategies:
            known = built_ins(Strategy)
            default = [
                c for c in DEFAULT_FAMILIES if not setup.offline or can_report(known[c.name]())
            ]
            settings = settings.model_copy(update={"strategies": default})
        super().__init__(scenario, settings)
        self.enter(scenario, setup, Choice("truthful"), "audit")
        self.rivals = {}
        for choice in settings.rivals or _RIVALS[: 3 if len(self.bidders) > 1 else 1]:
            entrant = self.enter(scenario, setup, choice, "audit.rivals")
            self.rivals[self.plan.entrants[entrant].label] = (entrant,) * len(self.bidders)
        own = tuple(self.plan.enter(player.strategy) for player in setup.players)
        if not settings.rivals and own not in self.rivals.values():
            self.rivals["as in the scenario"] = own
        self.seats = chosen_seats(
            setup, settings.bidders, MOST_BIDDERS, f"{self.source}: audit.bidders"
        )
        self.cases = [Case(*case) for case in product(self.seats, self.rivals)]

        largest = float(f"{self.market(scenario, scenario.seed).rewards.max():.2g}")
        with blame(f"{self.source}: audit.strategies"):
            self.families = [
                Family.of(choice, largest, scenario.loader.list_settings(choice, Strategy))
                for choice in settings.strategies or ()
            ]
        tries = sum(family.size for family in self.families) * settings.search_replicates
        tries += (min(self.finalists, len(self.families)) + 1) * settings.replicates
        advice = "bidders (--bidder NAME), strategies, rivals or replicates"
        self.check_size(tries * len(self.cases), len(self.bidders), advice)

        def candidate(family: int, choice: Choice) -> Candidate:
            return Candidate(family, self.enter(scenario, setup, choice, "audit.strategies"))

        self.candidates = [
            replace(
                candidate(f, member), nearby=tuple(candidate(f, c) for c in family.around(member))
            )
            for f, family in enumerate(self.families)
            for member in family.members()
        ]
        seeds = replicate_seeds(scenario.seed, settings.replicates)
        seeds += replicate_seeds(scenario.seed, settings.search_replicates, stream=1)
        replicates = self.add_replicates(scenario, setup, seeds)
        self.fresh = replicates[: settings.replicates]
        self.searched = replicates[settings.replicates :]
        self.stake = self.plan.stake()
        self.tolerance = settings.tolerance * self.stake
        epsilon = setup.promises.epsilon
        share = settings.welfare_tolerance if epsilon is None else max(epsilon, settings.tolerance)
        self.welfare_limit = share * self.stake

    def play(self, runner: MatchRunner) -> Found:
        tried = {case: list(self.candidates) for case in self.cases}
        runner.play(self._paired_matches(tried, self.searched), "matches of the search")
        for case, candidates in tried.items():
            leaders = self._leaders(runner, case, candidates)
            candidates += [near for leader in leaders for near in leader.nearby]
        searched = self._paired_matches(tried, self.searched)
        runner.play(searched, "matches of the finer search")
        winners = {case: self._leaders(runner, case, tried[case]) for case in self.cases}
        all_truthful = [
            Match(*replicate, (_TRUTHFUL,) * len(self.bidders)) for replicate in self.fresh
        ]
        finals = self._paired_matches(winners, self.fresh)
        runner.play([*all_truthful, *finals], "matches on fresh seeds")
        require_results(runner, any(winners.values()))

        efficiency = self._efficiency(runner.scores(all_truthful))
        rationality, earned = self._rationality(runner)
        search = self._search(runner, tried)
        deviations, gains = self._deviations(runner, winners)
        truthful = self._paired_matches({case: [] for case in self.cases}, self.fresh)
        missing = [
            sum(isinstance(runner.result(match), Failure) for match in set(matches))
            for matches in (all_truthful, truthful, searched + finals)
        ]
        found = {
            "efficiency": findings.efficiency(efficiency, self.welfare_limit, missing[0]),
            "rationality": findings.rationality(rationality, earned, self.tolerance, missing[1]),
            "truthfulness": findings.truthfulness(
                deviations, gains, self.tolerance, len(search), missing[2]
            ),
        }
        rationality = rationality.sort_values("utility", kind="stable", ignore_index=True)
        deviations = _best_first(deviations)
        negative = any(setup.model.rewards.min() < 0 for setup in self.plan.instances)
        audited = [self.bidders[seat] for seat in self.seats]
        rounds, bidders = self.heading["rounds"], len(self.bidders)
        matches = match_table(runner, [seed for _, seed in (*self.fresh, *self.searched)])
        in_search = matches["replicate"] >= len(self.fresh)
        matches.insert(1, "stage", np.where(in_search, "search", "fresh"))
        matches["replicate"] -= in_search * len(self.fresh)
        with_ci = deviations.assign(ci=deviations[["low", "high"]].to_numpy().tolist())
        summary = {
            "bidders": audited,
            "stake": self.stake,
            "tolerance": self.tolerance,
            "promises": {name: promise.summary() for name, promise in found.items()},
            "deviations": with_ci.drop(columns=["low", "high"]),
            "findings": list(findings.findings(found, rounds, audited, bidders, negative)),
        }
        return summary, {
            "deviations": deviations,
            "search": search,
            "rationality": rationality,
            "efficiency": efficiency,
            "matches": matches,
        }

    def _matches(self, case: Case, entrant: int, replicates: Replicates) -> list[Match]:
        profile = switch(self.rivals[case.rivals], case.seat, entrant)
        return [Match(*replicate, profile) for replicate in replicates]

    def _paired_matches(
        self, candidates: dict[Case, list[Candidate]], replicates: Replicates
    ) -> list[Match]:
        """Each case's matches, with the bidder truthful and with her playing each candidate."""
        return [
            match
            for case, own in candidates.items()
            for entrant in (_TRUTHFUL, *(candidate.entrant for candidate in own))
            for match in self._matches(case, entrant, replicates)
        ]

    def _effect(
        self, runner: MatchRunner, case: Case, entrant: int, replicates: Replicates
    ) -> tuple[Floats, Floats]:
        """By replicate: the gain over bidding truthfully, and 1 where allocations changed."""
        own, truthful = (
            runner.scores(self._matches(case, e, replicates)) for e in (entrant, _TRUTHFUL)
        )
        change = own - truthful
        return utilities(change)[:, case.seat], np.abs(np.sign(measure(change, "checksum")))

    def _leaders(self, runner: MatchRunner, case: Case, tried: list[Candidate]) -> list[Candidate]:
        """The best member of each of the best families. One that had no effect ranks last."""
        ranked = []
        for candidate in tried:
            gains, moved = self._effect(runner, case, candidate.entrant, self.searched)
            if np.isfinite(gains).all():
                ranked.append(((bool(gains.any() or moved.any()), gains.mean()), candidate))
        best: dict[int, Candidate] = {}
        for _, candidate in sorted(ranked, key=lambda entry: entry[0], reverse=True):
            best.setdefault(candidate.family, candidate)
        return list(best.values())[: self.finalists]

    def _row(self, runner: MatchRunner, case: Case, candidate: Candidate) -> dict[str, object]:
        return {
            "bidder": self.bidders[case.seat],
            "rivals": case.rivals,
            "strategy": self.plan.entrants[candidate.entrant].label,
            "family": self.families[candidate.family].choice.name,
            "gain": float(mean(self._effect(runner, case, candidate.entrant, self.searched)[0])),
        }

    def _search(self, runner: MatchRunner, tried: dict[Case, list[Candidate]]) -> pd.DataFrame:
        rows = [self._row(runner, case, one) for case, own in tried.items() for one in own]
        return _best_first(pd.DataFrame(rows).drop_duplicates())

    def _deviations(
        self, runner: MatchRunner, winners: dict[Case, list[Candidate]]
    ) -> tuple[pd.DataFrame, Floats]:
        """The table of finalists, and their gains on fresh seeds by [replicate, row]."""
        pairs = [(case, winner) for case, own in winners.items() for winner in own]
        effects = [self._effect(runner, case, one.entrant, self.fresh) for case, one in pairs]
        gains, moved = np.transpose(effects, (1, 2, 0))
        table = pd.DataFrame([self._row(runner, *pair) for pair in pairs])
        found = estimate(gains)
        table = table.assign(
            gain=found.mean,
            low=found.low,
            high=found.high,
            search_gain=table["gain"],
            changes_allocation=mean(moved),
        )
        return table, gains

    def _rationality(self, runner: MatchRunner) -> tuple[pd.DataFrame, Floats]:
        """The table of truthful bidders, and their utilities by [replicate, row]."""
        earned = np.column_stack(
            [
                utilities(runner.scores(self._matches(case, _TRUTHFUL, self.fresh)))[:, case.seat]
                for case in self.cases
            ]
        )
        utility, low, high = estimate(earned)
        rows = [(self.bidders[seat], rivals) for seat, rivals in self.cases]
        table = pd.DataFrame(rows, columns=["bidder", "rivals"])
        return table.assign(utility=utility, low=low, high=high), earned

    def _efficiency(self, scores: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "replicate": range(len(scores)),
                "seed": [seed for _, seed in self.fresh],
                "welfare": measure(scores, "welfare"),
                "offline_welfare": [
                    self.plan.instances[v].benchmark.welfare for v, _ in self.fresh
                ],
                "regret": measure(scores, "regret_welfare"),
            }
        )


def _best_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("gain", ascending=False, kind="stable", ignore_index=True)
