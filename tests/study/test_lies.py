"""The strategy `lie`, and the sentences, pictures and specs that an audit gives for a lie."""

import json
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynvcg
from dynvcg.cli.main import app
from dynvcg.engine.prepare import prepare
from dynvcg.plugins.base import Choice
from dynvcg.plugins.catalogue import Loader
from dynvcg.reports.headings import replay_command
from dynvcg.strategies.base import Outcomes
from dynvcg.strategies.harness import Harness
from dynvcg.study.audit import describing
from dynvcg.study.audit.bids import bids_table
from dynvcg.study.audit.cases import Case
from dynvcg.study.audit.verdicts import Measured
from dynvcg.time_limits import TimeLimit
from helpers import run_local, sealed, two_bidders

SETUP = prepare(dynvcg.load(two_bidders(rounds=1000)))
MODEL = SETUP.model
ODD = "it's $(a) = `b`. \u200b"


def lie(*rules):
    return {"name": "lie", "rules": list(rules)}


def loaded(spec):
    return Loader().load(Choice.of(spec), dynvcg.Strategy)


RULES = st.builds(
    lambda where, when, how: where | when | how,
    st.fixed_dictionaries(
        {},
        optional={
            "states": st.sampled_from([["slack"], ["tight"], ["tight", "slack"]]),
            "bundles": st.sampled_from([[0], [1], [0, 1]]),
            "allocations": st.sampled_from([["keep"], ["to-steel", "to-power"]]),
        },
    ),
    st.fixed_dictionaries({}, optional={"start": st.floats(0, 0.49), "stop": st.floats(0.5, 1)}),
    st.sampled_from(
        [{"bid": 0.3}, {"bid": 2}, {"factor": 0.5, "delay": 2}, {"withhold": True}, {"delay": 7}]
    ),
)


def plain_reading(rules, t, horizon, state, action, value):
    bid, delay = value, 0
    for rule in rules:
        named = "bundles" in rule or "allocations" in rule
        bundle = int(action == 1)
        here = bundle in rule.get("bundles", [] if named else [1])
        here |= MODEL.auction.actions[action] in rule.get("allocations", [])
        here &= MODEL.auction.states[state] in rule.get("states", MODEL.auction.states)
        now = round(rule.get("start", 0) * horizon) <= t < round(rule.get("stop", 1) * horizon)
        if here and now:
            delay = rule.get("delay", delay)
            if "bid" in rule:
                bid = min(rule["bid"], 1)
            elif "factor" in rule:
                bid = rule["factor"] * MODEL.rewards[0, state, action]
            elif "withhold" in rule:
                bid = np.nan
    return bid, delay


@given(st.lists(RULES, max_size=5), st.integers(1, 119))
def test_a_lie_bids_as_its_rules_read(rules, cut):
    rng = np.random.default_rng(cut)
    facts = {"rewards": MODEL.rewards[0].copy(), "auction": MODEL.auction, "seat": 0}
    harness = Harness(loaded(lie(*rules)), "steel", TimeLimit(), rng=rng, horizon=120, **facts)
    for start, stop in ((0, cut), (cut, 120)):
        pairs, values = rng.integers(6, size=stop - start), rng.random(stop - start)
        bids = np.empty(len(pairs))
        delays = harness.bids(Outcomes(start, pairs, values.copy(), (2, 3), 0.0, 0), bids)
        expected = [
            plain_reading(rules, start + j, 120, *divmod(pair, 3), values[j])
            for j, pair in enumerate(pairs)
        ]
        found = np.c_[bids, np.zeros(len(bids)) if delays is None else delays]
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"facter": 1}, "rule 2: unknown key 'facter'.*factor"),
        ({"bid": 0, "stop": 3}, "rule 2, stop = 3: .*less than or equal to 1"),
        ({"bid": 0, "states": "slack"}, "rule 2, states = 'slack': .*list"),
        ({"bid": 0, "factor": 1}, "rule 2: a rule may have only one"),
        ({"stop": 0.5}, "rule 2: a rule needs"),
        ({"bid": 0, "start": 0.5, "stop": 0.5}, "rule 2: .*after its `start`"),
        (0.5, "rule 2: expected a table"),
        ({"bid": 0, "states": ["slak"]}, "rule 2: there is no state 'slak'.*slack"),
        ({"bid": 0, "stop": 0.5}, "rule 2: an offline mechanism takes one report"),
        ({"delay": 5}, "rule 2: an offline mechanism takes one report"),
    ],
)
def test_a_bad_rule_is_named(rule, message):
    scenario = two_bidders({"strategy": lie({"factor": 0.5}, rule)}, mechanism="offline-vcg")
    with pytest.raises(dynvcg.DynvcgError, match=f"steel.*{message}"):
        run_local(scenario)


def test_a_timed_lie_keeps_the_contract():
    timed = lie({"bid": 0, "stop": 0.2}, {"withhold": True, "start": 0.9})
    verdict = dynvcg.check(timed, two_bidders())
    assert verdict.passed, str(verdict)


@pytest.mark.parametrize(
    ("spec", "sentence"),
    [
        (
            lie({"bid": 0, "states": ["slack"], "stop": 0.01}),
            "bids 0 in `slack` for the first 1% of the run (her value is 0.6)",
        ),
        (
            lie({"factor": 0.5, "states": ["slack"]}, {"factor": 0.5, "states": ["tight"]}),
            "bids 50% of her value",
        ),
        (
            lie({"bid": 0.2, "bundles": [1]}, {"withhold": True, "start": 0.25, "stop": 0.5}),
            "bids 0.2 for `to-steel` (her values are 0.5 to 0.6), but sends no bid from 25% to 50% "
            "of the run",
        ),
        (
            lie({"factor": 2}, {"delay": 30, "bundles": [0]}),
            "bids 200% of her value, and bids 30 rounds late when she receives nothing",
        ),
        ("shade", "bids 80% of her value"),
        ("late-switching", "bids 50% of her value after the first 50% of the run"),
    ],
)
def test_a_lie_in_words(spec, sentence):
    case = Case("truthfulness", (0,), ((0,),), "truthful", (0, 0))
    assert describing.sentence(SETUP, case, [loaded(spec)], True) == sentence
    assert describing.sentence(SETUP, case, [None], True) == ""


@pytest.mark.parametrize("units", [2, 20])  # listed and unlisted
def test_a_sealed_bid_for_one_of_several_units_says_which(units):
    bidders = [{"marginal_values": {"lot": [0.8, 0.4]}}] * (units + 1)
    setup = prepare(dynvcg.load(sealed("first-price", *bidders, units=units)))
    case, plugin = (
        Case("truthfulness", (0,), ((0,),), "truthful", ()),
        lie({"bid": 0, "bundles": [1]}),
    )
    sentence = describing.sentence(setup, case, [loaded(plugin)], True)
    assert sentence == "bids 0 for her 1st unit (her value is 0.8)"
    rows = bids_table(setup, [(0, loaded(plugin))])[["receives", "bid"]].to_numpy().tolist()
    assert rows == [["1st unit", 0], ["2nd unit", pytest.approx(0.4)]]


def test_errors_of_rounding_are_shown_as_zero():
    found = Measured([np.array([1e-16, -3e-16]), np.array([1e-6, 1e-6])], limit=1e-3, looks=1)
    assert np.array(found.intervals()).T.tolist() == [[0, 0, 0], [1e-6, 1e-6, 1e-6]]


def test_several_liars_are_named_and_a_crowd_is_counted():
    setup = prepare(dynvcg.load("carbon-large"))
    case = Case("coalition", (), ((0,), tuple(range(1, 20))), "truthful", ())
    assert describing.sentence(setup, case, [loaded("shade"), loaded(lie({"bid": 0}))], True) == (
        f"{setup.model.auction.bidders[0]} bids 80% of her value; each of 19 bidders bids 0"
    )


def test_the_table_of_bids_shows_time_withholding_and_delay():
    rules = {"withhold": True, "states": ["tight"], "stop": 0.1}, {"bid": 0.2, "bundles": [0]}
    table = bids_table(SETUP, [(0, loaded(lie(*rules, {"delay": 4, "start": 0.1})))])
    rows = table.query("state == 'tight'").fillna(-1).iloc[:, 2:].to_numpy().tolist()
    assert rows == [
        ["to-steel", 0, 100, 0.5, -1, True, 0],
        ["to-steel", 100, 1000, 0.5, 0.5, False, 4],
        ["nothing", 0, 100, 0, 0.2, False, 0],
        ["nothing", 100, 1000, 0, 0.2, False, 0],
    ]


@pytest.fixture(scope="module", params=["rounds", "counts"])
def audited(request, tmp_path_factory):
    """The scenario's own rival is not truthful, and the liar's name needs quotes everywhere."""
    mechanism = {"name": "pay-as-bid", "episode_scale": 0.02}
    scenario = two_bidders({"name": ODD}, {"strategy": "overbid"}, mechanism=mechanism)
    scenario["market"]["receives"][1] = {ODD: "permit"}
    scenario |= {"sampling": request.param, "audit": {"most_replicates": 2}}
    search = {"strategies": "sandbagger", "rivals": "truthful", "effort": 0.004, "replicates": 2}
    out = tmp_path_factory.mktemp("audit")
    return dynvcg.audit(scenario, ODD, backend="local", out=out, **search)


def test_the_printed_command_replays_the_gain(audited, capsys, tmp_path):
    command = replay_command(audited.summary, str(audited.folder / "scenario.toml"))
    assert command.isprintable()
    words, best = shlex.split(command)[1:], audited.summary["deviations"][0]
    assert best["family"] == "lie"
    assert tomllib.loads(f"spec = {audited.deviations['spec'][0]}")["spec"] == best["spec"]
    gains = []
    for seed in audited.efficiency["seed"]:
        options = ["--seed", str(seed), "--backend", "local", "--json"]
        app([*words, *options, "--out", str(tmp_path / str(seed))], standalone_mode=False)
        lying = json.loads(capsys.readouterr().out)["utilities"]
        stored = tmp_path / str(seed) / "scenario.toml"
        assert run_local(stored).summary["utilities"] == lying
        honest = run_local(stored, overrides={"bidders.*.strategy": "truthful"}).summary
        gains.append(lying[ODD] - honest["utilities"][ODD])
    assert best["gain"] > 0.01
    assert np.mean(gains) == pytest.approx(best["gain"], abs=1e-12)


def test_a_spec_plays_in_every_seat(audited):
    scenario = dynvcg.load(audited.folder / "scenario.toml")
    spec = json.loads(json.dumps(audited.summary["deviations"][0]["spec"]))
    seats = dynvcg.tournament(scenario, [spec], replicates=2, backend="local").seats
    assert seats["gain"].notna().all()
    assert len(seats) == 4


def test_a_lie_plays_alike_on_ray(ray_session):
    scenario = two_bidders({"strategy": lie({"bid": 0, "stop": 0.1}, {"delay": 9, "start": 0.5})})
    assert dynvcg.run(scenario, bidders_per_actor=2).summary == run_local(scenario).summary


def test_the_picture_shows_the_stored_bids(audited):
    rows = audited.reports.query("kind == 'truthfulness' and rank == 1")
    assert set(rows["sentence"]) == {audited.deviations["sentence"][0]}
    shown = {text.get_text().split("\n")[0] for text in audited.plot("lie-1").axes[0].texts}
    assert shown - {"none"} == {f"{x:.3g}" for x in [*rows["value"], *rows["bid"].dropna()]}


def test_an_audit_of_format_1_has_empty_new_tables(tmp_path):
    old = dynvcg.load_result(Path(__file__).parents[1] / "stored/format-1/audit")
    assert old.coalitions.empty
    assert old.reports.empty
    old.save(tmp_path)
    assert dynvcg.load_result(tmp_path).tables.keys() == old.tables.keys()
    assert (tmp_path / "report.html").exists()
