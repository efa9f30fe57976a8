import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from dynvcg.errors import InputError
from dynvcg.mechanisms.offline import solve
from dynvcg.model.allocations import allocations, bundles_within, count_allocations
from dynvcg.scenario.loading import load

STAY, FLIP, EVEN = [[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0.5, 0.5], [0.5, 0.5]]


def market(items, *bidders, seller=None, **keys):
    named = [{"name": name, **bidder} for name, bidder in zip("abcdef", bidders, strict=False)]
    return load({"market": {"items": items, **keys}, "seller": seller, "bidders": named}).model


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.data(), st.lists(st.integers(1, 2), min_size=1, max_size=3))
def test_enumeration_equals_brute_force(data, supply):
    everything = [b for b in itertools.product(*(range(u + 1) for u in supply)) if any(b)]
    assert sorted(bundles_within(tuple(supply), 2)) == [b for b in everything if sum(b) <= 2]
    menu = st.lists(st.sampled_from(everything), unique=True, max_size=4)
    menus = data.draw(st.lists(menu, min_size=1, max_size=3))
    expected = [
        picks
        for picks in itertools.product(*(range(len(m) + 1) for m in menus))
        if np.all(
            sum(np.array(m[p - 1]) for m, p in zip(menus, picks, strict=True) if p)
            <= np.array(supply)
        )
    ]
    assert sorted(map(tuple, allocations(tuple(supply), menus).T.tolist())) == expected
    assert count_allocations(tuple(supply), menus, 1000) == (len(expected), True)


def test_webers_two_items():
    pair = {"bundles": [{"items": ["x", "y"], "value": 200}]}
    model = market(["x", "y"], {"values": {"x": 150}}, {"values": {"y": 150}}, pair)
    assert model.auction.actions == ("keep", "a: x", "b: y", "a: x, b: y", "c: x + y")
    assert solve(model).welfare == pytest.approx(300)
    assert solve(model).prices == pytest.approx([50, 50, 0])


def test_unit_demand_is_an_assignment_and_additive_is_an_auction_per_item():
    values = np.random.default_rng(0).random((4, 3))
    bidders = [{"values": dict(zip("xyz", row, strict=True))} for row in values]
    additive = solve(market(list("xyz"), *bidders))
    assert additive.revenue == pytest.approx(np.sort(values, axis=0)[-2].sum())
    unit = solve(market(list("xyz"), *({**bidder, "demand": 1} for bidder in bidders)))
    assert unit.welfare == pytest.approx(values[linear_sum_assignment(-values)].sum())


def test_falling_marginal_values_give_vickreys_prices():
    steps = [[10, 8, 1], [9, 5, 4], [6]]
    solution = solve(market({"x": 3}, *({"marginal_values": {"x": s}} for s in steps)))
    assert solution.prices == pytest.approx([6 + 5, 6, 0])


@pytest.mark.parametrize(("reserve", "price"), [(1, 3), (4, 4), (6, 0)])
def test_a_reserve_value_acts_as_a_reserve_price(reserve, price):
    bidders = {"values": {"x": 5}}, {"values": {"x": 3}}
    model = market("x", *bidders, seller={"reserve": {"x": reserve}})
    assert solve(model).revenue == pytest.approx(price)


def test_similar_bidders_and_externalities():
    group = {"values": {"x": 10}, "demand": 1, "count": 3, "spread": 0.2}
    assert market({"x": 2}, group).rewards.max(axis=(1, 2)) == pytest.approx([10, 9, 8])
    model = market({"x": 2}, {**group, "externalities": {"a": -1}}, {"externalities": {"a": -2}})
    assert model.auction.bidders == ("a-1", "a-2", "a-3", "b")
    assert model.auction.receives is None
    both = model.auction.actions.index("a-1: x, a-2: x")
    assert model.rewards[:, 0, both] == pytest.approx([9, 8.1, -1.6, -4])


def test_transitions_follow_what_was_sold():
    def from_low(transitions):
        bidder = {"values": {"x": {"high": 1, "low": 0}}}
        model = market({"x": 2}, bidder, bidder, states=["low", "high"], transitions=transitions)
        assert model.rewards[0, :, 1].tolist() == [0, 1]
        rises = dict(zip(model.auction.actions, model.kernel[0, :, 1], strict=True))
        return [rises[action] for action in ("keep", "a: x", "a: 2 x", "b: x", "a: x, b: x")]

    assert from_low(EVEN) == [0.5] * 5
    assert from_low({"low": {"high": 1}, "high": {"low": 1}}) == [1] * 5
    assert from_low({"unsold": STAY, "sold": FLIP}) == [0, 0.5, 1, 0.5, 1]
    by_buyer = {"unsold": STAY, "sold": FLIP, "sold_to": {"b": EVEN}}
    assert from_low(by_buyer) == [0, 0.5, 1, 0.25, 0.75]
    assert from_low({"by_units_sold": [EVEN, STAY, FLIP]}) == [0.5, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("bidder", "transitions", "message"),
    [
        ({"values": {"permt": 1}}, EVEN, "bidders.a.values: unknown item.*did you mean 'permit'"),
        ({"values": {"permit": [1, 2, 3]}}, EVEN, "values.permit: expected 2 entries"),
        ({"values": {"permit": {"low": 1}}}, EVEN, "state 'high' is missing"),
        ({"marginal_values": {"permit": [[2, 2], [1, 3]]}}, EVEN, "'high': unit 2 is worth more"),
        ({"bundles": [{"items": {"permit": 3}, "value": 1}]}, EVEN, "only 2 are for sale"),
        ({}, EVEN, "give her `values`"),
        ({"rewards": [[1]]}, EVEN, "can't be used with market.items"),
        ({"externalities": {"a": 1}}, EVEN, "the bidder herself"),
        ({"values": {"permit": 1}}, {"sold": EVEN}, "transitions.unsold: is missing"),
        ({"values": {"permit": 1}}, {"sould": EVEN}, "did you mean 'sold'"),
        ({"values": {"permit": 1}}, {"by_units_sold": [EVEN]}, "expected 3 matrices"),
    ],
)
def test_mistakes(bidder, transitions, message):
    with pytest.raises(InputError, match=message):
        market({"permit": 2}, bidder, states=["low", "high"], transitions=transitions)
