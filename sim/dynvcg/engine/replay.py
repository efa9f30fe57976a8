"""Replay a real-time run in simulated time, from its log of arrivals."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from dynvcg.engine.job import Job, new_job
from dynvcg.engine.options import Options
from dynvcg.errors import InputError
from dynvcg.model.market import Floats, Ints
from dynvcg.plugins.plugin import Installed, Plugin
from dynvcg.protocol.network import Network
from dynvcg.results.folder import ARRIVALS, SCENARIO
from dynvcg.results.loading import load_result, read_table
from dynvcg.results.result import RunResult, reading
from dynvcg.scenario.loading import load
from dynvcg.strategies.base import Bid, Outcomes, Strategy


@dataclass
class Logged(Strategy):
    """Sends the bids of a log, each as late as it was, and no others."""

    rounds: Ints  # in increasing order
    bids: Floats
    arrivals: Ints

    def bid_many(self, outcomes: Outcomes) -> Bid:
        asked = outcomes.round
        rows = slice(*np.searchsorted(self.rounds, [asked[0], asked[-1] + 1]))
        logged = self.rounds[rows]
        # Under sealed bids, a round has an entry for each unit.
        at = asked.searchsorted(logged) + np.arange(len(logged)) - logged.searchsorted(logged)
        amounts, delays = np.full(len(outcomes), np.nan), np.zeros(len(outcomes), np.int64)
        amounts[at], delays[at] = self.bids[rows], self.arrivals[rows] - logged
        return Bid(amounts, delays, withhold=np.isnan(amounts))


def replay_job(folder: Path, options: Options) -> Job:
    original = load_result(folder)
    if not (folder / ARRIVALS).exists():
        raise InputError(f"{folder} is not a real-time run; repeat it from its {SCENARIO}")
    scenario = load(folder / SCENARIO, {"bidders.*.strategy": "truthful"})
    job = new_job(scenario, options)
    with reading(folder / ARRIVALS):
        parts = sorted((folder / ARRIVALS).glob("[0-9]*.parquet"))
        log = pd.concat(map(read_table, parts))[["bidder", "round", "bid", "arrival"]]
    log = log.sort_values("round", kind="stable")
    players, (summary, _) = [], cast(RunResult, original).in_current_format()
    for name, player in zip(scenario.model.auction.bidders, job.setup.players, strict=True):
        own = log[log["bidder"] == name]
        columns = {f"{key}s": own[key].to_numpy() for key in ("round", "bid", "arrival")}
        label = original.summary["strategies"][name]
        strategy: Plugin[Strategy] = Plugin(label, Installed.of(Logged), columns)
        truthful, learns = name in summary["truthful"], name in summary.get("learners", ())
        players.append(
            replace(player, strategy=strategy, truthful=truthful, learns=learns, network=Network())
        )
    setup = replace(job.setup, players=tuple(players))
    return replace(job, name=original.summary["scenario"], scenario=original.scenario, setup=setup)
