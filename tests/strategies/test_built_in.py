import numpy as np
import pytest

import dynvcg
from dynvcg.plugins.catalogue import built_ins
from helpers import run_local, two_bidders

SETTINGS = {
    "misreport": {"table": [[0, 0.2, 0], [0, 0.9, 0]]},
    "sandbagger": {"fraction": 0.2},
    "lie": {"rules": [{"factor": 0.5}, {"states": ["tight"], "bid": 0.9}]},
}
NAMES = [
    name
    for name, cls in built_ins(dynvcg.Strategy).items()
    if cls.observe is dynvcg.Strategy.observe
]
# Steel values the permit at 0.6 and 0.5, and her ally at 0.3 and 0.8.
MEAN_BIDS = {
    "truthful": [0.6, 0.5],
    "shade": [0.48, 0.4],
    "overbid": [0.75, 0.625],
    "constant": [0.5, 0.5],
    "misreport": [0.2, 0.9],
    "noisy": [0.57, 0.5],
    "withholder": [0.6, 0],
    "ring": [0.6, 0],
    "lie": [0.3, 0.9],
}


def played(name, **keys):
    steel = {"strategy": {"name": name, **SETTINGS.get(name, {})}, "coalition": "c"}
    ally = {"strategy": "ring", "coalition": "c"} if name == "ring" else None
    keys = {"mechanism": {"episode_scale": 0.3, "epsilon": 0.3}, "rounds": 400_000, **keys}
    return run_local(two_bidders(steel, ally, **keys))


@pytest.mark.parametrize("name", NAMES)
def test_every_built_in_keeps_the_contract(name):
    verdict = dynvcg.check({"name": name, **SETTINGS.get(name, {})}, two_bidders())
    assert verdict.passed, str(verdict)
    assert len(verdict.problems) == 9  # five of them test that it is stationary


@pytest.mark.parametrize("noise", ["none", "bernoulli", "uniform"])
@pytest.mark.parametrize("name", NAMES)
def test_each_moves_the_sellers_estimates(name, noise):
    result = played(name, noise=noise)
    estimates = result.estimates.query("bidder == 'steel' and allocation == 'to-steel'")
    if name in MEAN_BIDS:
        assert estimates["mean_bid"].tolist() == pytest.approx(MEAN_BIDS[name], abs=0.015)
    moved = (estimates["mean_bid"] - estimates["mean_value"]).abs().max()
    assert (moved > 0.02) == (name != "truthful")
    assert result.summary["bids"]["steel"]["clipped"] == 0


@pytest.mark.parametrize("name", MEAN_BIDS)
def test_the_offline_report_is_the_mean_bid(name):
    reported = [[0, mean, 0] for mean in MEAN_BIDS[name]]
    ally = {"rewards": [[0, 0, 0], [0, 0, 0.8]]} if name == "ring" else None
    prices = played(name, mechanism="offline-vcg", rounds=100).bidders.tail(2)["price"]
    assert prices.tolist() == pytest.approx(
        dynvcg.solve(two_bidders({"rewards": reported}, ally)).prices
    )


def test_spite_raises_a_rivals_price():
    honest, spiteful = (played(name, rounds=10**6).summary for name in ("truthful", "spiteful"))
    assert spiteful["utilities"]["power"] < honest["utilities"]["power"] - 0.03


def test_the_adaptive_bidder_learns_to_shade_under_pay_as_bid():
    mechanism = {"name": "pay-as-bid", "episode_scale": 0.1}
    honest, adaptive = (
        played(name, mechanism=mechanism).summary for name in ("truthful", "adaptive")
    )
    assert adaptive["utilities"]["steel"] > honest["utilities"]["steel"] + 0.01


@pytest.mark.parametrize("mechanism", ["offline-vcg", "ihmdp-vcg"])
def test_the_bundled_ring_gains(mechanism):
    scenario = dynvcg.load("ring", {"mechanism": mechanism, "rounds": 10**7})
    together = run_local(scenario).summary
    apart = run_local(scenario, overrides={"bidders.*.strategy": "truthful"}).summary
    joint = together["coalitions"]["ring"]
    assert joint["utility"] == pytest.approx(
        np.sum([together["utilities"][m] for m in joint["members"]])
    )
    assert (
        joint["utility"]
        > apart["coalitions"]["ring"]["utility"] + 0.02 * scenario.model.auction.span
    )
