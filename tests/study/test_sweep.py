import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynvcg
from dynvcg.wording import number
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
        ({"mechanism.epsilom": [0.1]}, "did you mean 'epsilon'"),
        ({"mechanism.epsilon": [0.1, -1]}, "with mechanism.epsilon = -1"),
        ({"sweep.replicates": [1, 2]}, "changes no run"),
        ({"description": ["a", "b"]}, "changes no run"),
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


@pytest.mark.parametrize(
    "grid", [{"bidders.coal.values.permit": [0.1, 0.9]}, {"value_range": [[0, 1], [0, 2]]}]
)
def test_a_key_that_random_markets_discard_is_refused(grid):
    options = {"rounds": 200, "overrides": {"mechanism": "fast-vcg"}}
    grid = {"seller.deadline": [10, 20], **grid}
    with pytest.raises(dynvcg.InputError, match=f"{[*grid][1]} can't be varied.*draws the market"):
        sweep(grid, "carbon", markets="random", **options)
    assert len(sweep(grid, "carbon", **options).runs) == 12


def test_the_gap_between_the_extremes_allows_for_their_choice():
    result = sweep({"seed": range(12)}, two_bidders(rounds=400))
    regret = result.runs.pivot(index="replicate", columns="seed", values="regret_welfare")
    gaps = regret[regret.mean().idxmax()] - regret[regret.mean().idxmin()]
    low, high = stats.ttest_1samp(gaps, 0).confidence_interval(1 - 0.05 / 66)
    assert f"{number(low)} to {number(high)}, corrected for 66 pairs" in result.findings[0]
    assert "can't tell them apart" in result.findings[0]
    assert "apart" not in sweep({"rounds": [300, 30_000]}).findings[0]


@pytest.mark.parametrize("fixed", [("--rounds", 500), ("--seed", 3), ("--set", "timeout=9")])
def test_a_key_cannot_be_both_set_and_varied(fixed, tmp_path):
    varied = ("--vary", "rounds=1e3,2e3", "--vary", "seed=1,2", "--vary", "timeout=5,6")
    assert "both set and varied" in cli("sweep", "carbon", *fixed, *varied, cwd=tmp_path).stderr


def test_the_terminal_heads_a_long_key_in_one_line(capsys):
    from dynvcg.cli.display import show_result

    show_result(sweep({"bidders.power.network.loss": [0, 0.5]}), as_json=False)
    assert any(line.split()[:1] == ["network.loss"] for line in capsys.readouterr().out.split("\n"))


def test_a_horizon_too_short_to_learn_in_is_the_start_of_the_curve():
    found = dynvcg.sweep(two_bidders(), {"rounds": [20, 5000]}, replicates=2, backend="local")
    assert found.runs.groupby("rounds")["episodes"].max().tolist()[0] == 1
    assert "In 1 of 2 cells the run ends before" in found.findings[-1]


def test_a_misspelt_option_is_refused():
    with pytest.raises(TypeError, match="no argument 'replicate': did you mean 'replicates'"):
        dynvcg.sweep("carbon", {"rounds": [300]}, replicate=2)
