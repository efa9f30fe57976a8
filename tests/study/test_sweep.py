import json

import numpy as np
import pandas as pd
import pytest

import dynvcg
from helpers import cli, run_local, two_bidders


def sweep(grid, scenario=None, **options):
    return dynvcg.sweep(scenario or two_bidders(), grid, replicates=3, backend="local", **options)


def test_every_row_is_the_run_that_its_keys_describe():
    grid = {"rounds": np.array([1e3, 4e3]), "bidders.power.network.loss": [0, 0.9]}
    result = sweep(grid)
    assert len(result.runs) == 12
    assert result.runs.groupby("replicate")["run_seed"].nunique().eq(1).all()
    for row in result.runs.query("replicate == 1").to_dict("records"):
        overrides = {key: row[key] for key in grid}
        alone = run_local(two_bidders(), seed=row["run_seed"], overrides=overrides).summary
        assert row["regret_welfare"] == alone["regret"]["welfare"]
        assert row["worst_utility"] == min(alone["utilities"].values())
    means = result.means.query("measure == 'welfare'")
    expected = result.runs.groupby(list(grid))["welfare"].mean()
    assert means["mean"].to_numpy() == pytest.approx(expected)
    assert (means["low"] < means["mean"]).all()
    assert "lowest with bidders.power.network.loss = 0 " in result.findings[1]


def test_tables_and_numbers_of_bidders_can_vary(tmp_path):
    scenario = {"market": {"random": {"states": 2}}, "bidders": [{"name": "b", "count": 2}]}
    scenario["sweep"] = {
        "grid": {
            "bidders": {"b": {"count": [2, 3]}},
            "mechanism.episode_scale": [0.002],
            "mechanism": ["offline-vcg", {"name": "ihmdp-vcg", "epsilon": 0.2}],
        }
    }
    sweep(None, scenario, rounds=2000, markets="random", out=tmp_path)
    result = dynvcg.load_result(tmp_path)
    assert result.summary["grid"]["mechanism"] == ["offline-vcg", "ihmdp-vcg(epsilon=0.2)"]
    assert result.bidders.groupby("bidders.b.count").size().tolist() == [12, 18]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (None, "nothing to vary"),
        ({"rounds": 5}, "sweep.grid.rounds: should be a valid list"),
        ({"rounds": [1e3, 1000]}, "none twice"),
        ({"rounds": [2000, 50]}, "with rounds = 50: .*all strategies tie"),
        ({"mechanism.epsilom": [0.1]}, "did you mean 'epsilon'"),
        ({"mechanism.epsilon": [0.1, -1]}, "with mechanism.epsilon = -1"),
        ({"sweep.replicates": [1, 2]}, "changes no run"),
        ({"seed": range(200), "rounds": range(1, 200)}, "39,800 cells"),
    ],
)
def test_mistakes_name_their_cell(grid, message):
    with pytest.raises(dynvcg.InputError, match=message):
        sweep(grid)


def test_the_command_reads_values_as_people_type_them(tmp_path):
    done = cli(
        *("sweep", "carbon", "--backend", "local", "--replicates", 2, "--json", "--out", "out"),
        *("--set", "mechanism.episode_scale=0.01", "--vary", "rounds=[1e4, 2e4]"),
        *("--vary", 'bidders.coal.strategy = truthful, {name="shade", factor=0.5},'),
        cwd=tmp_path,
    )
    assert json.loads(done.stdout)["grid"] == {
        "rounds": [10_000, 20_000],
        "bidders.coal.strategy": ["truthful", "shade(factor=0.5)"],
    }
    assert len(pd.read_csv(tmp_path / "out" / "runs.csv")) == 8
