"""Which strategy wins? Each takes every seat, against the others and against itself."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pandas as pd

from dynvcg.engine.prepare import prepare
from dynvcg.errors import InputError
from dynvcg.plugins.base import Choice
from dynvcg.results.studies import TournamentResult
from dynvcg.scenario.scenario import Scenario
from dynvcg.study.common.matches import Failure, replicate_seeds
from dynvcg.study.common.reporting import interval, match_table
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.settings import TournamentSettings, check_size
from dynvcg.study.common.study import Found, Study, require_results
from dynvcg.study.tournament.lineups import Lineups
from dynvcg.study.tournament.standings import EmpiricalGame, ties
from dynvcg.wording import listed, number

_USUAL = (Choice("shade"), Choice("overbid"))  # beside truthful bidding and the scenario's own


class Tournament(Study):
    result = TournamentResult

    def __init__(self, scenario: Scenario, settings: TournamentSettings) -> None:
        if not settings.strategies:
            own = {seat.strategy.label: seat.strategy for seat in scenario.seats}
            settings = settings.model_copy(update={"strategies": [*own.values(), *_USUAL]})
        super().__init__(scenario, settings)
        setup, self.budget = prepare(scenario), settings.profiles
        self.enter(scenario, setup, Choice("truthful"), "tournament")
        for choice in settings.strategies or ():
            self.enter(scenario, setup, choice, "tournament.strategies")
        labels = Counter(entrant.label for entrant in self.plan.entrants)
        if twice := [label for label, count in labels.items() if count > 1]:
            raise InputError(f"{self.source}: two different strategies are both named {twice[0]}")
        if len(labels) < 2:
            raise InputError(f"{self.source}: tournament.strategies: add one that is not truthful")
        size = Lineups(len(labels), len(setup.players), self.budget).size
        check_size(scenario, size * settings.replicates, "strategies, profiles or replicates")
        self.seeds = replicate_seeds(scenario.seed, settings.replicates)
        self.replicates = list(
            zip(self.instances(scenario, setup, self.seeds), self.seeds, strict=True)
        )
        self.stake = self.plan.stake()
        self.tolerance = settings.tolerance * self.stake

    def play(self, runner: MatchRunner) -> Found:
        """Entrants that fail go unranked, and the rest are ranked as if they had not entered."""
        game = everyone = EmpiricalGame(
            runner, range(len(self.plan.entrants)), self.replicates, self.budget
        )
        while out := {f.culprit for f in runner.failures().values()} & set(game.entrants[1:]):
            entrants = [entrant for entrant in game.entrants if entrant not in out]
            game = EmpiricalGame(runner, entrants, self.replicates, self.budget)
        ranked = game.standings()
        require_results(runner, bool(ranked["gain"].notna().any()))
        comparisons = game.comparisons(list(ranked.index))
        tied = ties(comparisons, list(ranked["strategy"]))
        ranked.insert(0, "rank", pd.Index(range(1, len(ranked) + 1), dtype="Int64"))
        ranked["tied_with"] = [", ".join(map(str, ranks)) for ranks in tied]
        unranked = everyone.standings().drop(list(game.entrants)).assign(tied_with="")
        standings = self._with_counts(pd.concat([ranked, unranked], ignore_index=True), runner)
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
            summary["findings"] = [
                *_ranking(ranked, tied, game.labels[0]),
                *_stability(game, profiles, self.tolerance),
                *_population(population, self.tolerance, list(ranked["strategy"]), tied),
            ]
        return summary, {
            "standings": standings,
            "comparisons": comparisons,
            "seats": game.seats(),
            "payoffs": game.payoffs(),
            "profiles": profiles,
            "dynamics": dynamics,
            "matches": match_table(runner, self.seeds),
        }

    def _with_counts(self, standings: pd.DataFrame, runner: MatchRunner) -> pd.DataFrame:
        played, missing = Counter[str](), Counter[str]()
        for match in runner.asked:
            failed = isinstance(runner.result(match), Failure)
            (missing if failed else played).update(set(self.plan.labels(match)))
        labels = standings["strategy"]
        return standings.assign(
            matches=[played[label] for label in labels],
            missing=[missing[label] for label in labels],
        )


def _ranking(ranked: pd.DataFrame, tied: list[list[int]], truthful: str) -> Iterator[str]:
    labels = list(ranked["strategy"])
    best = ranked[ranked["strategy"] != truthful].iloc[0]
    gain = f"{number(best['gain'])} a round ({interval(best['gain_low'], best['gain_high'])})"
    if labels[0] == truthful:
        yield f"Truthful bidding ranks first. A switch to the runner-up, {labels[1]}, gains {gain}."
    else:
        yield f"{labels[0]} ranks first: over truthful bidding in the same seat it gains {gain}."
    close = [f"{rank} and {rank + 1}" for rank, others in enumerate(tied, 1) if rank + 1 in others]
    if close:
        yield f"These replicates can't tell apart ranks {', nor '.join(close)}."
    elif not any(tied):
        yield "Every rank can be told from every other."
    worst = ranked.sort_values("welfare_effect", kind="stable").iloc[0]
    if worst["welfare_effect_high"] < 0:
        yield (
            f"{worst['strategy']} costs the market most: one bidder who adopts it changes welfare "
            f"by {number(worst['welfare_effect'])} and revenue by "
            f"{number(worst['revenue_effect'])} a round."
        )


def _stability(game: EmpiricalGame, profiles: pd.DataFrame, tolerance: float) -> Iterator[str]:
    honest = " | ".join(game.labels[:1] * len(game.bidders))
    row = profiles[profiles["profile"] == honest].iloc[0]
    is_it = {"yes": "is", "no": "is not", "unclear": "may or may not be"}[row["equilibrium"]]
    if len(game.entrants) < len(game.runner.plan.entrants):
        is_it += ", among the strategies that finished,"
    doubt = ""
    if row["equilibrium"] == "unclear" and row["low"] > tolerance:
        doubt = "; among so many deviations that may be chance"
    yield (
        f"Truthful bidding by all {is_it} an equilibrium, to within {number(tolerance)} a round: "
        f"the deciding deviation, {row['deviation']} by {row['bidder']}, gains "
        f"{number(row['gain'])} ({interval(row['low'], row['high'])}){doubt}."
    )
    among = "profiles" if game.lineups.full else "profiles in which all play alike"
    counts = Counter(profiles["equilibrium"])
    yield (
        f"Approximate equilibria among the {len(profiles):,} {among}: {counts['yes']:,} yes, "
        f"{counts['no']:,} no and {counts['unclear']:,} unclear."
    )


def _population(
    population: dict[str, Any], tolerance: float, ranked: list[str], tied: list[list[int]]
) -> Iterator[str]:
    shares = sorted(population["shares"].items(), key=lambda item: -item[1])
    if left := [f"{share:.0%} {label}" for label, share in shares if share >= 0.005]:
        moving = ", and is still moving" * (population["gain"] > tolerance)
        leader, doubt = shares[0][0], ""
        if rivals := [ranked[rank - 1] for rank in tied[ranked.index(leader)]]:
            doubt = (
                f" That may be chance: these replicates can't tell {leader} from {listed(rivals)}."
            )
        yield f"A population that copies what pays ends as {listed(left, 5)}{moving}.{doubt}"
