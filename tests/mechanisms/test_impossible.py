"""Allocations that -inf in the seller's rewards rules out."""

import tomllib
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynvcg
from dynvcg.scenario.dumping import dumps
from helpers import run_local

NO = -np.inf
MECHANISMS = ["offline-vcg", "ihmdp-vcg", "fast-vcg", "myopic-vcg", "pay-as-bid"]


def taxicab(**market):
    """Howard's problem. The third action is impossible in the second town, and has no row."""
    kernel = [
        [[1 / 2, 1 / 4, 1 / 4], [1 / 16, 3 / 4, 3 / 16], [1 / 4, 1 / 8, 5 / 8]],
        [[1 / 2, 0, 1 / 2], [1 / 16, 7 / 8, 1 / 16], [0, 0, 0]],
        [[1 / 4, 1 / 4, 1 / 2], [1 / 8, 3 / 4, 1 / 8], [3 / 4, 1 / 16, 3 / 16]],
    ]
    return {
        "market": {"transitions": kernel, **market},
        "seller": {"rewards": [[8, 2.75, 4.25], [16, 15, NO], [7, 4, 4.5]]},
        "bidders": [{"name": "tempter", "rewards": [[0, 0, 0], [0, 0, 1], [0, 0, 0]]}],
    }


def test_howards_taxicab():
    for scenario in (taxicab(), tomllib.loads(dumps(dynvcg.load(taxicab())))):
        solution = dynvcg.solve(scenario)
        assert solution.welfare == solution.seller_utility == pytest.approx(1588 / 119)
        assert solution.policy.argmax(axis=1).tolist() == [1, 1, 1]


@pytest.mark.parametrize("name", MECHANISMS)
def test_no_mechanism_makes_an_impossible_allocation(name, tmp_path):
    mechanism = {"name": name, "episode_scale": 0.01}
    scenario = {**taxicab(smoothing=0.1), "mechanism": mechanism}
    result = run_local(scenario, rounds=500_000, out=tmp_path)
    row = result.policy.iloc[5]
    assert (row["visits"], row["learned"], row["as_good"]) == (0, 0, False)
    assert (tmp_path / "report.html").exists()
    if name != "myopic-vcg":
        assert result.episodes["welfare"].iloc[-2] == pytest.approx(
            result.summary["offline"]["welfare"], rel=0.03
        )


@given(st.integers(0, 10**6))
def test_prices_are_those_of_a_search_over_all_possible_policies(seed):
    rng = np.random.default_rng(seed)
    kernel, values = rng.dirichlet(np.ones(3), (3, 3)), rng.random((2, 3, 3))
    own = np.where(rng.random((3, 3)) < 0.5, NO, rng.random((3, 3)))
    own[range(3), rng.integers(3, size=3)] = 0

    def best(rewards):
        return max(
            np.linalg.matrix_power(kernel[range(3), p], 1000)[0] @ rewards[range(3), p]
            for p in product(*(np.flatnonzero(row > NO) for row in own))
        )

    bidders = [{"name": f"b{i}", "rewards": table} for i, table in enumerate(values)]
    found = dynvcg.solve(
        {"market": {"transitions": kernel}, "seller": {"rewards": own}, "bidders": bidders}
    )
    welfare = best(own + values.sum(axis=0))
    assert found.welfare == pytest.approx(welfare)
    assert found.utilities == pytest.approx([welfare - best(own + v) for v in values[::-1]])
    assert not found.policy[own == NO].any()


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("seller.rewards.0", [NO] * 3, "state 's0': every reward is -inf"),
        ("seller.rewards.0.0", np.inf, "inf is not a finite number"),
        ("bidders.0.rewards.0.0", NO, "write -inf in seller.rewards"),
        ("seller.rewards.1.2", 0, "action 'a2': the probabilities sum to 0"),
    ],
)
def test_other_uses_of_infinity_are_refused(key, value, message):
    with pytest.raises(dynvcg.InputError, match=message):
        dynvcg.load(taxicab(), {key: value})


def test_a_users_mechanism_is_stopped_before_an_impossible_allocation():
    class Careless(dynvcg.Mechanism):
        def prepare(self, view):
            pass

        def phases(self, episode, start):
            return dynvcg.Phases(0, 10)

        def first_terms(self, _):
            return dynvcg.Terms(np.full((3, 3), 1 / 3), np.zeros(1))

        update = first_terms

    with pytest.raises(dynvcg.InputError, match="probability 0 where"):
        run_local({**taxicab(smoothing=0.1), "mechanism": Careless}, rounds=100)
    assert dynvcg.check("shade", taxicab())
