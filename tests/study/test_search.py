"""The audit's search, on markets whose best lie is known without it."""

import importlib
from pathlib import Path

import pytest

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
    found = panel.find(panel.draw(kind, seed), effort=0.06)
    assert 0.9 <= found.share <= 1.01
    assert not found.holds
    assert len(found.strategies["me"]["rules"]) == rules


def test_no_lie_gains_once_the_planted_flaw_is_removed(panel):
    known = panel.draw("a narrow window of bids", 0)
    known.scenario["mechanism"]["amount"] = 0
    found = panel.find(known, effort=0.1)
    assert found.holds
    assert found.share <= 1e-9
