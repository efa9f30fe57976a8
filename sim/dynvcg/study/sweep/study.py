"""Play every cell of a grid of scenario keys on the same seeds, and tabulate the results."""

import hashlib
import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import cloudpickle
import numpy as np
import pandas as pd

from dynvcg.engine.prepare import prepare
from dynvcg.engine.setup import Setup
from dynvcg.errors import InputError
from dynvcg.model.market import Floats
from dynvcg.results.studies import SweepResult
from dynvcg.scenario.loading import Source, load
from dynvcg.scenario.scenario import STUDY_TABLES, Scenario
from dynvcg.study.common.matches import Match, measure, payments, replicate_seeds, utilities
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.settings import StudyOptions, read_settings
from dynvcg.study.common.statistics import estimate, mean
from dynvcg.study.common.study import Found, Study, require_results
from dynvcg.study.sweep.findings import findings
from dynvcg.study.sweep.settings import SweepSettings, as_text

MAX_CELLS = 10_000
_REGRETS = ("regret_welfare", "regret_seller", "regret_bidders")
MEASURES = (
    *("welfare", "revenue", "seller_utility", "bidders_utility", "worst_utility"),
    *_REGRETS,
    "episodes",
)


def sweep(
    scenario: Source, grid: Mapping[str, Any] | None = None, **options: Unpack[StudyOptions]
) -> SweepResult:
    """Run every combination of the values that `grid` lists for each dotted scenario key.

    `options` are those of the command: replicates, rounds, seed, out, backend and others.
    """
    loaded, settings = read_settings("sweep", SweepSettings, scenario, options, grid=grid)
    fixed = {key for key in ("seed", "rounds") if options.get(key) is not None}
    if both := fixed.union(options.get("overrides") or ()) & settings.grid.keys():
        raise InputError(f"{loaded.source}: {min(both)} is both set and varied: drop one")
    return Sweep(loaded, settings).start(options)


class Sweep(Study[SweepResult]):
    result = SweepResult

    def __init__(self, scenario: Scenario, settings: SweepSettings) -> None:
        super().__init__(scenario, settings)
        self.grid = {key: self._levels(key, values) for key, values in settings.grid.items()}
        if not self.grid:
            raise InputError(
                f"{self.source}: there is nothing to vary: give --vary KEY=VALUE,VALUE, "
                "or list each key's values in [sweep.grid]"
            )
        if (cells := math.prod(map(len, self.grid.values()))) > MAX_CELLS:
            raise InputError(f"the grid has {cells:,} cells, and the limit is {MAX_CELLS:,}")
        self.check_size(cells * settings.replicates, len(scenario.seats), "values or replicates")
        self.cells = list(itertools.product(*self.grid.values()))
        self.matches = []  # by cell and replicate
        for cell, values in zip(
            self.cells, itertools.product(*settings.grid.values()), strict=True
        ):
            where = ", ".join(f"{k} = {as_text(v)}" for k, v in zip(self.grid, cell, strict=True))
            named = replace(scenario, source=f"{self.source} with {where}")
            # A whole table is set before the keys inside it, which it would otherwise erase.
            changes = sorted(zip(self.grid, values, strict=True), key=lambda kv: kv[0].count("."))
            self.matches.append(self._cell(load(named, dict(changes)), settings.replicates))
        self._require_effects()

    def check_horizon(self, setup: Setup) -> None:
        """A sweep accepts any horizon. Its findings count the cells that are too short."""

    def _require_effects(self) -> None:
        """Refuse a key whose values all give the same runs, as it would seem not to matter."""
        digests = []
        for matches in self.matches:
            digest = hashlib.sha256()
            for instance in dict.fromkeys(match.instance for match in matches):
                digest.update(cloudpickle.dumps(self.plan.instances[instance]))
            digests.append(digest.hexdigest())
        cells = np.reshape(digests, [len(levels) for levels in self.grid.values()])
        for axis, (key, levels) in enumerate(self.grid.items()):
            if len(levels) > 1 and (cells == cells.take([0], axis)).all():
                cause = "it changes no run"
                if self.markets != "own":
                    cause += f", as markets = {self.markets!r} draws the market"
                raise InputError(f"{self.source}: {key} can't be varied: {cause}")

    def _levels(self, key: str, values: list[Any]) -> list[Any]:
        """The values as the tables show them: numbers, if all are."""
        numeric = set(map(type, values)) <= {int, float}
        levels = values if numeric else [as_text(value) for value in values]
        if not values or len(set(levels)) < len(levels):
            raise InputError(f"{self.source}: the values of {key} must be one or more, none twice")
        if key.partition(".")[0] in STUDY_TABLES:
            raise InputError(f"{self.source}: {key} can't be varied: it changes no run")
        if key == "market.random.seed" and self.markets != "own":
            raise InputError(f"{self.source}: {key} can't be varied: `markets` draws it")
        if numeric and all(abs(v) < 2**63 and float(v).is_integer() for v in values):
            return [int(value) for value in values]
        return levels

    def _cell(self, scenario: Scenario, count: int) -> list[Match]:
        """A cell's matches. Each cell has its own entrants, so a withdrawal affects no other."""
        setup, seeds = prepare(scenario), replicate_seeds(scenario.seed, count)
        entrants: dict[int, int] = {}
        for player in setup.players:
            if id(player.strategy) not in entrants:
                entrants[id(player.strategy)] = len(self.plan.entrants)
                self.plan.entrants.append(player.strategy)
        seats = tuple(entrants[id(player.strategy)] for player in setup.players)
        replicates = self.add_replicates(scenario, setup, seeds)
        return [Match(*replicate, seats) for replicate in replicates]

    def play(self, runner: MatchRunner) -> Found:
        # This order mixes long and short runs, which improves the estimate of the time left.
        runner.play(itertools.chain(*zip(*self.matches, strict=True)), "runs")
        keys, runs, bidders, samples = list(self.grid), [], [], []
        for cell, matches in zip(self.cells, self.matches, strict=True):
            scores = runner.scores(matches)
            samples.append(figures := _measures(scores))
            names = self.plan.instances[matches[0].instance].model.auction.bidders
            earned, paid = utilities(scores).tolist(), payments(scores).tolist()
            for r, match in enumerate(matches):
                run = (*cell, r, match.seed)
                runs.append((*run, *figures[r]))
                seats = zip(names, self.plan.labels(match), earned[r], paid[r], strict=True)
                bidders += [(*run, *seat) for seat in seats]
        by_cell = np.stack(samples, axis=1)  # [replicates, cells, measures]
        require_results(runner, bool(np.isfinite(by_cell).any()))
        rows = [(*cell, name) for cell in self.cells for name in MEASURES]
        means = pd.DataFrame(rows, columns=[*keys, "measure"]).assign(
            **{name: column.ravel() for name, column in estimate(by_cell)._asdict().items()},
            replicates=np.isfinite(by_cell).sum(axis=0).ravel(),
        )
        offline = [self.plan.instances[m[0].instance].order.offline for m in self.matches]
        too_short = (mean(by_cell)[:, MEASURES.index("episodes")] == 1) & ~np.array(offline)
        regret = by_cell[..., MEASURES.index("regret_welfare")]
        summary = {
            "grid": self.grid,
            "measures": MEASURES,
            "means": means,
            "findings": list(findings(self.grid, regret, too_short)),
        }
        keys += ["replicate", "run_seed"]
        return summary, {
            "runs": pd.DataFrame(runs, columns=[*keys, *MEASURES]),
            "means": means,
            "bidders": pd.DataFrame(
                bidders, columns=[*keys, "bidder", "strategy", "utility", "payment"]
            ),
        }


def _measures(scores: Floats) -> Floats:
    earned = utilities(scores)
    own = {"bidders_utility": earned.sum(axis=1), "worst_utility": earned.min(axis=1)}
    return np.column_stack(
        [own[name] if name in own else measure(scores, name) for name in MEASURES]
    )
