"""A run with every kind of event gives the same results, however it is played."""

from contextlib import closing

import dynvcg
from dynvcg.engine.job import new_job
from dynvcg.engine.options import Options
from dynvcg.engine.run import Run
from dynvcg.results.tables import run_tables
from helpers import run_local

CHANGE = {"bidders.low.marginal_values.lot": [0.95], "market.transitions.sold": [[0.2, 0.8]] * 2}


def eventful(scenario):
    changes = {"bidders.high.joins": 333, "bidders.mid.leaves": 1500, "bidders.high.budget": 40}
    changes |= {"changes": [{"at": 777, "set": CHANGE}], "rounds": 2000}
    changes |= {"bidders.*.coalition": "all", "bidders.mid.network.loss": 0.1}
    if not (name := scenario["mechanism"]["name"]).startswith("offline"):
        changes |= {"bidders.high.strategy": "pacer", "bidders.low.strategy": "q-learner"}
        changes["mechanism.memory"] = None if name.endswith("price") else 2000
    if scenario["sampling"] == "rounds":
        changes["bidders.mid.network.jitter"] = 1 if name.endswith("price") else 50
    return dynvcg.load(scenario, changes)


def test_windows_and_checkpoints_change_nothing(any_kind):
    scenario = eventful(any_kind)
    expected, setup = run_local(scenario), new_job(scenario, Options()).setup
    run = Run(setup, Options("local", window=37))
    for stop in (100, 333, 334, 776, 777, 1500, 1999, 2000):
        while run.round < stop:
            run.step(stop)
        if not run.finished:
            with closing(run):
                run = Run(setup, Options("local", window=37), run.checkpoint())
    for name, table in run_tables(run.scorecard).items():
        assert table.equals(expected.tables[name]), name
