"""The sale: against closed forms, and against the rule written in plain Python."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynvcg
from helpers import run_local, sealed

RULES = ("first-price", "second-price", "uniform-price")
TEXTBOOK = {"noise": "uniform", "value_known": "before", "rounds": 200_000}
tenths = st.integers(0, 10).map(lambda number: number / 10)
demands = st.lists(tenths, min_size=1, max_size=3).map(lambda values: sorted(values)[::-1])


def crowd(count, strategy="truthful"):
    return {"values": {"lot": 0.5}, "count": count, "strategy": strategy}


@pytest.mark.parametrize(
    ("mechanism", "bidders", "revenue", "welfare"),
    [
        ("second-price", crowd(10), 9 / 11, 10 / 11),
        ("first-price", crowd(10, {"name": "shade", "factor": 0.9}), 9 / 11, 10 / 11),
        ({"name": "second-price", "reserve": 0.5}, crowd(2), 5 / 12, 7 / 12),
    ],
)
def test_the_textbook_auctions(mechanism, bidders, revenue, welfare):
    summary = run_local(sealed(mechanism, bidders, **TEXTBOOK)).summary
    assert summary["revenue"] == pytest.approx(revenue, abs=0.003)
    assert summary["welfare"] == pytest.approx(welfare, abs=0.003)


@given(st.sampled_from(RULES), st.lists(demands, min_size=1, max_size=4), st.integers(3, 5), tenths)
def test_the_highest_bids_win_and_pay_by_the_rule(rule, values, units, reserve):
    bidders = [{"marginal_values": {"lot": own}} for own in values]
    mechanism = {"name": rule, "reserve": reserve}
    summary = run_local(sealed(mechanism, *bidders, units=units, rounds=20)).summary
    bids = sorted((bid for own in values for bid in own if bid >= reserve), reverse=True)
    winning, losing = bids[:units], [*bids[units:], reserve]
    each = {"second-price": losing[0], "uniform-price": min(winning, default=0)}
    assert summary["welfare"] == pytest.approx(sum(winning))
    assert summary["revenue"] == pytest.approx(sum(each.get(rule, bid) for bid in winning))


def test_ties_are_broken_evenly():
    result = run_local(sealed("first-price", crowd(3), rounds=30_000))
    assert list(result.summary["payments"].values()) == pytest.approx([0.5 / 3] * 3, abs=0.005)


def test_the_reserve_is_the_sellers_own_by_default():
    scenario = sealed("second-price", {"marginal_values": {"lot": [0.9, 0.3, 0.2]}}, units=3)
    summary = run_local(scenario | {"seller": {"reserve": {"lot": 0.3}}}).summary
    assert summary["revenue"] == pytest.approx(0.6)
    assert summary["welfare"] == pytest.approx(0.9 + 0.3 + 0.3)


@pytest.mark.parametrize(("count", "units"), [(1, 2), (12, 12)], ids=["listed", "unlisted"])
def test_sales_move_the_market(count, units):
    """The clean bidders win in the first state, and the dirty ones get half in the second."""
    unsold, sold, dirty = np.array([[[0.5, 0.5]] * 2, [[0.9, 0.1]] * 2, [[0.2, 0.8]] * 2])
    scenario = sealed(
        {"name": "first-price", "reserve": 0.5},
        {"name": "clean", "count": count, "values": {"lot": [0.9, 0.1]}, "demand": 2},
        {"name": "dirty", "count": units // 2, "values": {"lot": [0.6, 0.6]}, "demand": 1},
        rounds=100_000,
        value_range=[0, 2],
    )
    rules = {"unsold": unsold, "sold": sold, "sold_to": {"dirty": dirty}}
    scenario["market"] = {"states": 2, "items": {"lot": units}, "transitions": rules}
    leave, come_back = sold[0, 1], (unsold[1, 0] + dirty[1, 0]) / 2
    share = come_back / (leave + come_back)
    welfare = units * (0.9 * share + 0.3 * (1 - share))
    assert run_local(scenario).summary["welfare"] == pytest.approx(welfare, rel=0.01)


@pytest.mark.parametrize(
    ("keys", "missed"),
    [
        ({"network": {"delay": 1}}, 1),
        ({"network": {"loss": 0.3}}, 0.3),
        ({"network": {"jitter": 3}}, 0.75),
        ({"network": {"outages": [[0, 5000]]}}, 0.5),
        ({"strategy": {"name": "lie", "rules": [{"delay": 2, "stop": 0.2}]}}, 0.2),
    ],
)
def test_a_late_or_lost_bid_misses_the_sale(keys, missed):
    scenario = sealed("first-price", {"values": {"lot": 1.0}, **keys}, 0.5, rounds=10_000)
    summary = run_local(scenario).summary
    lost = summary["bids"]["b0"]["lost"] / 10_000
    assert lost == pytest.approx(missed, abs=0.02)
    assert summary["welfare"] == pytest.approx(1 - lost / 2)


class ThirdPrice(dynvcg.SealedBid):
    def price(self, rank, sale):
        return sale.bids[sale.sold + 1]


def test_a_users_rule_has_its_closed_form():
    scenario = sealed(ThirdPrice, crowd(5), **TEXTBOOK | {"rounds": 30_000})
    assert run_local(scenario).summary["revenue"] == pytest.approx(3 / 6, abs=0.005)


@pytest.mark.parametrize("strategy", ["truthful", "q-learner"])
def test_a_failing_rule_is_named_with_its_round(strategy):
    with pytest.raises(dynvcg.InputError, match=r"(?s)round 0, the mechanism ThirdPrice.*IndexE"):
        run_local(sealed(ThirdPrice, crowd(2, strategy)))


@pytest.mark.parametrize(
    ("scenario", "keys", "cause"),
    [
        ("spectrum", {}, "one item by sealed bids, but this market has . different items"),
        ("carbon", {"sampling": "counts"}, "decides each round by its bids"),
        ("carbon-large", {"value_known": "before"}, "'steel-1' would take 4"),
        ("carbon", {"value_known": "before", "mechanism": "fast-vcg"}, "needs sealed bids"),
        ("carbon", {"bidders.coal.strategy": "adaptive"}, "coal.strategy: adaptive steers"),
        ("carbon", {"bidders.coal.strategy": "hedge"}, "mechanism.feedback=bid-to-win"),
        (
            sealed("", {"bundles": [{"items": {"lot": 2}, "value": 1}]}, units=2),
            {},
            "'b0' values only certain `bundles`",
        ),
        (
            sealed(
                "",
                {"bundles": [{"items": {"lot": k}, "value": k * k / 4} for k in (1, 2)]},
                units=2,
            ),
            {},
            "'b0' values a further unit more than the one before",
        ),
        (
            {"market": {"random": {"receives": False}}, "bidders": [{"name": "a"}]},
            {},
            "doesn't say who receives what",
        ),
    ],
)
def test_refusals_give_the_cause(scenario, keys, cause):
    with pytest.raises(dynvcg.InputError, match=cause):
        run_local(scenario, overrides={"mechanism": "first-price", **keys})
