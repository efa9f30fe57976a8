"""Offline VCG: published cases, and Theorem 1."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynvcg.errors import InputError
from dynvcg.mechanisms.offline import solve
from dynvcg.model.market import Auction, Model
from dynvcg.model.random_markets import FAMILIES, random_model
from dynvcg.planning.highs import OccupancyLP


def market(kernel, *rewards):
    kernel, rewards = np.array(kernel, float), np.array(rewards, float)
    sizes = zip("sab", (*kernel.shape[:2], len(rewards)), strict=True)
    auction = Auction(*(tuple(f"{letter}{k}" for k in range(size)) for letter, size in sizes))
    return Model(auction, kernel, np.zeros(kernel.shape[:2]), rewards)


def static(*values):
    return market([[[1]] * len(values[0])], *([row] for row in values))


def river_swim(states):
    kernel, rewards = np.zeros((states, 2, states)), np.zeros((states, 2))
    for s in range(states):
        kernel[s, 0, max(s - 1, 0)] = 1
    for s in range(1, states - 1):
        kernel[s, 1, s - 1 : s + 2] = 0.05, 0.6, 0.35
    kernel[0, 1, :2] = kernel[-1, 1, -2:] = 0.4, 0.6
    rewards[0, 0], rewards[-1, 1] = 0.005, 1
    return market(kernel, rewards)


CUT = [1, 0, 0]
TOYMAKER = market([[[0.5, 0.5], [0.8, 0.2]], [[0.4, 0.6], [0.7, 0.3]]], [[6, 4], [-3, -5]])
FOREST = market(
    [[[0.1, 0.9, 0], CUT], [[0.1, 0, 0.9], CUT], [[0.1, 0, 0.9], CUT]], [[0, 0], [0, 1], [4, 2]]
)
SMALL = market([[[0.5, 0.5], [0, 1]], [[0.8, 0.2], [0.1, 0.9]]], [[5, 10], [-1, 2]])
PERIODIC = market([[[0, 1]], [[1, 0]]], [[1], [0]])
TRANSIENT = market([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0.5, -100], [1, 0]])


@pytest.mark.parametrize(
    ("model", "gain", "actions"),
    [
        (TOYMAKER, 2, [1, 1]),  # Howard, Dynamic Programming and Markov Processes
        (FOREST, 3.24, [0, 0, 0]),  # these two are from pymdptoolbox's tests
        (SMALL, 35 / 9, [1, 0]),
        (river_swim(6), 7203 / 16805, [1] * 6),
        (river_swim(60), 3 / 7, [1] * 60),  # a poor policy takes 7^60 rounds to swim back
        (PERIODIC, 0.5, [0, 0]),
        (TRANSIENT, 1, [1, 0]),
    ],
)
def test_known_answers(model, gain, actions):
    solution = solve(model)
    assert solution.welfare == pytest.approx(gain, abs=1e-12)
    np.testing.assert_array_equal(solution.policy, np.eye(model.auction.shape[1])[actions])


def test_one_item_goes_to_the_highest_value_at_the_second():
    assert json.loads(json.dumps(solve(static(*np.diag([0.5, 1, 0.75]))).as_dict())) == {
        "welfare": 1,
        "policy": [[0, 1, 0]],
        "prices": {"b0": 0, "b1": 0.75, "b2": 0},
        "utilities": {"b0": 0, "b1": 0.25, "b2": 0},
        "seller_utility": 0.75,
        "revenue": 0.75,
    }


def test_webers_two_items():
    solution = solve(static([0, 150, 0, 150, 0], [0, 0, 150, 150, 0], [0, 0, 0, 0, 200]))
    assert solution.welfare == 300
    assert solution.prices.tolist() == [50, 50, 0]


def test_a_harmful_externality_leaves_a_truthful_bidder_worse_off():
    assert solve(static([0, 0.9], [0, -0.3])).utilities[1] == pytest.approx(-0.3)


def test_a_gain_that_depends_on_the_start_is_refused_by_state():
    apart = np.eye(2)[:, None]
    with pytest.raises(InputError, match=r"start state.* 2 per round from 's1' but 1 per .*'s0'"):
        solve(market(apart, [[1], [2]]))
    with pytest.raises(InputError, match="without 'b0' depends on the start"):
        solve(market(apart, [[1], [0]], [[0], [1]]))


def test_separate_classes_with_one_gain_count_from_the_first_state():
    solution = solve(market(np.eye(2)[:, None], [[1], [1]]))
    assert solution.occupancy.tolist() == [[1], [0]]


def test_a_vanishing_probability_counts_as_none():
    with pytest.raises(InputError, match="start state"):
        solve(market([[[1, 1e-30]], [[1e-40, 1]]], [[1], [2]]))


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_any_finite_rewards(unit):
    assert solve(
        replace(TOYMAKER, rewards=TOYMAKER.rewards * unit)
    ).welfare / unit == pytest.approx(2)


def test_rewards_that_overflow_are_refused():
    with pytest.raises(InputError, match="too large"):
        solve(static([1e308], [1e308]))


@given(st.integers(0, 10**6), st.sampled_from(sorted(FAMILIES)), st.booleans())
def test_theorem_1(seed, family, externalities):
    rng, model = np.random.default_rng(seed), random_model(seed, family=family, alpha=0.02)
    model = replace(model, seller_rewards=rng.uniform(-0.2, 0.2, (4, 4)))
    if externalities:
        model = replace(model, rewards=rng.random((3, 4, 4)))
    lp, total = OccupancyLP(model.kernel, model.kernel, 0.0), model.rewards.sum(axis=0)
    total += model.seller_rewards
    best, *without = (np.vdot(lp.maximise(r), r) for r in (total, *(total - model.rewards)))
    truthful = solve(model)
    assert truthful.welfare == pytest.approx(best, abs=1e-7)
    np.testing.assert_allclose(truthful.utilities, best - np.array(without), atol=1e-7)
    assert truthful.seller_utility + truthful.utilities.sum() == pytest.approx(best)

    values = model.rewards[0]
    for rivals in (model.rewards[1:], rng.uniform(-1, 1, (2, 4, 4))):
        lies = [0 * values, 0.8 * values, 1.5 * values, *rng.uniform(-1, 3, (8, 4, 4))]
        outcomes = [solve(replace(model, rewards=np.array([r, *rivals]))) for r in (values, *lies)]
        honest, *lying = (np.vdot(o.occupancy, values) - o.prices[0] for o in outcomes)
        assert honest >= -1e-12
        assert max(lying) <= honest + 1e-12
        assert min(lying) < honest or honest == 0


def test_solving_needs_numpy_alone():
    script = (
        "import sys; from dynvcg.mechanisms.offline import solve;"
        "from dynvcg.model.random_markets import random_model;"
        "solve(random_model(0, alpha=0, family='depletion'));"
        "print({'numba', 'scipy', 'highspy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
