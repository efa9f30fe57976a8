"""Limits and tolerances follow what is at stake in a market, and not how it is written."""

import numpy as np
import pytest

import dynvcg
from helpers import two_bidders

QUICK = {"replicates": 3, "rounds": 100_000, "backend": "local"}


def efficiency(overrides):
    overrides = {"audit.most_replicates": 10, **overrides}
    result = dynvcg.audit(
        "carbon", "steel", strategies="withholder", rivals="truthful", overrides=overrides, **QUICK
    )
    return result.summary["promises"]["efficiency"]


@pytest.mark.parametrize(
    "overrides", [{}, {"value_range": [0, 10], "noise": "none"}, {"mechanism.epsilon": 1.0}]
)
def test_a_myopic_seller_is_never_called_efficient(overrides):
    found = efficiency({"mechanism": "myopic-vcg", **overrides})
    assert found["verdict"] == "broken"
    assert found["limit"] == pytest.approx(0.05 * dynvcg.solve("carbon").welfare)


def test_an_epsilon_counts_only_where_it_is_used():
    unused = [efficiency({"mechanism": {"name": "fast-vcg", "epsilon": e}}) for e in (1e-4, 1.0)]
    assert unused[0] == unused[1]
    assert unused[0]["verdict"] == "holds"
    used = efficiency({"mechanism": {"epsilon": 0.5}})
    assert used["limit"] == pytest.approx(0.5 * dynvcg.solve("carbon").welfare)


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"value_range": [-50, 100]},
        {"seller.rewards": np.array([[0.1, 0, 0]]) + 1000},
        {"seller.rewards": [[0.1, -1e6, 0]]},
        {"bidders.steel.rewards": [[5, 5.6, 5]], "value_range": [0, 10]},
    ],
)
def test_the_tolerance_is_a_share_of_the_gains_from_trade(overrides):
    scenario = two_bidders(
        {"rewards": [[0, 0.6, 0]]},
        {"rewards": [[0, 0, 0.8]]},
        market={"actions": 3},
        seller={"rewards": [[0.1, 0, 0]]},
        mechanism="offline-vcg",
    )
    found = dynvcg.tournament(scenario, ["shade"], overrides=overrides, **{**QUICK, "rounds": 10})
    assert found.summary["tolerance"] == pytest.approx(0.001 * (0.8 - 0.1))
