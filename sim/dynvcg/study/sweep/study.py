"""What changes with a setting? Every cell of a grid of scenario keys, on the same seeds."""

import hashlib
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from dynvcg.engine.prepare import prepare
from dynvcg.engine.setup import Setup
from dynvcg.errors import InputError
from dynvcg.model.market import Floats
from dynvcg.plugins.base import Choice
from dynvcg.results.studies import SweepResult
from dynvcg.scenario.loading import load
from dynvcg.scenario.scenario import Scenario
from dynvcg.study.common.matches import Match, measure, payments, replicate_seeds, utilities
from dynvcg.study.common.reporting import interval
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.settings import SweepSettings, check_size
from dynvcg.study.common.statistics import LEVEL, estimate, mean
from dynvcg.study.common.study import Found, Study, require_results
from dynvcg.wording import counted, number

MAX_CELLS = 10_000
_ALIKE = ", but these replicates can't tell them apart"
_REGRETS = ("regret_welfare", "regret_seller", "regret_bidders")
MEASURES = (
    *("welfare", "revenue", "seller_utility", "bidders_utility", "worst_utility"),
    *_REGRETS,
    "episodes",
)


class Sweep(Study):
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
        check_size(scenario, cells * settings.replicates, "values or replicates")
        self.cells = list(itertools.product(*self.grid.values()))
        self.matches = []  # by cell and replicate
        for cell, values in zip(
            self.cells, itertools.product(*settings.grid.values()), strict=True
        ):
            where = ", ".join(f"{k} = {_text(v)}" for k, v in zip(self.grid, cell, strict=True))
            named = replace(scenario, source=f"{self.source} with {where}")
            # A whole table is set before the keys inside it, which it would otherwise erase.
            changes = sorted(zip(self.grid, values, strict=True), key=lambda kv: kv[0].count("."))
            self.matches.append(self._cell(load(named, dict(changes)), settings.replicates))
        self._require_effects()

    def check_horizon(self, setup: Setup) -> None:
        """Any horizon will do: one that is too short to learn in is the start of the curve."""

    def _require_effects(self) -> None:
        """Refuse a key whose values all give the same runs, as it would seem not to matter."""
        digests = []
        for matches in self.matches:
            digest = hashlib.sha256()
            for instance in dict.fromkeys(match.instance for match in matches):
                digest.update(cloudpickle.dumps(self.plan.instances[instance].setup))
            digests.append(digest.hexdigest())
        cells = np.reshape(digests, [len(levels) for levels in self.grid.values()])
        for axis, (key, levels) in enumerate(self.grid.items()):
            if len(levels) > 1 and (cells == cells.take([0], axis)).all():
                drawn = f", as markets = {self.markets!r} draws the market" * (
                    self.markets != "own"
                )
                raise InputError(f"{self.source}: {key} can't be varied: it changes no run{drawn}")

    def _levels(self, key: str, values: list[Any]) -> list[Any]:
        """The values as the tables show them: numbers, if all are."""
        numeric = set(map(type, values)) <= {int, float}
        levels = values if numeric else [_text(value) for value in values]
        if not values or len(set(levels)) < len(levels):
            raise InputError(f"{self.source}: the values of {key} must be one or more, none twice")
        if key.partition(".")[0] in ("tournament", "audit", "sweep"):
            raise InputError(f"{self.source}: {key} can't be varied: it changes no run")
        if key == "market.random.seed" and self.markets != "own":
            raise InputError(f"{self.source}: {key} can't be varied: `markets` draws it")
        if numeric and all(abs(v) < 2**63 and float(v).is_integer() for v in values):
            return [int(value) for value in values]
        return levels

    def _cell(self, scenario: Scenario, replicates: int) -> list[Match]:
        """Its strategies enter afresh, so that one too slow here is withdrawn only here."""
        setup, seeds = prepare(scenario), replicate_seeds(scenario.seed, replicates)
        entrants: dict[int, int] = {}
        for player in setup.players:
            if id(player.strategy) not in entrants:
                entrants[id(player.strategy)] = len(self.plan.entrants)
                self.plan.entrants.append(player.strategy)
        seats = tuple(entrants[id(player.strategy)] for player in setup.players)
        instances = self.instances(scenario, setup, seeds)
        return [
            Match(instance, seed, seats) for instance, seed in zip(instances, seeds, strict=True)
        ]

    def play(self, runner: MatchRunner) -> Found:
        # Replicate by replicate, long and short runs mix, so the time left can be estimated.
        runner.play(itertools.chain(*zip(*self.matches, strict=True)), "runs")
        keys, runs, bidders, samples = list(self.grid), [], [], []
        for cell, matches in zip(self.cells, self.matches, strict=True):
            scores = runner.scores(matches)
            samples.append(figures := _measures(scores))
            names = self.plan.instances[matches[0].instance].setup.model.auction.bidders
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
        summary: dict[str, Any] = {
            "grid": self.grid,
            "measures": MEASURES,
            "means": means,
            "findings": list(self._findings(by_cell[..., MEASURES.index("regret_welfare")])),
        }
        offline = [
            self.plan.instances[m[0].instance].setup.mechanism.build().offline for m in self.matches
        ]
        if idle := int(((mean(by_cell)[:, -1] == 1) & ~np.array(offline)).sum()):
            summary["findings"].append(
                f"In {idle:,} of {counted(len(self.cells), 'cell')} the run ends before the "
                "seller's first update, so bids change nothing there."
            )
        keys += ["replicate", "run_seed"]
        return summary, {
            "runs": pd.DataFrame(runs, columns=[*keys, *MEASURES]),
            "means": means,
            "bidders": pd.DataFrame(
                bidders, columns=[*keys, "bidder", "strategy", "utility", "payment"]
            ),
        }

    def _findings(self, regret: Floats) -> Iterator[str]:
        """Each key's lowest and highest welfare regret, as a mean over the other keys' values."""
        regret = regret.reshape(-1, *map(len, self.grid.values()))
        for axis, (key, levels) in enumerate(self.grid.items(), 1):
            by_level = np.moveaxis(regret, axis, 1).reshape(len(regret), len(levels), -1).mean(-1)
            if np.isnan(means := mean(by_level)).all():
                continue
            best, worst = int(np.nanargmin(means)), int(np.nanargmax(means))
            if best == worst:
                yield f"Welfare regret is {number(means[best])} a round at every {key} played."
                continue
            # The two were picked for their gap, so its interval must hold for all pairs at once.
            pairs = math.comb(int(np.isfinite(means).sum()), 2)
            gap, low, high = estimate(by_level[:, worst] - by_level[:, best], LEVEL / pairs)
            allowing = f", allowing for {pairs:,} pairs" * (pairs > 1 and not np.isnan(low))
            ends = (
                f"lowest with {key} = {_text(levels[best])} ({number(means[best])}) and highest "
                f"with {_text(levels[worst])} ({number(means[worst])})"
            )
            yield (
                f"Welfare regret a round{', averaged over the other keys,' * (len(self.grid) > 1)} "
                f"is {ends}{'' if low > 0 else _ALIKE}: a gap of {number(float(gap))} "
                f"({interval(low, high)}{allowing})."
            )


def _measures(scores: Floats) -> Floats:
    earned = utilities(scores)
    own = {"bidders_utility": earned.sum(axis=1), "worst_utility": earned.min(axis=1)}
    return np.column_stack(
        [own[name] if name in own else measure(scores, name) for name in MEASURES]
    )


def _text(value: object) -> str:
    if isinstance(value, type | Choice) or (isinstance(value, Mapping) and "name" in value):
        return Choice.of(value).label
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={_text(entry)}" for key, entry in value.items()) or "{}"
    return f"{value:,}" if type(value) is int else str(value)
