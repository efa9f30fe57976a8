"""The planner over a box of kernels, against the LP as the poster states it."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from dynvcg.planning.highs import OccupancyLP
from dynvcg.planning.planner import Planner


def oracle(low, high, rewards, delta, rho=None):
    """The best ⟨q, R⟩ over q(s, a, s'), or None if there is no q. `rho` pins its marginal."""
    states, actions = rewards.shape
    marginal = np.kron(np.eye(states * actions), np.ones(states))
    own = np.repeat(marginal, states, axis=0)
    leaving = np.kron(np.eye(states), np.ones(actions * states))
    entering = np.tile(np.eye(states), states * actions)
    q = np.eye(low.size)
    least, most = (delta, 1) if rho is None else (rho.ravel() - 1e-8, rho.ravel() + 1e-8)
    ones = np.ones(states * actions)
    result = linprog(
        -rewards.ravel() @ marginal,
        np.vstack(
            [low.reshape(-1, 1) * own - q, q - high.reshape(-1, 1) * own, -marginal, marginal]
        ),
        np.concatenate([np.zeros(2 * low.size), -least * ones, most * ones]),
        np.vstack([leaving - entering, np.ones(low.size)]),
        np.append(np.zeros(states), 1),
        options={"presolve": False},
    )
    return -result.fun if result.success else None


def polytope(seed, states, actions, alpha, width):
    rng = np.random.default_rng(seed)
    kernel = alpha + (1 - alpha * states) * rng.dirichlet(np.full(states, 0.5), (states, actions))
    low = np.maximum(alpha, kernel - width * rng.random(kernel.shape))
    return low, np.minimum(1, kernel + width * rng.random(kernel.shape))


def tables(seed, states, actions):
    """Random, tied, all zero, constant and negative rewards."""
    rng, shape = np.random.default_rng(seed), (states, actions)
    ties = rng.integers(0, 2, shape)
    return np.array([rng.random(shape), ties, np.zeros(shape), np.ones(shape), -rng.random(shape)])


def assert_optimal(best, low, high, objectives):
    for rho, rewards in zip(best.occupancies, objectives, strict=True):
        assert rho.min() >= best.delta
        assert oracle(low, high, rewards, 0, rho) is not None
        expected = oracle(low, high, rewards, best.delta)
        assert np.vdot(rho, rewards) == pytest.approx(expected, abs=1e-6)


seeds, sizes = st.integers(0, 10**6), st.integers(1, 5)


@settings(max_examples=50)
@given(seeds, sizes, sizes, st.sampled_from([0, 0.05, 1]), st.sampled_from([0.0, 0.05, 1.0]))
def test_a_floor_up_to_alpha_over_a_is_always_certified(seed, states, actions, width, epsilon):
    alpha = 0.3 / states
    low, high = polytope(seed, states, actions, alpha, width)
    objectives = tables(seed, states, actions)
    best = Planner(5, states).solve(low, high, objectives, epsilon * alpha / actions)
    assert (best.fallbacks, best.delta) == (0, epsilon * alpha / actions)
    assert_optimal(best, low, high, objectives)


def test_large_floors_and_zeros_go_to_highs_and_stay_optimal():
    fallbacks = halved = 0
    for seed in range(24):
        low, high = polytope(seed, 4, 3, 0.0, [0, 0.1, 1.5][seed % 3])
        objectives, delta = tables(seed, 4, 3), [0.0, 0.03, 0.06, 1 / 12][seed % 4]
        best = Planner(5, 4).solve(low, high, objectives, delta)
        assert_optimal(best, low, high, objectives)
        if best.delta < delta:
            assert oracle(low, high, objectives[0], 2 * best.delta) is None
        fallbacks += best.fallbacks
        halved += best.delta < delta
    assert 10 < fallbacks < 24 * 5
    assert halved


def test_a_singular_system_goes_to_highs():
    stay = np.eye(2)[:, None]
    best = Planner(1, 2).solve(stay, stay, np.array([[[0.2], [0.7]]]), 0.1)
    assert best.fallbacks == 1
    np.testing.assert_allclose(best.occupancies[0], [[0.1], [0.9]])


def test_many_rows_and_objectives_equal_highs():
    low, high = polytope(0, 7, 19, 0.02, 0.1)  # more than one block and one group, both ragged
    objectives = np.random.default_rng(0).random((19, 7, 19))
    best = Planner(19, 7).solve(low, high, objectives, 0.001)
    lp = OccupancyLP(low, high, 0.001)
    assert best.fallbacks == 0
    np.testing.assert_allclose(best.occupancies, [lp.maximise(r) for r in objectives], atol=1e-7)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_change_nothing(unit):
    low, high = polytope(1, 4, 3, 0.05, 0.1)
    objectives = tables(1, 4, 3)[:1]
    plain, scaled = (Planner(1, 4).solve(low, high, objectives * u, 0.01) for u in (1, unit))
    assert scaled.fallbacks == 0
    np.testing.assert_allclose(scaled.occupancies, plain.occupancies, atol=1e-12)


def test_ties_go_to_the_earlier_action():
    half = np.full((2, 3, 2), 0.5)
    best = Planner(1, 2).solve(half, half, np.array([[[0, 0.3, 0.1 + 0.2], [1, 1, 1]]]), 0.0)
    np.testing.assert_array_equal(best.occupancies[0], [[0, 0.5, 0], [0.5, 0, 0]])


def test_a_pickled_planner_goes_on_alike():
    planner, objectives = Planner(5, 4), tables(2, 4, 3)
    planner.solve(*polytope(2, 4, 3, 0.05, 0.3), objectives, 0.01)
    restored = pickle.loads(pickle.dumps(planner))
    problem = *polytope(3, 4, 3, 0.05, 0.1), objectives, 0.01
    assert restored.biases.any()
    assert (restored.solve(*problem).occupancies == planner.solve(*problem).occupancies).all()
