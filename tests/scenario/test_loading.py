import subprocess
import sys
import tomllib
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynvcg.engine.refusals import check_learnable
from dynvcg.errors import InputError
from dynvcg.model.random_markets import FAMILIES, random_model
from dynvcg.plugins.base import Choice
from dynvcg.protocol.network import Network
from dynvcg.scenario.checks import check_runnable
from dynvcg.scenario.dumping import dumps, dumps_as_written
from dynvcg.scenario.loading import TEMPLATE, bundled, load
from dynvcg.scenario.overrides import parse_overrides

TABLES = """
[market]
states = ["slack", "tight"]
actions = ["keep", "to-steel", "to-power"]
transitions = [[[0.7, 0.3], [0.5, 0.5], [0.4, 0.6]], [[0.6, 0.4], [0.3, 0.7], [0.2, 0.8]]]
receives = [{}, { steel = "permit" }, { power = "permit" }]

[[bidders]]
name = "steel"
rewards = [[0, 0.5, 0], [0, 0.8, 0]]

[[bidders]]
name = "power"
rewards = [[0, 0, 0.4], [0, 0, 0.9]]
strategy = { name = "shade", factor = 0.8 }
network = { delay = 50, loss = 0.1 }
"""


def tables(*changes):
    return load(tomllib.loads(TABLES), parse_overrides(changes))


def assert_same(one, other):
    for field in ("kernel", "rewards", "seller_rewards"):
        assert getattr(one.model, field).tobytes() == getattr(other.model, field).tobytes()
    np.testing.assert_equal(asdict(one.model.auction), asdict(other.model.auction))
    for field in ("seats", "mechanism", "rounds", "seed", "deadline", "missing", "tournament"):
        assert getattr(one, field) == getattr(other, field)


def test_the_table_format():
    scenario = tables()
    assert scenario.model.kernel[1, 2].tolist() == [0.2, 0.8]
    assert scenario.model.rewards[1].tolist() == [[0, 0, 0.4], [0, 0, 0.9]]
    assert scenario.model.auction.receives.tolist() == [[0, 1, 0], [0, 0, 1]]
    assert scenario.mechanism == Choice("ihmdp-vcg")
    assert scenario.seats[1].strategy == Choice("shade", {"factor": 0.8})
    assert scenario.seats[1].network == Network(delay=50, loss=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("market.transitions.1.2=[0.9,0.9]", "state 'tight', action 'to-power': the prob.* 1.8,"),
        ("market.transitions.0.0=[1.2,-0.2]", "'keep', next state 'tight': .* -0.2 is negative"),
        ("market.transitions.0.1.0=nan", "action 'to-steel', next state 'slack': nan is not"),
        ("market.transitions.1.0=[1.0]", "state 'tight', action 'keep': expected 2 entries"),
        ("bidders.steel.rewards.1=[0,1]", "bidders.steel.rewards, state 'tight': expected 3"),
        ("bidders.steel.rewards.1.1=high", "action 'to-steel': expected a number, not 'high'"),
        ("bidders.steel.rewards.1.1=true", "expected a number, not True"),
        ("bidders.steel.rewards.1.1=inf", "inf is not a finite number"),
        ("bidders.steel.rewards.0.2=0.1", "'to-power': .* gives her nothing"),
        ("market.receives.2.steel=permit", "the same as under 'to-steel'"),
        ("market.receives.1={stel='permit'}", "action 'to-steel': .*did you mean 'steel'"),
        ("value_range=[0,0.85]", "bidders.power, state 'tight', action 'to-power': .* 0.9"),
        ("value_range=[0.1,1]", "contain 0"),
        ("round=5", "unknown key 'round': did you mean 'rounds'"),
        ("market.seed=5", "top of the file"),
        ("bidders.power.network.dealy=5", "bidders.power.network: .*did you mean 'delay'"),
        ("bidders.power.network.delay=1e10", "bidders.power.network.delay: .*1000000000"),
        ("bidders.power.network.outages=[[5,2]]", "must stop after it starts"),
        ("bidders.power.name=steel", "'steel' appears twice"),
        ("market.states=['a','a']", "market.states: the name 'a' appears twice"),
        ("bidders.powr.noise=none", "did you mean 'power'"),
        ("bidders.2.noise=none", "there is no bidder '2'"),
        ("bidders.steel.values.permit=1", "needs market.items"),
        ("rounds=1.5", "rounds: expected a whole number, not 1.5"),
        ("rounds=true", "rounds: expected a whole number"),
        ("seed=-1", "seed: should be greater than or equal to 0"),
        ("format=3", "from a later dynvcg"),
        ("market.states=1e9", "market.states: there must be 1 to 5,000"),
        ("market.states=5000", "too large for memory"),
        ("bidders=[]", "bidders: needs at least 1"),
        ("rounds", "write key=value"),
        ("tournament.strategies=[shade]", "need quotes"),
    ],
)
def test_bad_input_names_the_place(change, message):
    with pytest.raises(InputError, match=message):
        tables(change)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"rounds = 1\nseed = = 2", "line 2.*seed = = 2"),
        (b"# caf\xe9", "line 1: this is not UTF-8"),
        (b"a = " + b"[" * 5000 + b"]" * 5000, "nested"),
        (b"", "market: is missing"),
        (b"[bidders]\nname = 'a'", "two brackets"),
    ],
    ids=["syntax", "encoding", "nesting", "empty", "brackets"],
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(InputError, match="mine.toml.*" + message):
        load(tmp_path / "mine.toml")


def test_missing_sources(tmp_path):
    with pytest.raises(InputError, match="did you mean 'carbon'"):
        load("carbn")
    with pytest.raises(InputError, match="can't be read"):
        load(tmp_path)


def test_a_file_saved_on_windows(tmp_path):
    (tmp_path / "a.toml").write_text(TABLES, encoding="utf-8-sig", newline="\r\n")
    assert_same(load(tmp_path / "a.toml"), tables())


def test_only_a_run_needs_the_range_and_a_positive_kernel():
    with pytest.raises(InputError, match=r"bidders.steel, state 'tight'.*\[0, 6\]"):
        check_runnable(tables("bidders.steel.rewards.1.1=6"))
    zeros = tables("market.transitions.0.0=[1,0]")
    with pytest.raises(InputError, match=r"'keep', next state 'tight'.*market.smoothing"):
        check_learnable(zeros)
    assert load(zeros, {"market.smoothing": 0.2}).model.kernel[0, 0] == pytest.approx([0.9, 0.1])


def test_overrides():
    scenario = tables(
        "rounds=1e8",
        "mechanism=fast-vcg",
        "mechanism.epsilon=.1",
        "bidders.*.noise=uniform",
        "bidders.0.network.delay=7",
        "bidders.steel.strategy=shade",
        "bidders.steel.strategy.factor=0.5",
        "bidders.power.strategy.name=overbid",
    )
    assert type(scenario.rounds) is int
    assert scenario.mechanism == Choice("fast-vcg", {"epsilon": 0.1})
    assert [seat.noise for seat in scenario.seats] == ["uniform"] * 2
    assert scenario.seats[0].network.delay == 7
    assert scenario.seats[0].strategy == Choice("shade", {"factor": 0.5})
    assert scenario.seats[1].strategy == Choice("overbid", {"factor": 0.8})


def test_overrides_leave_their_source_alone():
    before = tables("bidders.steel.name=St. Ives", "market.receives.1={'St. Ives'=1}")
    after = load(before, {"bidders.St. Ives.noise": "none", "market.transitions.0.0": (0.1, 0.9)})
    assert after.seats[0].noise == "none"
    assert after.model.kernel[0, 0, 0] == 0.1
    assert_same(load(before, {"seed": 0}), before)


def test_one_member_of_a_group_can_be_set():
    def delays(*changes):
        scenario = load(TEMPLATE, parse_overrides(changes))
        return [(seat.network.delay, seat.network.jitter) for seat in scenario.seats]

    member = ["bidders.small.network.jitter=3", "bidders.small-2.network.delay=9"]
    assert delays(*member) == [(0, 0), (0, 3), (9, 3)]
    assert delays("bidders.2.network.delay=9") == [(0, 0), (0, 0), (9, 0)]
    assert delays(*member, "bidders.*.network.delay=1") == [(1, 0), (1, 3), (1, 3)]


@pytest.mark.parametrize("source", [*bundled(), TEMPLATE])
def test_a_stored_scenario_loads_bit_for_bit(source):
    scenario = load(source)
    assert_same(load(tomllib.loads(dumps(scenario))), scenario)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(0, 99),
    st.sampled_from([1, 3, 7, 130]),
    st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1).filter(str.strip),
)
def test_rounded_rows_large_tables_and_odd_names_are_stored_exactly(seed, states, name):
    model = random_model(seed, states, 4, 1, alpha=0)
    market = {"transitions": model.kernel.round(3 if states < 10 else 6)}
    scenario = load(
        {"market": market, "bidders": [{"name": name, "rewards": model.rewards[0] * 9}]}
    )
    assert scenario.model.kernel.sum(axis=2) == pytest.approx(1, abs=1e-12)
    assert_same(load(tomllib.loads(dumps(scenario))), scenario)


def test_stored_strategies_are_found_from_any_folder(tmp_path):
    (tmp_path / "a.toml").write_text(TABLES)
    changes = {"bidders.0.strategy": "mine.py:Mine", "bidders.1.strategy": Network}
    stored = load(tomllib.loads(dumps(load(tmp_path / "a.toml", changes))))
    assert stored.seats[0].strategy.target == f"{tmp_path / 'mine.py'}:Mine"
    assert stored.seats[1].strategy.target == "dynvcg.protocol.network:Network"


def test_a_stored_scenario_keeps_the_order_of_keys():
    grid = {"mechanism": [{"name": "fast-vcg", "price": {"name": "x" * 99}}], "seed": [1, 2]}
    stored = tomllib.loads(dumps_as_written(load("carbon", {"sweep.grid": grid})))
    assert list(stored["sweep"]["grid"].items()) == list(grid.items())


def paths(node, path=()):
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from paths(node[key], (*path, key))


JUNK = [-1, 0, 1e300, float("nan"), 10**400, True, "", "x", [], [[]], [1, "a"], {}, {"a": {}}]


@pytest.mark.parametrize("source", [tomllib.loads(TABLES), TEMPLATE, "spectrum"], ids="abc")
def test_junk_anywhere_is_refused_or_gives_a_valid_market(source):
    scenario = load(source)
    for path in filter(None, paths(scenario.document)):
        for junk in JUNK:
            try:
                changed = load(scenario, {".".join(map(str, path)): junk})
            except InputError:
                continue
            assert np.isfinite(changed.model.rewards).all()
            assert np.allclose(changed.model.kernel.sum(axis=2), 1)


def test_loading_imports_nothing_heavy():
    code = "import sys; from dynvcg.scenario.loading import *; load('carbon'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "pandas", "scipy", "ray", "openpyxl"} & set(loaded)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("sizes", [(1, 1, 1), (4, 4, 3), (3, 9, 2), (2, 3, 1000)])
def test_random_markets(family, sizes):
    model = random_model(3, *sizes, family=family)
    assert model.alpha >= 0.1
    assert model.kernel.sum(axis=2) == pytest.approx(1)
    assert 0 <= model.rewards.min() <= model.rewards.max() <= 1
    assert len(set(model.auction.actions)) == sizes[1]
    assert ((model.rewards > 0) == model.auction.receives[:, None]).all()
    random = {"seed": 3, "states": sizes[0], "actions": sizes[1], "alpha": 0.1, "family": family}
    scenario = load({"market": {"random": random}, "bidders": [{"name": "b", "count": sizes[2]}]})
    assert (scenario.model.rewards == model.rewards).all()
    assert_same(load(tomllib.loads(dumps(scenario))), scenario)
