import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynvcg
from helpers import run_local, two_bidders

SHADE = {"name": "shade", "factor": 0.5}
NINE = [{"name": "shade", "factor": f / 9} for f in range(9)]
HALF = "shade(factor=0.5)"


def play(scenario=None, strategies=(SHADE, "overbid"), **options):
    options = {"replicates": 3, "backend": "local", **options}
    return dynvcg.tournament(scenario or two_bidders(), strategies, **options)


def one_item(*values, **keys):
    """A static auction, whose answers are known."""
    bidders = [{"name": f"b{i}", "values": {"item": value}} for i, value in enumerate(values)]
    market = {"states": 1, "items": {"item": 1}}
    return {"market": market, "bidders": bidders, "mechanism": "offline-vcg", "rounds": 50, **keys}


@pytest.fixture(scope="module")
def result():
    return play()


def test_a_second_price_auction_has_the_textbook_payoffs():
    found = play(one_item(0.8, 0.6), [SHADE])
    rows = found.standings.set_index("strategy")
    # The first seat earns 0.2 or 0.5 when truthful, and 0 or 0.5 when shading; the second, 0.2
    # or 0 when truthful, and never anything when shading.
    assert rows["utility"].to_dict() == pytest.approx({"truthful": 0.225, HALF: 0.125})
    assert rows.loc[HALF, "gain"] == pytest.approx(-0.1)
    assert rows.loc[HALF, "welfare_effect"] == pytest.approx((-0.2 + 0 + 0 + 0.2) / 4)
    assert rows.loc[HALF, "revenue_effect"] == pytest.approx((-0.2 + 0 - 0.3 - 0.1) / 4)
    assert rows["rank"].tolist() == [1, 2]
    assert {tuple(profile.values()) for profile in found.summary["equilibria"]} == {
        ("truthful", "truthful"),
        ("truthful", HALF),
    }
    heat = found.payoffs.set_index(["strategy", "rivals"])["utility"]
    assert heat["truthful", HALF] == pytest.approx(0.35)
    assert heat[HALF, "truthful"] == pytest.approx(0)
    assert found.summary["population"]["shares"]["truthful"] > 0.999


def test_standings_follow_from_the_matches(result):
    matches = result.matches
    rival = matches.groupby("match")["strategy"].transform(lambda seats: seats[::-1].to_numpy())
    paired = matches.assign(rival=rival).pivot(
        index=["replicate", "bidder", "rival"], columns="strategy", values="utility"
    )
    gains = (paired[HALF] - paired["truthful"]).groupby("replicate").mean()
    row = result.standings.set_index("strategy").loc[HALF]
    assert row["gain"] == pytest.approx(gains.mean())
    interval = stats.ttest_1samp(gains, 0).confidence_interval()
    assert (row["gain_low"], row["gain_high"]) == pytest.approx(interval)
    assert result.summary["matches"] == 3 * 3**2
    assert result.standings["gain"].is_monotonic_decreasing


def test_a_match_rerun_alone_equals_itself(result):
    rows = result.matches.query("match == 14")
    named = {HALF: SHADE}
    overrides = {
        f"bidders.{row.bidder}.strategy": named.get(row.strategy, row.strategy)
        for row in rows.itertuples()
    }
    alone = run_local(two_bidders(), seed=rows["seed"].iloc[0], overrides=overrides).summary
    assert alone["episodes"] > 3
    assert list(alone["utilities"].values()) == rows["utility"].tolist()
    assert alone["welfare"] == rows["welfare"].iloc[0]


def test_replicates_differ_and_more_keep_the_first(result):
    more = play(replicates=5).matches
    pd.testing.assert_frame_equal(more.head(len(result.matches)), result.matches)
    assert more.groupby("replicate")["welfare"].first().nunique() == 5


def test_ranks_that_cannot_be_told_apart_are_named():
    found = play(one_item(0.8, 0.6), [{"name": "shade", "factor": 1.0}, SHADE])
    assert found.standings["tied_with"].tolist() == ["2", "1", ""]
    assert "can't tell apart ranks 1 and 2" in found.findings[1]


def test_a_sample_estimates_the_full_design():
    scenario = one_item(0.9, 0.8, 0.7, 0.6, 0.5, 0.4)
    full = play(scenario, [SHADE], replicates=2)
    sample = play(scenario, [SHADE], replicates=12, profiles=1)
    assert (full.summary["design"], sample.summary["design"]) == ("full", "sample")
    assert sample.summary["matches"] <= 12 * 28
    estimate = sample.standings.iloc[1]
    assert estimate["gain_low"] < full.standings["gain"][1] < estimate["gain_high"] < 0
    columns = ["strategy", "rivals", "utility", "gain"]
    pd.testing.assert_frame_equal(sample.payoffs[columns], full.payoffs[columns])
    assert sample.summary["population"]["shares"]["truthful"] > 0.99


def test_random_markets_are_drawn_from_each_replicates_seed():
    scenario = {**one_item(), "market": {"random": {"states": 2}}}
    scenario["bidders"] = [{"name": "b", "count": 2}]
    honest = play(scenario, [SHADE], markets="contested").matches.groupby("replicate").first()
    assert honest["welfare"].nunique() == 3
    seed = honest["seed"][2]
    drawn = {"market.random.seed": seed, "market.random.family": "contested"}
    assert (
        run_local(scenario, seed=seed, overrides=drawn).summary["welfare"] == honest["welfare"][2]
    )
    assert play(one_item(0.8, 0.6), markets="random").matches["welfare"].nunique() > 3


def test_figures_scale_with_the_values():
    plain = play(one_item(0.8, 0.6))
    large = play(one_item(0.8e6, 0.6e6, value_range=[0, 1e6]))
    assert large.standings["gain"].to_numpy() == pytest.approx(plain.standings["gain"] * 1e6)
    assert large.summary["equilibria"] == plain.summary["equilibria"]
    assert np.allclose(large.dynamics["share"], plain.dynamics["share"], atol=1e-5)


def test_one_replicate_and_one_bidder_are_enough():
    found = play(one_item(0.8), replicates=1)
    assert found.summary["standings"][1]["gain_low"] is None
    json.dumps(found.summary, allow_nan=False)


def test_a_folder_loads_again_and_keeps_names_as_text(tmp_path):
    scenario = one_item(0.8, 0.6)
    scenario["bidders"][0]["name"] = "=1+1"
    saved = play(scenario, out=tmp_path)
    loaded = dynvcg.load_result(tmp_path)
    assert loaded.summary == saved.summary
    pd.testing.assert_frame_equal(loaded.standings, saved.standings)
    assert loaded.seats["bidder"][0] == "=1+1"
    assert pd.read_csv(tmp_path / "seats.csv")["bidder"][0] == "'=1+1"
    assert pd.read_csv(tmp_path / "standings.csv")["gain"].min() < 0
    assert not (tmp_path / "checkpoints").exists()
    with pytest.raises(dynvcg.InputError, match="already holds results"):
        play(scenario, out=tmp_path)


def test_the_studys_horizon_gives_way_to_the_users():
    scenario = one_item(0.8, 0.6, tournament={"rounds": 7})
    assert play(scenario).summary["rounds"] == 7
    assert play(scenario, rounds=9).summary["rounds"] == 9
    assert play(scenario, overrides={"rounds": 9}).summary["rounds"] == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": 100}, "all strategies tie.*Raise `rounds`, .*`mechanism.episode_scale`"),
        ({"strategies": ["shaed"]}, "tournament.strategies: .*did you mean 'shade'"),
        ({"strategies": ["truthful"]}, "add one that is not truthful"),
        ({"replicates": 0}, "tournament.replicates: should be greater than or equal to 1"),
        ({"replicates": 10**9}, "tournament.replicates: should be less than"),
        ({"overrides": {"tournament.replicate": 3}}, "did you mean 'replicates'"),
        ({"markets": "contest"}, "did you mean 'contested'"),
        ({"strategies": NINE, "replicates": 10**5}, "10,000,000 matches, and the limit"),
        ({"workers": 0}, "workers must be from 1"),
        ({"workers": 2}, "need the ray backend"),
        ({"strategies": ["sandbagger"], "overrides": {"mechanism": "offline-vcg"}}, "report"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(dynvcg.InputError, match=message):
        play(out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_strategy_enters_once_however_it_is_written():
    found = play(one_item(0.8, 0.6), ["shade", {"name": "shade", "factor": 0.8}, "Shade", SHADE])
    assert set(found.standings["strategy"]) == {"truthful", "shade", HALF}


def test_noise_is_not_reported_as_fact():
    scenario = two_bidders(rounds=3000, mechanism="optimistic-vcg")
    found = play(scenario, [{"name": "shade", "factor": 0.95}])
    assert found.standings["tied_with"].tolist() == ["2", "1"]
    assert "That may be chance" in found.findings[-1]
    unclear = found.profiles.query("equilibrium == 'unclear'")
    assert len(unclear) > 0
    assert (unclear["high"] > 0.001).all()
    assert f"and {len(unclear)} unclear" in found.findings[-2]
    assert len(found.summary["equilibria"]) == (found.profiles["equilibrium"] == "yes").sum()

    exact = play(one_item(0.8, 0.6), [SHADE])
    assert "2 yes, 2 no and 0 unclear" in exact.findings[-2]
    assert "chance" not in exact.findings[-1]
