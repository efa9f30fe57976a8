"""Markets that are too large to list: how they are loaded, refused, stored and fitted."""

import itertools
import math
import tomllib
from dataclasses import asdict, replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

import dynvcg
from dynvcg.engine.refusals import check_learnable
from dynvcg.errors import InputError
from dynvcg.mechanisms.builtin import PayAsBid
from dynvcg.mechanisms.offline import solve
from dynvcg.model.items import ItemModel
from dynvcg.scenario.checks import check_runnable
from dynvcg.scenario.dumping import dumps
from dynvcg.scenario.loading import load

EVEN, STAY = [[0.5, 0.5], [0.5, 0.5]], [[1, 0], [0, 1]]
FORMS = ("matrix", "sold", "sold_to", "by_units_sold")


def crowd(items=None, transitions=EVEN, *others, **bidder):
    """30 bidders, and by default 20 lots."""
    market = {"states": ["low", "high"], "items": items or {"lot": 20}, "transitions": transitions}
    entry = {"name": "a", "count": 30, "values": dict.fromkeys(market["items"], 0.01), **bidder}
    return {"market": market, "bidders": [entry, *others]}


def small_market(rng, form):
    """A scenario with NumPy arrays, and each bidder's values as {bundle: [S]} by brute force."""
    supply = dict(zip("xy", rng.integers(1, 3, rng.integers(1, 3)).tolist(), strict=False))
    every = [b for b in itertools.product(*(range(u + 1) for u in supply.values())) if any(b)]
    entries, values = [], []
    for name, count in (("a", 2), ("b", None)):
        steps = {item: -np.sort(-rng.random((u, 2)), axis=0) for item, u in supply.items()}
        kind, demand = rng.integers(3), int(rng.integers(1, 4))
        if kind == 0:
            own = {b: rng.random(2) for b in every if b == every[-1] or rng.random() < 0.5}
            units = [{item: u for item, u in zip(supply, b, strict=True) if u} for b in own]
            pairs = zip(units, own.values(), strict=True)
            keys = {"bundles": [{"items": items, "value": value} for items, value in pairs]}
        else:
            keys = {"marginal_values": steps, "demand": demand}
            if kind == 1:
                keys = {"values": {item: rows[0] for item, rows in steps.items()}, "demand": demand}
                steps = {item: rows[[0, 0]] for item, rows in steps.items()}
            own = {
                b: sum(rows[:u].sum(axis=0) for rows, u in zip(steps.values(), b, strict=True))
                for b in every
                if sum(b) <= demand
            }
        entries.append({"name": name, "count": count, "spread": count and 0.25, **keys})
        values += [own, {b: 0.75 * v for b, v in own.items()}] if count else [own]
    matrices = rng.dirichlet([1, 1], (5, 2))
    blend = {"unsold": matrices[0], "sold": matrices[1]}
    transitions = {
        "matrix": matrices[0],
        "sold": blend,
        "sold_to": blend | {"sold_to": {"a-2": matrices[2], "a": matrices[3]}},
        "by_units_sold": {"by_units_sold": matrices[: sum(supply.values()) + 1]},
    }[form]
    market = {"states": 2, "items": supply, "transitions": transitions, "smoothing": 0.1}
    seller = {"reserve": {item: rng.random(2) for item in reversed(supply)}}
    return {"market": market, "seller": seller, "bidders": entries}, values


markets = given(st.integers(0, 10**6).map(np.random.default_rng), st.sampled_from(FORMS))


@settings(derandomize=True, deadline=None, max_examples=60)
@markets
def test_both_forms_agree_on_every_allocation(load_unlisted, rng, form):
    document, values = small_market(rng, form)
    listed, model = load(document).model, load_unlisted(document).model
    assert isinstance(model, ItemModel)
    assert not isinstance(listed, ItemModel)
    items, allocations = model.auction.items, listed.auction.receives.T
    kernel = np.einsum("ar,srt->sat", items.move(allocations), model.kernel)
    np.testing.assert_allclose(kernel, listed.kernel)
    kept = items.supply - items.sold(allocations)
    np.testing.assert_allclose(model.seller_rewards @ kept.T, listed.seller_rewards)
    for i, own in enumerate(values):
        assert items.counts[i] == len(own) + 1
        expected = [own.get(tuple(b), np.zeros(2)) for b in items.units(allocations)[:, i]]
        np.testing.assert_allclose(model.rewards[i][:, allocations[:, i]].T, expected)
        np.testing.assert_allclose(listed.rewards[i].T, expected)


@settings(derandomize=True, deadline=None, max_examples=25)
@markets
def test_a_stored_scenario_keeps_the_items_bit_for_bit(load_unlisted, rng, form):
    changes = {"bidders.a-2.network.delay": 3, "bidders.b.noise.relative": 0.1, "seed": np.int64(4)}
    scenario = load_unlisted(small_market(rng, form)[0], changes)
    text = dumps(scenario)
    stored = load_unlisted(tomllib.loads(text))
    assert "rewards" not in text
    np.testing.assert_equal(asdict(stored.model), asdict(scenario.model))
    assert (stored.seats, stored.seed) == (scenario.seats, 4)
    assert dumps(stored) == text


@pytest.mark.parametrize("matrix", [np.float32(EVEN), csr_array(EVEN), [[Fraction(1, 2)] * 2] * 2])
def test_a_large_market_from_python_is_stored(matrix):
    scenario = load(crowd({"lot": 100}, matrix, count=300))
    np.testing.assert_equal(
        asdict(load(tomllib.loads(dumps(scenario))).model), asdict(scenario.model)
    )


def test_a_stored_scenario_repeats_the_run(tmp_path):
    changes = {"bidders.coal-2.strategy": "shade", "bidders.gas.network.loss": 0.1}
    dynvcg.run("carbon-large", overrides=changes, rounds=2000, backend="local", out=tmp_path / "a")
    dynvcg.run(tmp_path / "a/scenario.toml", backend="local", out=tmp_path / "b")
    for file in ("scenario.toml", "summary.json", "bidders.parquet", "episodes.parquet"):
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()


@pytest.mark.parametrize("name", ["carbon-large", "ads-large"])
def test_foresight_pays_in_the_large_stories(name):
    model = load(name).model
    best = dynvcg.solve(name)
    unmoved = np.broadcast_to(model.kernel[:, :1], model.kernel.shape)
    myopic = solve(replace(model, kernel=unmoved))  # the best allocation of each state alone
    items, states = model.auction.items, np.arange(len(model.kernel))
    chosen = myopic.menu[states, myopic.policy.argmax(axis=1)]
    chain = np.einsum("sr,srt->st", items.move(chosen), model.kernel)
    values = sum(table[states, own] for table, own in zip(model.rewards, chosen.T, strict=True))
    assert np.linalg.matrix_power(chain, 500)[0] @ values < 0.9 * best.welfare


@pytest.mark.parametrize(("units", "listed"), [(198, True), (199, False)])
def test_a_market_is_listed_up_to_20000_allocations(units, listed):
    assert (math.comb(units + 2, 2) <= 20_000) == listed
    assert isinstance(load(crowd({"lot": units}, count=2)).model, ItemModel) != listed


def test_a_market_with_few_allocations_but_large_tables_is_unlisted():
    assert load(crowd({"lot": 1}, count=5000)).model.rewards.shape == (5000, 2, 2)


def test_rules_that_nobody_follows_are_dropped():
    transitions = {"unsold": EVEN, "sold": STAY, "sold_to": {"a": EVEN}}
    scenario = load(crowd(None, transitions))
    assert scenario.model.auction.items.moves.rules == ("unsold", "sold_to.a")
    check_learnable(scenario)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (crowd(externalities={"a": -1}), "bidders.a.externalities: .*Remove `externalities`"),
        (crowd(list("abcdefghijklmno")), "bidders.a: .*20,000 different bundles.*`demand = 2`"),
        (crowd({"lot": 5000}, count=5000), "bidders.a: .*50,010,000 values.*`demand = 2`"),
        (crowd({"lot": 1024}, {"by_units_sold": [EVEN] * 1025}), "1,025 matrices.*`unsold`"),
        (crowd(None, {"unsold": EVEN}), "transitions.sold: is missing"),
    ],
    ids=["externalities", "bundles", "values", "rules", "missing"],
)
def test_what_is_refused_on_loading(document, message):
    with pytest.raises(InputError, match=message):
        load(document)


class Mine(PayAsBid):
    """A user's mechanism."""


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, 'names no mechanism.*mechanism = "fast-vcg".*--set mechanism=fast-vcg$'),
        ({"mechanism": "optimistic-vcg"}, "optimistic-vcg needs.*in place of the present"),
        ({"mechanism": Mine}, "Mine needs a table"),
        ({"mechanism": {"name": "fast-vcg", "pool": True, "bounds": "kl"}}, "remove `bounds` from"),
        ({"mechanism": {"name": "myopic-vcg", "optimism": 1}}, "`optimism`.*mechanism=myopic-vcg$"),
        ({"mechanism": "fast-vcg", "format": 1}, "To run it, remove the defaults.*`format = 1`"),
        ({"format": 1}, "--set mechanism=fast-vcg. Also .*`format = 1`"),
    ],
)
def test_a_mechanism_that_needs_the_list_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        dynvcg.run(crowd() | keys, backend="local")


@pytest.mark.parametrize(("lots", "count"), [(4, "46,376"), (20, r"at least 10\^13")])
def test_the_refusal_counts_the_allocations(lots, count):
    with pytest.raises(InputError, match=f"has {count} allocations"):  # (30 + lots) choose lots
        dynvcg.run(crowd({"lot": lots}), backend="local")


def test_checks_name_the_rule_and_the_bundle():
    sticky = crowd(None, {"unsold": EVEN, "sold": EVEN, "sold_to": {"a-7": STAY}})
    with pytest.raises(InputError, match=r"state 'low', rule 'sold_to\.a-7', next state 'high'"):
        check_learnable(load(sticky))
    assert load(sticky, {"market.smoothing": 0.2}).model.alpha == pytest.approx(0.1)
    keen = {"name": "b", "bundles": [{"items": {"lot": 7}, "value": [1, 2]}]}
    with pytest.raises(InputError, match=r"bidders\.b, state 'high', bundle '7 lot': the mean"):
        check_runnable(load(crowd(None, EVEN, keen)))


@pytest.mark.parametrize(
    ("bidders", "lots", "demand", "supply"),
    [(23, 20, None, None), (23, 20, 5, "Volume"), (200, 100, None, None), (4, 300, None, None)],
)
def test_fit_writes_many_lots_and_bidders(bidders, lots, demand, supply):
    rng = np.random.default_rng(0)
    history = pd.DataFrame({"Price": rng.choice([20, 50, 90], 300), "Volume": rng.random(300)})
    fitted = dynvcg.fit(history, "Price", bidders=bidders, lots=lots, demand=demand, supply=supply)
    model = fitted.scenario.model
    assert (len(model.rewards), model.auction.items.supply.tolist()) == (bidders, [lots])
    assert model.kernel.shape == (3, 2 if supply else 1, 3)
    falling = -np.sort(-np.diff(model.rewards).swapaxes(0, 1).reshape(3, -1))
    assert falling[:, lots] == pytest.approx([20, 50, 90])
    assert falling.min() > 0
    assert "not from the data" in " ".join(fitted.account.split())
    assert dynvcg.run(fitted.scenario, rounds=300, backend="local").summary["welfare"] > 0
