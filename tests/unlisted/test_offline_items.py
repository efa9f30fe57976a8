"""The oracles and the unlisted solver, against listing every allocation and against a MILP."""

import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, milp

from dynvcg.errors import InputError
from dynvcg.mechanisms.offline import solve
from dynvcg.mechanisms.stake import stake
from dynvcg.model.items import ItemAuction, ItemModel, Items
from dynvcg.model.market import Auction, Model
from dynvcg.model.moves import Blend, ByUnitsSold
from dynvcg.planning.items import optimise_items
from dynvcg.planning.oracles.choosing import exact_oracle, quick_oracle
from dynvcg.planning.oracles.milp import Milp
from dynvcg.planning.oracles.search import Effort

KINDS = ["concave", "lots", "slots", "bundles"]
seeds = st.integers(0, 2**32)


def examples(count):
    return settings(max_examples=count, deadline=None, derandomize=True, database=None)


def random_items(rng, kind, bidders, goods=3, most=2, wishes=3):
    if kind in ("concave", "lots"):
        supply = rng.integers(1, goods * most, 1)
    else:
        supply = rng.integers(1, most + 1, goods)
    lists = []
    for _ in range(bidders):
        count = rng.integers(1, wishes + 1)
        if kind == "concave":
            own = np.arange(1, min(count, supply[0]) + 1)[:, None]
        elif kind == "slots":
            own = np.eye(goods, dtype=int)[rng.permutation(goods)[:count]]
        else:
            own = rng.integers(0, supply + 1, (count, len(supply)))
            own *= rng.random(own.shape) < 5 / len(supply)
            own[~own.any(axis=1), 0] = 1
        lists.append(list(dict.fromkeys(map(tuple, own.tolist()))))
    units = int(supply.sum())
    moves = [
        Blend(("all",), units, np.zeros(bidders, int)),
        Blend(("unsold", "sold"), units, np.ones(bidders, int)),
        Blend(("unsold", "sold", "group"), units, rng.integers(1, 3, bidders)),
        ByUnitsSold(tuple(map(str, range(units + 1))), units),
    ][rng.integers(4)]
    return Items.of([f"item{i}" for i in range(len(supply))], tuple(supply), lists, moves)


def random_model(rng, kind, bidders, **sizes):
    items, states = random_items(rng, kind, bidders, **sizes), rng.integers(1, 5)
    shape = states, len(items.moves.rules), states
    kernel = rng.random(shape) * (rng.random(shape) < rng.choice([0.1, 0.4, 1.0]))
    empty = kernel.sum(axis=2) == 0
    kernel[empty, rng.integers(states, size=empty.sum())] = 1
    kernel /= kernel.sum(axis=2, keepdims=True)
    values = rng.uniform(rng.choice([0, -0.7]), 1, (bidders, states, items.wanted.shape[1]))
    values[..., 0] = 0
    if kind == "concave":
        values[..., 1:] = np.sort(values[..., 1:])[..., ::-1].cumsum(axis=2)
    if rng.random() < 0.2:  # many ties
        values = values.round()
    if rng.random() < 0.3:  # copies of one bidder, whose rules may differ
        values[-2:] = values[0]
        items = replace(items, wanted=items.wanted[[*range(bidders - 1), 0]])
    values *= items.listed[:, None] * (rng.random() > 0.05)
    reserve = rng.uniform(-0.1, 0.5, (states, len(items.names))) * rng.integers(2)
    names = tuple(f"s{s}" for s in range(states)), (), tuple(f"b{i}" for i in range(bidders))
    scale = rng.choice([1e-6, 1, 1e9])
    return ItemModel(ItemAuction(*names, items=items), kernel, reserve * scale, values * scale)


def every_allocation(items):
    rows = np.array(list(product(*map(range, items.counts))))
    return rows[(items.sold(rows) <= items.supply).all(axis=1)]


def listed(model):
    auction, items = model.auction, model.auction.items
    rows = every_allocation(items)
    return Model(
        Auction(auction.states, tuple(map(str, rows)), auction.bidders),
        items.move(rows) @ model.kernel,
        model.seller_rewards @ (items.supply - items.sold(rows)).T,
        np.take_along_axis(model.rewards, rows.T[:, None], axis=2),
    )


@pytest.mark.parametrize("kind", KINDS)
@examples(100)
@given(seed=seeds)
def test_solution_equals_that_of_the_listed_market(kind, seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, kind, rng.integers(1, 5))
    try:
        expected = solve(listed(model))
    except InputError as error:
        with pytest.raises(InputError) as raised:
            solve(model)
        assert str(raised.value).split(":")[0] == str(error).split(":")[0]
        return
    found = solve(model)
    close = {"abs": 1e-9 * max(abs(model.rewards).max(), abs(model.seller_rewards).max())}
    assert found.welfare == pytest.approx(expected.welfare, **close)
    # Prices depend on how ties are broken, but utilities don't.
    assert found.utilities == pytest.approx(expected.utilities, **close)
    assert found.seller_utility == pytest.approx(expected.seller_utility, **close)
    assert stake(model, found.welfare) == pytest.approx(
        stake(listed(model), expected.welfare), **close
    )
    best = optimise_items(exact_oracle(model.auction.items), model)
    assert best.shortfalls_without @ found.occupancy[:, 0] == pytest.approx(found.prices, **close)


def random_tables(rng, items):
    values = rng.uniform(-0.5, 1, items.wanted.shape) + 100 * ~items.listed
    by_total = rng.uniform(-1, 1, items.moves.units + 1) * rng.choice([0, 0.1, 3]) + 2
    return values, by_total


def totals(items, values, by_total, rows):
    return values[np.arange(len(values)), rows].sum(-1) + by_total[items.sold(rows).sum(-1)]


@pytest.mark.parametrize(
    ("kind", "make"),
    [*product(KINDS[1:], [exact_oracle]), ("bundles", quick_oracle), ("bundles", Milp)],
)
@examples(40)
@given(seed=seeds, ties=st.booleans())
def test_oracle_finds_the_best_of_all_allocations(kind, make, seed, ties):
    rng = np.random.default_rng(seed)
    items = random_items(rng, kind, rng.integers(1, 6))
    values, by_total = (table.round(0 if ties else 15) for table in random_tables(rng, items))
    oracle, rows = pickle.loads(pickle.dumps(make(items))), every_allocation(items)
    earned = totals(items, values, by_total, rows)
    best = rows[earned > earned.max() - 1e-9]
    found = oracle.best(values[None], by_total[None])[0]
    assert found.tolist() in best.tolist()
    assert items.sold(found).sum() == items.sold(best).sum(axis=1).min()
    if make is not Milp:
        expected = np.full(values.shape, -np.inf)
        np.maximum.at(expected, (np.arange(len(values)), rows), earned[:, None])
        assert oracle.given(values, by_total) == pytest.approx(expected, abs=1e-9)


def best_total_by_scipy(items, values):
    """Each bidder has exactly one bundle, which may be the empty one."""
    seats, bundles = np.nonzero(items.listed)
    one_each = LinearConstraint(np.eye(len(values))[:, seats], 1, 1)
    supply = LinearConstraint(items.bundles[items.wanted[seats, bundles]].T, 0, items.supply)
    costs, exact = -values[seats, bundles], {"mip_rel_gap": 0}
    return -milp(costs, integrality=1, constraints=[one_each, supply], options=exact).fun


@pytest.mark.parametrize("kind", KINDS)
def test_large_market_against_a_milp(kind):
    """The gain and bias must solve the optimality equation, with and without a winner."""
    rng = np.random.default_rng(5)
    model = random_model(rng, kind, 40, goods=12, most=3, wishes=6)
    moves = Blend(("unsold", "sold", "group"), model.auction.items.moves.units, np.arange(40) % 3)
    items = replace(model.auction.items, moves=moves)
    values = rng.random((40, 2, 1)) * np.sqrt(items.sizes[:, None]) + abs(model.rewards[:, :1]) / (
        abs(model.rewards).max() * (np.inf if kind == "concave" else 1)
    )
    kernel, reserve = rng.dirichlet([1, 1], (2, 3)), rng.uniform(0, 0.1, (2, len(items.names)))
    auction = replace(model.auction, states=("low", "high"), items=items)
    market = ItemModel(auction, kernel, reserve, values)
    solution = solve(market)
    winner = solution.utilities.argmax()
    without = replace(market, rewards=values * (np.arange(40) != winner)[:, None, None])
    gains = solution.welfare, solution.welfare - solution.utilities[winner]
    for case, gain in zip((market, without), gains, strict=True):
        bias = optimise_items(exact_oracle(items), case).bias
        for state in range(2):
            ahead = kernel[state] @ bias
            shift = (ahead[moves.rule_of, None] - ahead[0]) * items.sizes / moves.units
            net = case.rewards[:, state] + shift - items.bundles[items.wanted] @ reserve[state]
            total = best_total_by_scipy(items, net) + ahead[0] + reserve[state] @ items.supply
            assert total == pytest.approx(gain + bias[state], abs=1e-5)


def test_unproven_search_is_finished_by_highs_or_refused(monkeypatch):
    rng = np.random.default_rng(1)
    items = random_items(rng, "bundles", 30, goods=15, wishes=8)
    values, by_total = items.sizes * rng.uniform(1, 1.3, items.sizes.shape), np.zeros(31)
    by_total = by_total[: items.moves.units + 1]
    monkeypatch.setattr("dynvcg.planning.oracles.search.THOROUGH", Effort(1, 1))
    found = exact_oracle(items).best(values[None], by_total[None])[0]
    best = best_total_by_scipy(items, values)
    assert totals(items, values, by_total, found) == pytest.approx(best)
    monkeypatch.setattr("dynvcg.planning.oracles.milp.SECONDS", 0.0)
    with pytest.raises(InputError, match="too hard to allocate exactly"):
        exact_oracle(items).best(values[None], by_total[None])


def test_solution_names_the_winners_units():
    moves = Blend(("all",), 3, np.zeros(3, int))
    items = Items.of(["a", "b"], (2, 1), [[(2, 0)], [(0, 1)], [(1, 1)]], moves)
    auction = ItemAuction(("only",), (), ("x", "y", "z"), items=items)
    values = np.array([[[0, 5.0]], [[0, 3.0]], [[0, 6.0]]])
    found = solve(ItemModel(auction, np.ones((1, 1, 1)), np.zeros((1, 2)), values)).as_dict()
    assert found["allocations"] == {"only": {"x": {"a": 2}, "y": {"b": 1}}}
    assert found["prices"] == pytest.approx({"x": 3, "y": 1, "z": 0})


@pytest.mark.parametrize("seed", range(4))
def test_search_among_many_bundles_against_a_milp(seed):
    """Here the bound has a gap, and there are more resources than bits."""
    rng = np.random.default_rng(seed)
    items = random_items(rng, "bundles", 60, goods=10, most=1 + seed, wishes=4)
    values = items.sizes * rng.uniform(1, 1.5, items.sizes.shape)
    nothing = np.zeros((1, items.moves.units + 1))
    best = best_total_by_scipy(items, values)
    for make, share in ((exact_oracle, 1 - 1e-9), (quick_oracle, 0.9)):
        found = make(items).best(values[None], nothing)[0]
        assert (items.sold(found) <= items.supply).all()
        assert totals(items, values, nothing[0], found) >= share * best
    assert 0.9 * best <= quick_oracle(items).given(values, nothing[0]).max() <= best * (1 + 1e-9)


def test_totals_beyond_the_shortlist_can_be_reached():
    """Two bidders want 440 bundles each, so the best total beside each bundle is easy to list."""
    bundles = list(product(range(21), repeat=2))
    items = Items.of("xy", (20, 20), [bundles[1:]] * 2, Blend(("all",), 40, np.zeros(2, int)))
    units = np.array(bundles)
    values = np.array([[3, 1], [1, 2]]) @ np.sqrt(units.T)
    fits = (units[:, None] + units <= 20).all(axis=2)
    pairs = np.where(fits, values[0, :, None] + values[1], -np.inf)
    best = np.array([pairs.max(axis=1), pairs.max(axis=0)])
    found = quick_oracle(items).given(values, np.zeros(41))
    assert (values - 1e-9 <= found).all()
    assert (found <= best + 1e-9).all()
    near = best > 0.99 * best.max()
    assert found[near] == pytest.approx(best[near])
