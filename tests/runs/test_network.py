import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynvcg
from helpers import run_local, two_bidders

pytestmark = pytest.mark.usefixtures("quick_folders")


def steel_trace(folder, network, rounds=50_000):
    scenario = two_bidders({"network": network}, rounds=rounds, mechanism={"episode_scale": 0.1})
    result = run_local(scenario, out=folder, trace=range(rounds))
    return result, pd.read_parquet(folder / "trace.parquet").query("bidder == 'steel'")


def test_loss_and_outages(tmp_path):
    result, trace = steel_trace(tmp_path, {"loss": 0.2, "outages": [[1000, 3000]]})
    lost, out = trace["arrival"].isna(), trace["round"].between(1000, 2999)
    assert lost[out].all()
    assert lost[~out].mean() == pytest.approx(0.2, abs=0.01)
    assert trace["bid"].notna().all()
    expected = {"on_time": (~lost).sum(), "late": 0, "lost": lost.sum(), "clipped": 0}
    assert result.summary["bids"]["steel"] == expected


@pytest.mark.parametrize(
    ("network", "law"),
    [({"delay": 5, "jitter": 9}, stats.randint(5, 15)), ({"delay": 1, "tail": 4}, stats.geom(0.2))],
)
def test_drawn_delays_follow_their_law_and_overtake(tmp_path, network, law):
    _, trace = steel_trace(tmp_path, network)
    shares = np.bincount((trace["arrival"] - trace["round"]).to_numpy(int)) / len(trace)
    assert shares == pytest.approx(law.pmf(np.arange(len(shares))), abs=0.006)
    assert not trace["arrival"].is_monotonic_increasing


def test_a_fixed_delay_makes_the_end_of_each_episode_late():
    result = run_local(two_bidders({"network": {"delay": 30}}))
    assert set(result.bidders.query("bidder == 'steel'")["late"][:-1]) == {30}
    assert result.summary["bids"]["power"]["on_time"] == 2000


@pytest.mark.parametrize(("deadline", "lost"), [(29, 2000), (30, 0)])
def test_the_deadline_is_the_longest_delay_allowed(deadline, lost):
    scenario = two_bidders({"network": {"delay": 30}}, seller={"deadline": deadline})
    assert run_local(scenario).summary["bids"]["steel"]["lost"] == lost


def test_a_silent_bidder_leaves_the_truthful_ones_no_lasting_loss():
    def late_utility(missing):
        scenario = two_bidders({"network": {"loss": 1}}, seller={"missing": missing}, mechanism={})
        return (
            run_local(scenario, rounds=10**7).bidders.query("bidder == 'power'")["utility"].iloc[-2]
        )

    assert late_utility("zero") > 0.4
    assert late_utility("ignore") < -0.01


def test_delay_changes_the_outcome_of_the_bundled_scenario():
    slow = run_local("latency").summary
    instant = run_local(dynvcg.load("latency", {"bidders.*.network": {}})).summary
    assert sum(bids["late"] for bids in slow["bids"].values()) > 0
    assert slow["welfare"] < instant["welfare"] - 0.005


def test_a_long_trace_comes_in_parts_that_read_as_one_table(tmp_path):
    run_local(two_bidders(rounds=10**6, mechanism={}), out=tmp_path, trace=range(5, 600_000))
    trace = pd.read_parquet(tmp_path / "trace.parquet")
    assert len(list((tmp_path / "trace.parquet").iterdir())) == 3
    assert (trace["round"].to_numpy() == np.arange(5, 600_000).repeat(2)).all()
    assert (trace["bid"] == trace["value"]).all()
