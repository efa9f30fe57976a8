"""A liar's bids beside her true values, as rows of a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dynvcg.engine.setup import Setup
from dynvcg.model.market import Floats
from dynvcg.plugins.plugin import Plugin
from dynvcg.strategies.base import SampleOutcomes, Strategy
from dynvcg.strategies.harness import Harness
from dynvcg.study.audit.describing import bundle_names
from dynvcg.time_limits import TimeLimit

COLUMNS = ["bidder", "state", "receives", "start", "stop", "value", "bid", "withheld", "delay"]
MOST_CELLS = 200  # pairs of a state and a bundle or allocation, for one liar


def bids_table(setup: Setup, liars: Sequence[tuple[int, Plugin[Strategy]]]) -> pd.DataFrame:
    """The rows for these seats, each with a strategy of fixed bids. All get the same periods."""
    harnesses = [_started(setup, seat, plugin) for seat, plugin in liars]
    switches = {at for harness in harnesses for at in harness.switching_rounds()}
    edges = sorted({0, setup.rounds, *switches})
    return pd.concat([_rows(setup, harness, edges) for harness in harnesses])


def _started(setup: Setup, seat: int, plugin: Plugin[Strategy]) -> Harness:
    auction = setup.model.auction.seen_by(seat)
    return Harness(
        plugin,
        auction.bidders[seat],
        TimeLimit(),
        rewards=setup.bid_values(seat),
        rng=np.random.default_rng(0),
        auction=auction,
        seat=seat,
        horizon=setup.rounds,
    )


def _rows(setup: Setup, harness: Harness, edges: Sequence[int]) -> pd.DataFrame:
    """The cells where she has a stake or lies. Those furthest from the truth come first."""
    strategy = harness.strategy
    auction, values = strategy.auction, strategy.rewards
    bids, delays = np.stack([_ask(harness, start) for start in edges[:-1]], axis=1)  # [T, S, A]
    gaps = np.nan_to_num(abs(bids - values), nan=auction.span) + auction.span * (delays > 0)
    tables = np.concatenate([np.nan_to_num(bids, nan=np.inf), delays])
    names = _column_names(setup, strategy, tables)
    shown = (strategy.stakes | gaps.any(axis=0)) & (names != "")
    order = np.argsort(-gaps.max(axis=0)[shown], kind="stable")[:MOST_CELLS]
    rows = [
        (
            auction.bidders[strategy.seat],
            auction.states[state],
            names[action],
            edges[period],
            edges[period + 1],
            values[state, action],
            bids[period, state, action],
            np.isnan(bids[period, state, action]),
            int(delays[period, state, action]),
        )
        for state, action in np.argwhere(shown)[order]
        for period in range(len(bids))
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _ask(harness: Harness, start: int) -> Floats:
    """[2, S, A]: her bids at her mean values in this round, NaN if withheld, and their delays."""
    values = harness.strategy.rewards
    pairs, bids = np.arange(values.size, dtype=np.uint32), np.empty(values.size)
    outcomes = SampleOutcomes(start, pairs, values.flatten(), values.shape, 0.0, 0)
    delays = harness.bids(outcomes, bids)
    bids = bids.clip(*harness.strategy.auction.value_range)
    both = np.array([bids, np.zeros(len(bids)) if delays is None else delays], np.float64)
    return both.reshape(2, *values.shape)


def _column_names(setup: Setup, strategy: Strategy, tables: Floats) -> np.ndarray:
    """[A]: the allocations' names. If the tables [..., A] treat all those that give her one bundle
    alike, the first has the bundle's name and the others have none."""
    auction = strategy.auction
    names = np.array(auction.actions, object)
    for bundle, name in bundle_names(setup, strategy.seat).items():
        assert auction.receives is not None
        actions = np.flatnonzero(auction.receives[strategy.seat] == bundle)
        if (tables[..., actions] == tables[..., actions[:1]]).all():
            names[actions] = ""
            names[actions[:1]] = name
    return names
