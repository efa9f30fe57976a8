"""The audit's search, on markets whose best lie is known without it."""

import importlib
from pathlib import Path

import pytest

import dynvcg
from dynvcg.strategies.lie import Rule
from dynvcg.study.audit.cases import LiePart
from dynvcg.study.audit.space import joined

REPRODUCE = Path(__file__).parents[2] / "scripts" / "reproduce"


@pytest.fixture
def panel(monkeypatch):
    monkeypatch.syspath_prepend(REPRODUCE)
    return importlib.import_module("lie_panel")


@pytest.mark.parametrize(
    ("kind", "seed", "rules"),
    [
        ("`pay-as-bid`", 0, 2),
        ("two states changed together", 0, 2),
        ("a narrow window of bids", 2, 1),
        ("2 to 3 times the tolerance", 0, 1),
    ],
)
def test_the_search_finds_the_best_lie_with_no_idle_rule(panel, kind, seed, rules):
    found = panel.find(panel.draw(kind, seed), effort=0.12)
    assert 0.9 <= found.share <= 1.01
    assert not found.holds
    assert len(found.strategies["me"]["rules"]) == rules


def test_no_lie_gains_once_the_planted_flaw_is_removed(panel):
    known = panel.draw("a narrow window of bids", 0)
    known.scenario["mechanism"]["amount"] = 0
    found = panel.find(known, effort=0.2)
    assert found.holds
    assert found.share <= 1e-9


@pytest.mark.parametrize(
    ("later", "overrides"),
    [
        (LiePart(0, Rule(("thin",), stop=0.2, bid=0.1)), True),
        (LiePart(0, Rule(withhold=True)), True),
        (LiePart(0, Rule(("thin",), stop=0.05, bid=0.1)), False),
        (LiePart(0, Rule(("rich",), bid=0.1)), False),
        (LiePart(0, Rule(bundles=(0,), bid=0.1)), False),
        (LiePart(0, Rule(delay=5)), False),
        (LiePart(1, Rule(bid=0.1)), False),
    ],
)
def test_a_rule_is_dropped_only_if_a_later_one_overrides_all_of_it(later, overrides):
    first = LiePart(0, Rule(("thin",), stop=0.1, bid=0.0))
    assert joined([first, later]) == ((later,) if overrides else (first, later))


def test_a_long_run_finds_a_delay_that_pays_in_few_matches_with_delays(panel):
    scenario = panel.draw("a reward for delay", 0).scenario
    scenario["rounds"] = scenario["mechanism"]["rounds"] = 2_100_000
    audit = dynvcg.audit(scenario, "me", strategies="shade", effort=0.02, **panel.QUIET)
    best = audit.summary["deviations"][0]
    assert best["spec"]["rules"] == [{"delay": 210_000}]
    assert best["gain"] == pytest.approx(0.03 * 0.8, rel=0.01)
