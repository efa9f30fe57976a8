"""fast-vcg in unlisted markets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynvcg
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.errors import DynvcgError
from dynvcg.mechanisms.posterior import bundle_tree
from dynvcg.mechanisms.posterior.rule_beliefs import RulePosterior, prior_precision
from dynvcg.model.items import Items
from dynvcg.model.moves import Blend, ByUnitsSold
from dynvcg.model.random_allocations import random_menu

SEEDS = st.integers(0, 10**6)


def played(scenario, **overrides):
    return Run(prepare(dynvcg.load(scenario, overrides))).finish().summary()


def lots(**keys):
    """Selling makes the poor state likely, so the seller should hold some lots back."""
    steps = [[0.5, 0.1], [0.35, 0.08], [0.1, 0.05]]
    return {
        "mechanism": "fast-vcg",
        "rounds": 200_000,
        "market": {
            "states": ["rich", "poor"],
            "items": {"lot": 3},
            "transitions": {"unsold": [[0.9, 0.1]] * 2, "sold": [[0.9, 0.1], [0.05, 0.95]]},
        },
        "bidders": [
            {"name": name, "marginal_values": {"lot": (scale * np.array(steps)).tolist()}}
            for name, scale in (("a", 1), ("b", 0.8), ("c", 0.5))
        ],
    } | keys


def crowd(count, steps):
    return {"name": "crowd", "count": count, "spread": 0.5, "marginal_values": {"lot": steps}}


@given(SEEDS)
def test_the_tree_gives_the_posterior_of_the_joint_normal(seed):
    rng, size = np.random.default_rng(seed), 7
    parents = np.array([[0, *(rng.integers(node) for node in range(1, size))]], np.int32)
    steps, slopes = rng.uniform(0.01, 1, (2, 1, size))
    slopes[0, 0] = 1
    precisions = rng.exponential(20, size) * (rng.random(size) < 0.6)
    precisions[0], seen = 0, rng.normal(1, 1, size)
    ancestors = np.eye(size)
    for node in range(1, size):
        ancestors[node] += slopes[0, node] * ancestors[parents[0, node]]
    prior = np.linalg.inv(ancestors * steps @ ancestors.T)
    covariance = np.linalg.inv(prior + np.diag(precisions))

    measured = [table.reshape(1, 1, -1).copy() for table in (precisions, precisions * seen)]
    score = bundle_tree._up(parents, slopes, steps, *measured)
    ratios, expected = bundle_tree._posterior(parents, slopes, steps, *measured), ancestors[:, 0]
    shifted = prior @ expected + precisions * seen
    assert ratios.mean[0, 0] == pytest.approx(covariance @ shifted)
    assert ratios.variance[0, 0] == pytest.approx(covariance.diagonal())
    draws = np.diag(ratios.own[0, 0])[:, None].copy()  # one unit of noise at each node in turn
    bundle_tree._inherit(parents, ratios.follows[0], draws)
    assert draws[:, 0].T @ draws[:, 0] == pytest.approx(covariance, abs=1e-9)
    twice = shifted @ covariance @ shifted - expected @ prior @ expected
    twice += np.linalg.slogdet(covariance @ prior)[1]
    assert 2 * score == pytest.approx(twice, abs=1e-6)


@pytest.mark.parametrize(
    "moves", [Blend(("u", "s", "t"), 4, np.array([1, 2])), ByUnitsSold(tuple("01234"), 4)]
)
def test_rules_are_recovered_from_many_transitions(moves):
    rng = np.random.default_rng(0)
    rules = rng.dirichlet(np.ones(3), (3, len(moves.rules)))
    weights = moves.weights(np.array([[0, 0], [1, 0], [0, 2], [2, 1], [1, 3]]))
    products = np.array([1e7 * weights.T @ weights] * 3)
    fitted = RulePosterior.of(products @ rules, products, prior_precision(moves))
    assert fitted.mean == pytest.approx(rules, abs=1e-5)


def test_random_allocations_fit_and_reach_every_bundle():
    lists = [[(1, 0), (2, 1)], [(0, 1)], [(1, 1), (2, 0), (1, 0)]]
    items = Items.of("xy", (2, 1), lists, Blend(("all",), 3, np.zeros(3, int)))
    [menu] = random_menu(items, np.random.default_rng(0), 1, 300)
    assert items.units(menu).sum(axis=1).max(axis=0).tolist() == [2, 1]
    assert [len(set(column)) for column in menu.T] == [3, 2, 4]


@pytest.mark.parametrize("reserve", [0, 0.06])
def test_it_reaches_the_listed_offline_solution(reserve, request):
    scenario = lots(seller={"reserve": {"lot": reserve}})
    best = dynvcg.solve(scenario)
    request.getfixturevalue("unlisted")
    runs = [played(scenario, seed=seed) for seed in range(6)]  # one run's prices are ± 0.015
    assert [run["welfare"] for run in runs] == pytest.approx([best.welfare] * 6, rel=0.015)
    payments = np.mean([list(run["payments"].values()) for run in runs], axis=0)
    assert payments == pytest.approx(best.prices, abs=0.02)


def test_a_myopic_seller_sells_too_much(unlisted):
    summary = played(lots(mechanism="myopic-vcg", rounds=20_000))
    assert summary["welfare"] < 0.8 * summary["offline"]["welfare"]


class OverbidsLate(dynvcg.Strategy):
    """In the last fifth she claims that all three lots are worth the most possible."""

    def bid_many(self, outcomes):
        late = (outcomes.round >= 0.8 * self.horizon) & (outcomes.allocation == 3)
        return np.where(late, 1, outcomes.value)


@pytest.mark.parametrize("lie", ["shade", "sandbagger", OverbidsLate])
def test_plain_lies_gain_little(lie, unlisted):
    scenario = lots(rounds=50_000, noise="none")
    honest, lying = (played(scenario, **{"bidders.b.strategy": s}) for s in ("truthful", lie))
    assert lying["utilities"]["b"] < honest["utilities"]["b"] + 0.005


def test_lost_bids_that_are_ignored_are_still_paid_for(unlisted):
    scenario = lots(rounds=50_000, noise="none", seller={"missing": "ignore"})
    summary = played(scenario, **{"bidders.a.network.loss": 0.5})
    assert summary["payments"]["a"] == pytest.approx(summary["offline"]["payments"]["a"], rel=0.05)


def test_pool_false_is_refused(unlisted):
    with pytest.raises(DynvcgError, match=r"Remove `mechanism\.pool`"):
        played(lots(mechanism={"name": "fast-vcg", "pool": False}))


@pytest.mark.parametrize(
    ("allocation", "cause"),
    [([3, 1, 0], "more units than there are"), ([4, 0, 0], "her own list"), ([1, 0], "shape")],
)
def test_a_users_menu_is_checked(allocation, cause, unlisted):
    class Fixed(dynvcg.Mechanism):
        needs_listed_market = False

        def prepare(self, view):
            pass

        def phases(self, episode, start):
            return dynvcg.Phases(0, 10**6)

        def first_terms(self, disclosure):
            return dynvcg.Terms(np.ones((2, 1)), np.zeros(3), menu=[[allocation]] * 2)

        update = first_terms

    with pytest.raises(DynvcgError, match=cause):
        played(lots(), mechanism=Fixed)


def test_it_finds_that_a_crowd_should_get_fewer_lots():
    """Sales do harm only from the eighth lot on, and the crowd would take all twelve."""
    good, bad = [[0.8, 0.2], [0.6, 0.4]], [[0.1, 0.9], [0.05, 0.95]]
    scenario = lots(rounds=500_000, bidders=[crowd(12, [[0.45, 0.05], [0.35, 0.05], [0.2, 0.02]])])
    moves = {"by_units_sold": [good] * 8 + [bad] * 5}
    scenario["market"] |= {"items": {"lot": 12}, "transitions": moves}
    summary = played(scenario)
    assert summary["welfare"] > 0.95 * summary["offline"]["welfare"]


def test_a_large_bidder_does_not_pay_for_the_sellers_doubt_about_small_ones():
    large = {"name": "large", "marginal_values": {"lot": [[900, 400]] * 3}}
    bidders = [large, crowd(40, [[9, 4], [7, 3], [4, 2]])]
    scenario = lots(rounds=500_000, noise="none", value_range=[0, 2700], bidders=bidders)
    moves = {"unsold": [[0.8, 0.2], [0.6, 0.4]], "sold": [[0.4, 0.6], [0.2, 0.8]]}
    scenario["market"] |= {"items": {"lot": 12}, "transitions": moves}
    summary = played(scenario)
    assert summary["payments"]["large"] < 1.5 * summary["offline"]["payments"]["large"]
