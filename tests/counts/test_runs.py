"""Whole runs that are sampled by counts: the same bytes everywhere, refusals and notices."""

from contextlib import suppress

import psutil
import pytest

import dynvcg
from dynvcg.engine import checkpoints, forecast, job
from dynvcg.engine.options import Options
from helpers import run_local, two_bidders

LOSSY = {"loss": 0.2, "outages": [[5000, 10**8], [10**11, 2 * 10**11]]}
SCHEDULE = {"name": "geometric", "growth": 99}
FEW_EPISODES = {"name": "optimistic-vcg", "schedule": SCHEDULE}


def eventful():
    """A ring, lost bids, a deadline, a random rule, a switch, and every kind of noise."""
    ring = {"strategy": "ring", "coalition": "pact"}
    keys = {"rounds": 10**12, "sampling": "counts", "mechanism": FEW_EPISODES}
    scenario = two_bidders({**ring, "network": LOSSY}, {**ring, "noise": "uniform"}, **keys)
    scenario["seller"]["deadline"] = 100
    del scenario["market"]["receives"]
    rewards = [[0.1, 0, 0.2], [0.3, 0, 0]]
    scenario["bidders"] += [
        {"name": "glass", "rewards": rewards, "strategy": "noisy", "noise": {"relative": 0.2}},
        {"name": "paper", "rewards": rewards, "strategy": "sandbagger", "noise": "none"},
    ]
    return scenario


def files(folder):
    varying = ("timings.json", "report.html")
    paths = (path for path in folder.rglob("*.*") if path.name not in varying)
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("expected")
    summary = run_local(eventful(), out=folder).summary
    assert (summary["sampling"], summary["rounds"]) == ("counts", 10**12)
    assert summary["bids"]["steel"]["lost"] == pytest.approx(0.28e12, rel=1e-3)
    return folder


def test_ray_gives_the_same_bytes_after_an_actor_is_killed(
    expected, tmp_path, ray_session, monkeypatch
):
    store, killed = checkpoints.store, []

    def store_and_kill(folder, round, content):
        store(folder, round, content)
        if round and not killed:
            children = psutil.Process().children(recursive=True)
            killed.extend(p for p in children if "ray::Bidder" in p.name())
            for process in killed:
                with suppress(psutil.NoSuchProcess):  # an earlier test's actor may be ending
                    process.kill()

    monkeypatch.setattr(checkpoints, "store", store_and_kill)
    result = dynvcg.run(eventful(), out=tmp_path, bidders_per_actor=4, checkpoint_every=0)
    assert result.timings["recoveries"] >= 1
    assert files(tmp_path) == files(expected)


def test_a_resumed_run_gives_the_same_bytes(expected, tmp_path, monkeypatch):
    store = checkpoints.store

    def store_and_stop(folder, round, content):
        store(folder, round, content)
        if round:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "store", store_and_stop)
        run_local(eventful(), out=tmp_path, checkpoint_every=0)
    assert dynvcg.resume(tmp_path, window=7).timings["from_round"] > 0
    assert files(tmp_path) == files(expected)


def test_the_stored_scenario_gives_the_same_bytes(expected, tmp_path):
    run_local(expected / "scenario.toml", out=tmp_path)
    assert files(tmp_path) == files(expected)


class Undeclared(dynvcg.Strategy):
    def bid(self, outcome):
        return outcome.value


class Late(dynvcg.Strategy):
    stationary = True

    def bid(self, outcome):
        return dynvcg.Bid(outcome.value, delay=1)


class Changed(Late):
    def bid(self, outcome):
        return outcome.round % 2


class OnlyReports(dynvcg.Strategy):
    def report(self, table):
        return table / 2


@pytest.mark.parametrize(
    ("power", "cause"),
    [
        ({"strategy": Undeclared}, "Undeclared doesn't declare"),
        ({"strategy": Changed}, "Changed doesn't declare"),
        ({"strategy": Late}, "delayed a bid"),
        *(({"network": {key: 3}}, "can't simulate delays") for key in ("delay", "jitter", "tail")),
    ],
)
def test_a_refusal_names_the_bidder_and_the_reason(power, cause):
    with pytest.raises(dynvcg.DynvcgError, match=f"power.*{cause}"):
        run_local(two_bidders(None, power, sampling="counts"))


@pytest.mark.parametrize("options", [{"trace": range(10)}, {"realtime": 100}])
def test_single_rounds_are_not_available(options, tmp_path):
    with pytest.raises(dynvcg.InputError, match="needs single rounds"):
        dynvcg.run(two_bidders(sampling="counts"), out=tmp_path, **options)


@pytest.mark.parametrize(("sampling", "rounds"), [("rounds", 1000), ("counts", 10**12)])
def test_offline_vcg_needs_only_a_report(sampling, rounds):
    keys = {"mechanism": "offline-vcg", "sampling": sampling, "rounds": rounds}
    result = run_local(two_bidders({"strategy": OnlyReports}, **keys))
    halved = dynvcg.solve(two_bidders({"rewards": [[0, 0.3, 0], [0, 0.25, 0]]}))
    assert result.bidders.tail(2)["price"].tolist() == pytest.approx(halved.prices)
    assert result.summary["bids"]["steel"]["on_time"] == rounds


@pytest.mark.parametrize(
    ("keys", "notices"),
    [
        ({"rounds": 10**12}, 1),
        ({"rounds": 10**9}, 0),
        ({"rounds": 10**12, "sampling": "counts"}, 0),
        ({"rounds": 10**12, "steel": {"strategy": Undeclared}}, 0),
        ({"rounds": 10**12, "steel": {"network": {"delay": 1}}}, 0),
    ],
)
def test_only_a_long_run_that_could_use_counts_is_told_so(keys, notices, caplog):
    job.new_job(dynvcg.load(two_bidders(mechanism="fast-vcg", **keys)), Options())
    assert caplog.text.count("--set sampling=counts") == len(caplog.records) == notices


def test_a_run_that_would_wait_for_actors_plays_in_this_process(monkeypatch, caplog):
    monkeypatch.setattr(forecast, "_LONG_ON_RAY", 0)
    assert dynvcg.run(two_bidders(sampling="counts")).timings["backend"] == "local"
    assert caplog.text.count("Playing in this process") == 1
