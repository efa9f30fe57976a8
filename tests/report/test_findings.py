"""Each finding appears in a market built to cause it, and not in one that lacks the cause."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynvcg.mechanisms.builtin import OfflineVcg
from dynvcg.strategies.builtin import Truthful
from dynvcg.wording import listed, number, ordinal, percent, power_of_ten
from helpers import run_local, two_bidders

FAST = {"name": "fast-vcg"}


def told(scenario, **options):
    return "\n".join(run_local(scenario, **options).findings)


def one_state(*rewards, **keys):
    bidders = [{"name": f"b{i}", "rewards": [row]} for i, row in enumerate(rewards)]
    return {"rounds": 2000, "market": {"transitions": [[[1], [1]]]}, "bidders": bidders, **keys}


def test_the_first_finding_gives_welfare_beside_offline_vcg():
    result = run_local(two_bidders(mechanism=FAST, rounds=200_000))
    ours, best, share = map(float, re.findall(r"\d+\.?\d*", result.findings[0])[:3])
    assert ours == pytest.approx(result.summary["welfare"], abs=5e-4)
    assert best == pytest.approx(result.summary["offline"]["welfare"], abs=5e-4)
    assert share == pytest.approx(100 * ours / best, abs=0.3)
    text = "\n".join(result.findings)
    assert "in every state" in text
    assert "No truthful bidder lost money" in text
    assert not re.search("never updated|Bids|coalition|restarted|Not every", text)


def test_a_seller_who_never_updated_comes_first():
    assert told(two_bidders(rounds=50)).startswith("The seller never updated")
    assert "never updated" not in told(two_bidders(rounds=20, mechanism={"name": "offline-vcg"}))


def crowd(**keys):
    bidders = [{"name": "b", "count": 12, "spread": 0.9, "values": {"item": 1}}]
    return {"market": {"items": {"item": 1}}, "bidders": bidders, "rounds": 1e6, **keys}


def test_a_crowd_is_not_charged_many_times_the_items_worth():
    assert run_local(crowd()).summary["revenue"] < 1.5
    assert run_local(crowd(mechanism={"pool": False})).summary["revenue"] > 3


@pytest.mark.parametrize("strategy", ["truthful", "shade"])
def test_a_run_that_has_not_converged_says_so_first(strategy):
    first = run_local(crowd(), overrides={"bidders.b-5.strategy": strategy}).findings[0]
    assert re.match("The run has not converged.*Raise `rounds` to .* fast-vcg", first)


def test_the_advice_on_rounds_works():
    first = run_local("carbon", rounds=1e6).findings[0]
    advised = 10 ** (6 + "⁶⁷⁸".index(re.search("about 10(.)", first)[1]))
    assert "not converged" not in told("carbon", rounds=advised)


@pytest.mark.parametrize("name", ["myopic-vcg", "offline-vcg"])
def test_a_mechanism_that_settles_elsewhere_has_converged(name):
    assert "not converged" not in told("carbon", rounds=1e6, overrides={"mechanism": name})


def test_more_rounds_are_not_advised_where_exploring_is_the_cost():
    first = run_local(one_state([0, 0.5], seller={"rewards": [[-100, 0]]}, rounds=1e5)).findings[0]
    assert "Lower `mechanism.epsilon`" in first
    assert "Raise `rounds`" not in first


def test_a_tied_policy_is_not_called_worse():
    for seed in range(4):
        text = told(one_state([0.6, 0], [0, 0.6], mechanism=FAST), seed=seed)
        assert "worse" not in text
        assert "Several policies are optimal" in text
    assert "Several" not in told(one_state([0.6, 0], [0, 0.5], mechanism=FAST))


def test_findings_do_not_depend_on_how_a_class_is_named():
    by_class = two_bidders({"strategy": Truthful}, rounds=20, mechanism=OfflineVcg)
    assert told(by_class) == told(two_bidders(rounds=20, mechanism="offline-vcg"))


def test_negative_values_explain_a_loss():
    mechanism = {"name": "offline-vcg"}
    text = told(one_state([0, 0.9], [0, -0.3], value_range=[-1, 1], mechanism=mechanism))
    assert "b1 bid truthfully and lost 0.3 per round" in text
    assert "values down to −0.3" in text
    assert "poster" not in text


@pytest.mark.parametrize(
    ("mechanism", "blamed"),
    [
        ({"episode_scale": 0.005}, True),
        ({**FAST, "price": "poster"}, True),
        ({**FAST, "price": {"per_pair": True, "name": "poster"}}, True),
        ({"price": "point", "episode_scale": 0.005}, False),
    ],
)
def test_the_posters_price_is_blamed_only_where_it_is_charged(mechanism, blamed):
    outbid = {"rewards": [[0, 0.01, 0], [0, 0.01, 0]]}
    text = told(two_bidders(steel=outbid, mechanism=mechanism))
    assert "bid truthfully and lost" in text
    assert ("poster's price" in text) == blamed
    assert "harm her" not in text


def test_missed_bids_explain_a_loss():
    silent = {"network": {"loss": 1.0}}
    text = told(two_bidders(steel=silent))
    assert "100% of her bids were missed" in text
    assert "counted as 0: 2,000 from steel (100%)" in text
    ignoring = two_bidders(steel=silent, rounds=200_000)
    text = told(ignoring, overrides={"seller.missing": "ignore"})
    assert re.search("power bid truthfully and lost .* missed bids of steel are ignored", text)


def test_a_misreporter_is_not_called_truthful():
    text = told(two_bidders(steel={"strategy": {"name": "constant", "amount": 1}}))
    assert "steel (constant(amount=1" in text
    assert "steel bid truthfully" not in text


def test_a_wrong_policy_names_its_states():
    text = told(
        two_bidders(power={"strategy": "constant"}, mechanism=FAST, rounds=100_000),
        overrides={"bidders.power.strategy": {"name": "constant", "amount": 0}},
    )
    assert "in 1 of 2 states: tight" in text


def test_late_and_clipped_bids_are_counted():
    wild = {"strategy": {"name": "constant", "amount": 5}}
    result = run_local(two_bidders(steel={"network": {"delay": 20}}, power=wild))
    bids, text = result.summary["bids"], "\n".join(result.findings)
    assert f"later update: {bids['steel']['late']:,} from steel" in text
    assert f"clipped to it: {bids['power']['clipped']:,} from power" in text


def test_a_rings_gain_is_reported():
    text = told("ring", rounds=200_000, overrides={"mechanism.name": "fast-vcg"})
    assert re.search(r"coalition ring \(north and south\) made .* more than", text)


def test_losses_with_one_cause_share_a_sentence():
    text = told(crowd(mechanism={"pool": False}))
    assert re.search(r"\d+ of 12 truthful bidders lost money", text)
    assert text.count("bid truthfully and lost") == 1


def test_restarts_point_to_alpha():
    assert "restarted" in told(two_bidders(rounds=100_000), overrides={"mechanism.alpha": 0.5})


@given(st.floats(-1e100, 1e100))
def test_a_number_keeps_three_digits(value):
    written = float(number(value).replace("−", "-").replace(",", ""))
    assert written == pytest.approx(value, rel=5.1e-3, abs=1e-320)


def test_wording():
    assert " ".join(map(ordinal, (1, 2, 3, 4, 12, 21))) == "1st 2nd 3rd 4th 12th 21st"
    assert [percent(x) for x in (0, 1e-9, 0.5, 0.99999)] == [
        "0%",
        "under 0.1%",
        "50%",
        "over 99.9%",
    ]
    assert [power_of_ten(x) for x in (1e8, 2e-11)] == ["10⁸", "2×10⁻¹¹"]
    assert [listed("abcdef"[:n]) for n in (1, 3, 6)] == ["a", "a, b and c", "a, b, c and 3 more"]
