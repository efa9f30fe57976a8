"""Play each strategy in every seat, against the others and against itself."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import pandas as pd

from dynvcg.engine.forecast import is_faster_by_counts
from dynvcg.engine.prepare import load_strategy, prepare
from dynvcg.engine.setup import Setup
from dynvcg.errors import InputError
from dynvcg.plugins.base import Choice
from dynvcg.results.studies import TournamentResult
from dynvcg.scenario.loading import Source
from dynvcg.scenario.scenario import Scenario
from dynvcg.strategies.base import is_stationary
from dynvcg.study.common.matches import Failure, replicate_seeds
from dynvcg.study.common.reporting import match_table
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.seats import chosen_seats
from dynvcg.study.common.settings import StudyOptions, read_settings
from dynvcg.study.common.study import Found, Study, require_results
from dynvcg.study.tournament import findings
from dynvcg.study.tournament.lineups import Lineups
from dynvcg.study.tournament.settings import TournamentSettings
from dynvcg.study.tournament.standings import EmpiricalGame, ties


def tournament(
    scenario: Source,
    strategies: Sequence[object] | None = None,
    *,
    bidder: str | Sequence[str] | None = None,
    profiles: int | None = None,
    **options: Unpack[StudyOptions],
) -> TournamentResult:
    """Rank strategies by their gain over truthful bidding, in every seat.

    A strategy is a name, a class, or a mapping of `name` and its settings. `bidder` names the seats
    that take part; the other bidders are truthful. `options` are those of the command: replicates,
    rounds, seed, out, backend and others.
    """
    given = {"strategies": strategies, "bidders": bidder, "profiles": profiles}
    loaded, settings = read_settings("tournament", TournamentSettings, scenario, options, **given)
    return Tournament(loaded, settings).start(options)


class Tournament(Study[TournamentResult]):
    result = TournamentResult

    def __init__(self, scenario: Scenario, settings: TournamentSettings) -> None:
        setup, self.budget = prepare(scenario), settings.profiles
        if not settings.strategies:
            own = {seat.strategy.label: seat.strategy for seat in scenario.seats}
            usual = Choice("shade"), Choice("q-learner" if setup.sealed else "overbid")
            settings = settings.model_copy(update={"strategies": [*own.values(), *usual]})
        if settings.use_counts and _suits_counts(scenario, setup, settings.strategies or ()):
            scenario = replace(scenario, sampling="counts")
            setup = prepare(scenario)
        super().__init__(scenario, settings)
        self.enter(scenario, setup, Choice("truthful"), "tournament")
        for choice in settings.strategies or ():
            self.enter(scenario, setup, choice, "tournament.strategies")
        labels = Counter(entrant.label for entrant in self.plan.entrants)
        if twice := [label for label, count in labels.items() if count > 1]:
            raise InputError(f"{self.source}: two different strategies are both named {twice[0]}")
        if len(labels) < 2:
            raise InputError(f"{self.source}: tournament.strategies: add one that is not truthful")
        bidders, place = len(setup.players), f"{self.source}: tournament.bidders"
        self.seats = chosen_seats(setup, settings.bidders, bidders, place)
        size = Lineups(len(labels), len(self.seats), self.budget).size
        advice = "bidders (--bidder NAME), strategies, profiles or replicates"
        self.check_size(size * settings.replicates, bidders, advice)
        self.seeds = replicate_seeds(scenario.seed, settings.replicates)
        self.replicates = self.add_replicates(scenario, setup, self.seeds)
        self.stake = self.plan.stake()
        self.tolerance = settings.tolerance * self.stake

    def play(self, runner: MatchRunner) -> Found:
        """Entrants that fail go unranked, and the rest are ranked as if they had not entered."""
        game = everyone = EmpiricalGame(
            runner, range(len(self.plan.entrants)), self.seats, self.replicates, self.budget
        )
        while out := {f.culprit for f in runner.failures().values()} & set(game.entrants[1:]):
            entrants = [entrant for entrant in game.entrants if entrant not in out]
            game = EmpiricalGame(runner, entrants, self.seats, self.replicates, self.budget)
        ranked = game.standings()
        require_results(runner, bool(ranked["gain"].notna().any()))
        comparisons = game.comparisons(list(ranked.index))
        tied = ties(comparisons, list(ranked["strategy"]))
        ranked.insert(0, "rank", pd.Index(range(1, len(ranked) + 1), dtype="Int64"))
        ranked["tied_with"] = [", ".join(map(str, ranks)) for ranks in tied]
        unranked = everyone.standings().drop(list(game.entrants)).assign(tied_with="")
        entrants = [*(game.entrants[strategy] for strategy in ranked.index), *unranked.index]
        standings = pd.concat([ranked, unranked], ignore_index=True)
        standings = standings.assign(**_match_counts(runner, entrants))
        profiles, stable = game.profiles(self.tolerance)
        dynamics, population = game.dynamics()
        summary = {
            "bidders": game.bidders,
            "design": "full" if game.lineups.full else "sample",
            "stake": self.stake,
            "tolerance": self.tolerance,
            "standings": standings,
            "equilibria": [
                {bidder: game.labels[own] for bidder, own in zip(game.bidders, p, strict=True)}
                for p in stable
            ],
            "population": population,
            "findings": ["Only truthful bidding finished its matches."],
        }
        if len(ranked) > 1:
            truthful = profiles.iloc[0]
            summary["findings"] = [
                *findings.ranking(ranked, tied),
                findings.truthful_equilibrium(truthful, self.tolerance, len(unranked)),
                findings.equilibria(profiles, game.lineups.full),
                *findings.population(population, self.tolerance, ranked, tied),
                *findings.coverage(game.bidders, len(self.plan.instances[0].players)),
            ]
        return summary, {
            "standings": standings,
            "comparisons": comparisons,
            "seats": game.seats(),
            "payoffs": game.payoffs(),
            "profiles": profiles.sort_values("gain", kind="stable", ignore_index=True),
            "dynamics": dynamics,
            "matches": match_table(runner, self.seeds),
        }


def _suits_counts(scenario: Scenario, setup: Setup, entrants: Sequence[Choice]) -> bool:
    place = f"{scenario.source}: tournament.strategies"
    plugins = [load_strategy(scenario.loader, one, setup.order, place) for one in entrants]
    plugins += [player.strategy for player in setup.players]
    return is_faster_by_counts(setup) and all(is_stationary(plugin.build()) for plugin in plugins)


def _match_counts(runner: MatchRunner, entrants: Sequence[int]) -> dict[str, list[int]]:
    """For each entrant, how many of her matches were played and how many are missing."""
    played, missing = Counter[int](), Counter[int]()
    for match in runner.asked:
        failed = isinstance(runner.result(match), Failure)
        (missing if failed else played).update(set(match.entrants))
    return {"matches": [played[e] for e in entrants], "missing": [missing[e] for e in entrants]}
