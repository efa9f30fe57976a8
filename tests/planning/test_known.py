"""Occupancy measures and the known-kernel solver, against brute force and HiGHS."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynvcg.model.occupancy import induced_policy, occupancy
from dynvcg.planning.highs import OccupancyLP
from dynvcg.planning.known import DenseKernel, as_kernel, optimise
from dynvcg.planning.sparse import SparseKernel


def sparse_kernel(rng, states, actions, density):
    shape = states, actions, states
    kernel = rng.uniform(0.1, 1, shape) * (rng.random(shape) < density)
    kernel += np.eye(states)[rng.integers(states, size=shape[:2])]
    return kernel / kernel.sum(axis=2, keepdims=True)


def limit(chain):
    """The long-run average of a chain's powers, by squaring its lazy version."""
    chain = (chain + np.eye(len(chain))) / 2
    for _ in range(30):
        chain = chain @ chain
        chain /= chain.sum(axis=1, keepdims=True)
    return chain


markets = st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 3), st.sampled_from([0, 0.3, 1])


KINDS = [DenseKernel, lambda table: SparseKernel.of(table, 1e-10)]


@pytest.mark.parametrize("kind", KINDS, ids=["dense", "sparse"])
@settings(max_examples=100)
@given(*markets)
def test_gains_equal_the_best_of_all_policies_from_every_start(
    kind, seed, states, actions, density
):
    rng, every = np.random.default_rng(seed), np.arange(states)
    kernel = sparse_kernel(rng, states, actions, density)
    objectives = rng.integers(-1, 3, (2, states, actions)).astype(float)
    for rewards, gains, chosen in zip(objectives, *optimise(kind(kernel), objectives), strict=True):
        shares = kind(kernel).shares(chosen)
        np.testing.assert_allclose(shares, limit(kernel[every, chosen])[0], atol=1e-9)
        earned = {
            policy: limit(kernel[every, policy]) @ rewards[every, policy]
            for policy in product(range(actions), repeat=states)
        }
        np.testing.assert_allclose(gains, np.max(list(earned.values()), axis=0), atol=1e-9)
        np.testing.assert_allclose(gains, earned[tuple(chosen)], atol=1e-9)


@settings(max_examples=60)
@given(*markets)
def test_occupancy_is_the_long_run_average(seed, states, actions, density):
    rng = np.random.default_rng(seed)
    kernel = sparse_kernel(rng, states, actions, density)
    policies = np.eye(actions)[rng.integers(actions, size=(3, states))]
    policies[0] = rng.dirichlet(np.ones(actions), states)
    start = seed % states
    for rho, policy in zip(occupancy(kernel, policies, start), policies, strict=True):
        shares = limit(np.einsum("sa,sat->st", policy, kernel))[start]
        np.testing.assert_allclose(rho, shares[:, None] * policy, atol=1e-9)


def test_a_measure_gives_back_its_policy_and_kernel():
    rng = np.random.default_rng(0)
    kernel, policy = sparse_kernel(rng, 4, 3, 1), rng.dirichlet(np.ones(3), 4)
    rho = occupancy(kernel, policy)
    np.testing.assert_allclose(induced_policy(rho), policy)
    np.testing.assert_array_equal(induced_policy(np.array([[0, 0], [0, 1.0]])), [[0.5] * 2, [0, 1]])


@pytest.mark.parametrize("density", [0.02, 0.3, 1])
@pytest.mark.parametrize("stickiness", [0, 0.3, 0.999])
def test_larger_markets_equal_highs(density, stickiness):
    rng = np.random.default_rng(1)
    kernel = sparse_kernel(rng, 80, 4, density)
    kernel[:, 0] = np.roll(np.eye(80), 1, axis=1)  # keeps every state within reach
    kernel = stickiness * np.eye(80)[:, None] + (1 - stickiness) * kernel
    assert_equals_highs(kernel, rng.random((3, 80, 4)))


@pytest.mark.parametrize("slip", [0, 0.2, 0.6])
def test_a_large_ring_equals_highs(slip):
    steps = np.full((3, 3), slip / 2) + (1 - 1.5 * slip) * np.eye(3)
    kernel = np.einsum("ad,dst->sat", steps, [np.roll(np.eye(200), d, 1) for d in (-1, 0, 1)])
    assert isinstance(as_kernel(kernel), SparseKernel)
    assert_equals_highs(kernel, np.random.default_rng(3).random((2, 200, 3)))


def test_value_iteration_alone_solves_a_well_mixed_market(monkeypatch):
    monkeypatch.delattr("dynvcg.planning.known._iterate_policies")
    rng = np.random.default_rng(2)
    objectives = np.array([rng.random((80, 5)), rng.integers(0, 2, (80, 5)), np.zeros((80, 5))])
    assert_equals_highs(rng.dirichlet(np.ones(80), (80, 5)), objectives)


def assert_equals_highs(kernel, objectives):
    lp = OccupancyLP(kernel, kernel, 0.0)
    for rewards, gains, chosen in zip(
        objectives, *optimise(as_kernel(kernel), objectives), strict=True
    ):
        np.testing.assert_allclose(gains, np.vdot(lp.maximise(rewards), rewards), atol=1e-6)
        rho = occupancy(kernel, np.eye(kernel.shape[1])[chosen])
        np.testing.assert_allclose(gains, np.vdot(rho, rewards), atol=1e-10)
