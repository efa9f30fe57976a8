"""Search for cases that break efficiency, individual rationality or truthfulness.

The search ranks deviations on its own seeds. Its winners are then measured on fresh ones, as the
best of many noisy figures is too high.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from dynvcg.engine.forecast import is_faster_by_counts
from dynvcg.engine.prepare import prepare
from dynvcg.engine.setup import Setup
from dynvcg.model.market import Floats
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import blame
from dynvcg.results.studies import AuditResult
from dynvcg.scenario.loading import Source
from dynvcg.scenario.scenario import Scenario
from dynvcg.strategies.base import Strategy
from dynvcg.study.audit import choosing, findings
from dynvcg.study.audit.cases import Case, Deviation, Trial, Trials
from dynvcg.study.audit.families import Family, Grids, default_families
from dynvcg.study.audit.search import MOST_SEEDS, Search, Tried, run_together
from dynvcg.study.audit.settings import AuditSettings
from dynvcg.study.audit.space import Space
from dynvcg.study.audit.tables import Finalist, Tables, as_stored, as_summary, best_first
from dynvcg.study.audit.verdicts import LEAST_IF_ZERO, Measured, looks, measure_until_clear
from dynvcg.study.common.matches import Profile, measure, replicate_seeds
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.seats import chosen_seats
from dynvcg.study.common.settings import StudyOptions, read_settings
from dynvcg.study.common.study import Found, Study, require_results

MOST_BIDDERS = 6  # audited when none are named
_RIVALS = (Choice("truthful"), Choice("shade", {"factor": 0.7}), Choice("overbid", {"factor": 1.5}))
_SHARES = {"truthfulness": 1.0, "coalition": 1.0, "rationality": 0.3}  # of a kind's best case


def audit(
    scenario: Source,
    bidder: str | Sequence[str] | None = None,
    *,
    strategies: Sequence[object] | None = None,
    rivals: Sequence[object] | None = None,
    coalitions: Sequence[Sequence[str]] | None = None,
    effort: float | None = None,
    **options: Unpack[StudyOptions],
) -> AuditResult:
    """Test a mechanism's efficiency, individual rationality and truthfulness.

    `effort` multiplies the matches of the search for lies. It is 1, or 0 if `strategies` names the
    families to try, in which a list of numbers is a grid. A coalition is a list of bidders.
    `options` are those of the command: replicates, rounds, seed, out, backend and others.
    """
    given: dict[str, object] = {"bidders": bidder, "strategies": strategies, "rivals": rivals}
    given |= {"coalitions": coalitions, "effort": effort}
    loaded, settings = read_settings("audit", AuditSettings, scenario, options, **given)
    return Audit(loaded, settings).start(options)


class Audit(Study[AuditResult]):
    result = AuditResult

    def __init__(self, scenario: Scenario, settings: AuditSettings) -> None:
        setup, self._folder = prepare(scenario), scenario.loader.folder
        self._effort = (
            float(not settings.strategies) if settings.effort is None else settings.effort
        )
        strategies = settings.strategies or default_families(setup)
        super().__init__(
            scenario, settings.model_copy(update={"strategies": strategies, "effort": self._effort})
        )
        self.enter(scenario, setup, Choice("truthful"), "audit")
        self._rivals = settings.rivals or _RIVALS
        self._cases = self._choose_cases(scenario, setup, settings)
        self._budget = choosing.search_matches(setup, self._effort)
        most = max(LEAST_IF_ZERO, round(16 * settings.replicates * self._effort))
        self._looks = looks(settings.replicates, settings.most_replicates or min(most, 100_000))

        largest = float(f"{self.market(scenario, scenario.seed).rewards.max():.2g}")
        with blame(f"{self.source}: audit.strategies"):
            families = [
                Family.of(choice, largest, scenario.loader.list_settings(choice, Strategy))
                for choice in strategies
            ]
        tries = sum(family.size for family in families) * settings.search_replicates
        tries += (min(settings.finalists, len(families)) + 2) * settings.replicates
        advice = "bidders (--bidder NAME), strategies, rivals or replicates, or a lower --effort"
        self.check_size(tries * len(self._cases) + self._budget, len(setup.players), advice)
        self._grids = Grids(
            families,
            lambda choice: self.enter(scenario, setup, choice, "audit.strategies"),
            settings.search_replicates,
            settings.finalists,
        )

        seeds = replicate_seeds(scenario.seed, self._looks[-1])
        searched = max(settings.search_replicates, MOST_SEEDS * bool(self._effort))
        seeds += replicate_seeds(scenario.seed, searched, stream=1)
        replicates = self.add_replicates(scenario, setup, seeds)
        self._fresh, self._searched = replicates[:-searched], replicates[-searched:]
        self._stake = self.plan.stake()
        self._tolerance = settings.tolerance * self._stake
        epsilon = setup.promises.epsilon
        share = settings.welfare_tolerance if epsilon is None else max(epsilon, settings.tolerance)
        self._welfare_limit = share * self._stake
        self._by_counts = self._add_twins_by_counts() if self._effort else {}

    def _choose_cases(self, scenario: Scenario, setup: Setup, given: AuditSettings) -> list[Case]:
        count = len(setup.players)
        rivals: dict[str, Profile] = {}
        for choice in given.rivals or _RIVALS[: 3 if count > 1 else 1]:
            entrant = self.enter(scenario, setup, choice, "audit.rivals")
            rivals[self.plan.entrants[entrant].label] = (entrant,) * count
        own = tuple(self.plan.enter(player.strategy) for player in setup.players)
        if not given.rivals and own not in rivals.values():
            rivals["as in the scenario"] = own
        seats = chosen_seats(setup, given.bidders, MOST_BIDDERS, f"{self.source}: audit.bidders")
        return [
            *choosing.bidders_cases(seats, rivals),
            *choosing.harm_cases(setup, seats if self._effort else []),
            *choosing.coalition_cases(setup, given.coalitions, f"{self.source}: audit.coalitions"),
        ]

    def _add_twins_by_counts(self) -> dict[int, int]:
        instances, twins = self.plan.instances, {}
        for number, setup in enumerate(instances.copy()):
            if is_faster_by_counts(setup):
                twins[number] = len(instances)
                instances.append(replace(setup, order=replace(setup.order, sampling="counts")))
        return twins

    def play(self, runner: MatchRunner) -> Found:
        trials = Trials(runner, self._by_counts)
        tried = {case: Tried(trials, case, self._searched) for case in self._cases}
        searches = self._search(trials, tried)
        finalists = self._finalists(tried, searches)
        require_results(runner, bool(finalists["truthfulness"]))
        found = {kind: self._measure(trials, rows) for kind, rows in finalists.items()}
        scores, regrets = self._efficiency(trials)

        def gaps(kind: str) -> findings.Gaps:
            doubtful = sum(len(s.doubtful()) for case, s in searches.items() if case.kind == kind)
            missing = sum(int(np.isnan(row).sum()) for row in found[kind].rows)
            return findings.Gaps(_failures(tried, kind) + missing, doubtful)

        write = Tables(trials, self._fresh, self._folder)
        deviations = write.deviations(finalists["truthfulness"], found["truthfulness"])
        rationality = write.rationality(finalists["rationality"], found["rationality"])
        coalitions = best_first(write.coalitions(finalists["coalition"], found["coalition"]))
        efficiency = write.efficiency(scores)
        scope = self._scope(tried, searches)
        promises = {
            "efficiency": findings.efficiency(
                efficiency, regrets, findings.Gaps(int(np.isnan(regrets.rows).sum()))
            ),
            "rationality": findings.rationality(
                rationality, found["rationality"], gaps("rationality")
            ),
            "truthfulness": findings.truthfulness(
                deviations, found["truthfulness"], gaps("truthfulness"), scope
            ),
        }
        rationality = rationality.sort_values("utility", kind="stable", ignore_index=True)
        deviations = best_first(deviations)
        bidders = self.plan.instances[0].model.auction.bidders
        seats = {case.scored[0] for case in self._cases if case.kind == "truthfulness"}
        audited = [bidders[seat] for seat in sorted(seats)]
        negative = any(setup.model.rewards.min() < 0 for setup in self.plan.instances)
        summary = {
            "bidders": audited,
            "stake": self._stake,
            "tolerance": self._tolerance,
            "effort": self._effort,
            "searched": scope,
            "promises": {name: promise.summary() for name, promise in promises.items()},
            "deviations": as_summary(deviations),
            "rationality": as_summary(rationality),
            "coalitions": as_summary(coalitions),
            "replay": write.replay(deviations, self._rivals),
            "findings": [
                *findings.findings(
                    promises, self.heading["rounds"], audited, len(bidders), negative
                ),
                *findings.budgets(self.plan.instances[0]),
                *findings.coalition_findings(coalitions, self._tolerance),
            ],
        }
        return summary, {
            "deviations": as_stored(deviations),
            "search": write.search(tried.values()),
            "rationality": as_stored(rationality),
            "coalitions": as_stored(coalitions),
            "reports": write.reports(finalists, found),
            "efficiency": efficiency,
            "matches": write.matches(self._searched),
        }

    def _search(self, trials: Trials, tried: dict[Case, Tried]) -> dict[Case, Search]:
        """Try the families and the probes in every case. The best cases get most of the rest."""
        instance, seed = self._searched[0]
        setup, same_market = self.plan.instances[instance], self.markets == "own"
        searches = {
            case: Search(tried[case], Space(setup, case, same_market), self._tolerance, seed)
            for case in (self._cases if self._effort else ())
        }
        named = [tried[case] for case in self._cases if case.kind != "rationality"]
        first = len(named) * self._grids.matches + 2 * sum(len(s.probes) for s in searches.values())
        with trials.runner.stage(first + self._budget, "matches of the search"):
            stages = [*map(self._grids.search, named), *(s.screen() for s in searches.values())]
            run_together(trials, stages)
            shares: dict[Case, float] = {}
            for case in sorted(searches, key=lambda case: -searches[case].gain):
                rank = 1 + sum(other.kind == case.kind != "coalition" for other in shares)
                shares[case] = _SHARES[case.kind] / rank
            each = self._budget / (sum(shares.values()) or 1)
            run_together(trials, (searches[c].improve(round(each * shares[c])) for c in searches))
        return searches

    def _finalists(
        self, tried: dict[Case, Tried], searches: dict[Case, Search]
    ) -> dict[str, list[Finalist]]:
        finalists: dict[str, list[Finalist]] = {kind: [] for kind in _SHARES}
        for case, own in tried.items():
            found: list[Deviation] = [searches[case].best] if case in searches else []
            for deviation in [*found, *self._grids.leaders(own)]:
                if own.mean(deviation) > -np.inf:
                    finalists[case.kind].append(Finalist(case, deviation, own.mean(deviation)))
            if case.kind == "truthfulness":
                finalists["rationality"].append(
                    Finalist(case._replace(kind="rationality"), (), np.nan)
                )
        return finalists

    def _measure(self, trials: Trials, finalists: Sequence[Finalist]) -> Measured:
        def play(rows: Sequence[int], size: int) -> list[Floats]:
            wanted = [Trial(*finalists[row][:2], self._fresh[:size]) for row in rows]
            trials.play(wanted, "matches on fresh seeds")
            return [trials.gains(trial) for trial in wanted]

        budget = self._budget // 2 + LEAST_IF_ZERO * len(finalists)
        return measure_until_clear(play, len(finalists), self._tolerance, self._looks, budget)

    def _efficiency(self, trials: Trials) -> tuple[Floats, Measured]:
        """The scores of matches in which all are truthful, and their welfare regret."""
        profile = (choosing.TRUTHFUL,) * len(self._cases[0].profile)
        case = Case("rationality", (), (), "truthful", profile)

        def scores(size: int) -> Floats:
            trials.play([trial := Trial(case, (), self._fresh[:size])], "matches on fresh seeds")
            return trials.runner.scores(trials.matches(trial))

        def play(rows: Sequence[int], size: int) -> list[Floats]:
            return [measure(scores(size), "regret_welfare") for _ in rows]

        regrets = measure_until_clear(play, 1, self._welfare_limit, self._looks, self._looks[-1])
        return scores(len(regrets.rows[0])), regrets

    def _scope(self, tried: dict[Case, Tried], searches: dict[Case, Search]) -> str:
        spaces = [s.space for case, s in searches.items() if case.kind == "truthfulness"]
        count = sum(len(own.gains) for case, own in tried.items() if case.kind == "truthfulness")
        notes = dict.fromkeys(note for space in spaces for note in space.reductions())
        ways = spaces[0].ways() if spaces else []
        return findings.searched(count - len(spaces), self._grids.names, ways, list(notes))


def _failures(tried: dict[Case, Tried], kind: str) -> int:
    own = (one for case, one in tried.items() if case.kind == kind)
    return sum(int(np.isnan(gains).sum()) for one in own for gains in one.gains.values())
