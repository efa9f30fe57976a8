"""Tournaments, audits and sweeps that are sampled by counts."""

import pytest

import dynvcg
from dynvcg.engine import forecast
from dynvcg.study.common import runner
from helpers import two_bidders

QUICK = {"replicates": 2, "backend": "local"}
FEW_EPISODES = {"name": "optimistic-vcg", "schedule": {"name": "geometric", "growth": 99}}
LISTED = two_bidders(
    sampling="counts", rounds=10**12, mechanism=FEW_EPISODES, audit={"most_replicates": 2}
)
STUDIES = {
    "tournament": lambda scenario, strategy, **options: dynvcg.tournament(
        scenario, [strategy], bidder="steel", **options
    ),
    "audit": lambda scenario, strategy, **options: dynvcg.audit(
        scenario, "steel", strategies=[strategy], rivals="truthful", **options
    ),
    "sweep": lambda scenario, strategy, **options: dynvcg.sweep(
        scenario, {"bidders.steel.strategy": ["truthful", strategy]}, **options
    ),
}
each_study = pytest.mark.parametrize("study", STUDIES.values(), ids=list(STUDIES))


class Undeclared(dynvcg.Strategy):
    def bid_many(self, outcomes):
        return outcomes.value


def unlisted():
    """Twenty units among eleven bidders."""
    rivals = {"name": "rival", "count": 10, "spread": 0.3, "values": {"lot": 0.1}, "demand": 4}
    return {
        "sampling": "counts",
        "rounds": 10**12,
        "mechanism": {"name": "fast-vcg", "schedule": FEW_EPISODES["schedule"]},
        "market": {"items": {"lot": 20}},
        "audit": {"most_replicates": 2},
        "bidders": [{"name": "steel", "values": {"lot": 0.2}, "demand": 4}, rivals],
    }


@each_study
@pytest.mark.parametrize("scenario", [LISTED, unlisted()], ids=["listed", "unlisted"])
def test_every_study_plays_all_its_matches(study, scenario):
    summary = study(scenario, {"name": "sandbagger", "fraction": 0.1}, **QUICK).summary
    assert (summary["sampling"], summary["rounds"], summary["missing"]) == ("counts", 10**12, 0)


def test_workers_and_the_stored_scenario_give_the_same_results(tmp_path, ray_session):
    first = dynvcg.tournament(LISTED, ["adaptive"], bidder="steel", out=tmp_path, **QUICK)
    assert dynvcg.tournament(tmp_path / "scenario.toml", workers=1).summary == first.summary


def test_a_sweep_varies_sampling_and_rounds():
    offline = two_bidders(mechanism="offline-vcg", rounds=10**6)
    both = dynvcg.sweep(offline, {"sampling": ["rounds", "counts"]}, **QUICK)
    by_rounds, by_counts = both.means.query("measure == 'welfare'")["mean"]
    assert by_counts != by_rounds
    assert by_counts == pytest.approx(by_rounds, abs=0.001)
    horizons = dynvcg.sweep(LISTED, {"rounds": [1e4, 1e12]}, **QUICK)
    short, long = horizons.means.query("measure == 'regret_welfare'")["mean"]
    assert abs(long) < short / 10


@each_study
def test_a_strategy_that_cannot_take_part_is_refused_before_any_match(study, tmp_path):
    with pytest.raises(dynvcg.InputError, match="Undeclared doesn't declare"):
        study(LISTED, Undeclared, out=tmp_path / "out", **QUICK)
    assert not (tmp_path / "out").exists()


@each_study
@pytest.mark.parametrize(("strategy", "could_count"), [("adaptive", True), (Undeclared, False)])
def test_a_long_study_gives_one_kind_of_forecast(study, strategy, could_count, monkeypatch, caplog):
    monkeypatch.setattr(forecast, "_LONG_BY_ROUNDS", 3e-5)  # more than one match, less than all
    monkeypatch.setattr(runner._Forecast, "MEASURED", 0)
    monkeypatch.setattr(runner._Forecast, "LONG", 0)
    study(two_bidders(mechanism=FEW_EPISODES), strategy, **QUICK)
    assert caplog.text.count("--set sampling=counts") == could_count
    assert ("At this speed" in caplog.text) != could_count


class EveryRound(dynvcg.Strategy):
    def bid_many(self, outcomes):
        return outcomes.value


@pytest.mark.parametrize(("entrant", "sampling"), [("shade", "counts"), (EveryRound, None)])
def test_a_tournament_may_use_counts_where_every_strategy_allows_it(entrant, sampling):
    options = {"rounds": 200_000, "replicates": 1, "bidder": "coal", "backend": "local"}
    assert dynvcg.tournament("carbon", [entrant], **options).summary.get("sampling") == sampling
