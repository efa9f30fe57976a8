"""The oracles and the unlisted solver, against listing every allocation and against a MILP."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynvcg.errors import InputError
from dynvcg.mechanisms.offline import solve
from dynvcg.mechanisms.stake import stake
from dynvcg.model.items import ItemAuction, ItemModel, Items
from dynvcg.model.market import Auction, Model
from dynvcg.model.moves import Blend, ByUnitsSold
from dynvcg.planning.items import optimise_items
from dynvcg.planning.oracles.choosing import exact_oracle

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
@examples(150)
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
