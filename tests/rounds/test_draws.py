import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dynvcg.model.draws import Rows, Values, fill_uniform, walk

SEEDS = st.integers(0, 2**32)


def sparse_rows(rng, *shape):
    weights = rng.random(shape) ** 3 * (rng.random(shape) < 0.7)
    weights[..., rng.integers(shape[-1])] += 0.05
    return weights / weights.sum(axis=-1, keepdims=True)


def test_the_stream_is_splitmix64():
    draws = np.empty(3)
    fill_uniform(1234567, 1, draws)
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert draws.tolist() == [(word >> 11) / 2**53 for word in published]


@given(SEEDS, st.sampled_from([(1, 1), (1, 6), (3, 1), (4, 3), (20, 17), (300, 2)]))
def test_the_walk_follows_policy_and_kernel(seed, shape):
    rng, (states, actions) = np.random.default_rng(seed), shape
    policy, kernel = sparse_rows(rng, *shape), sparse_rows(rng, states * actions, states)
    pairs, last = walk(seed, 0, 200_000, 0, Rows.of(policy), Rows.of(kernel))
    state, action = np.divmod(pairs.astype(int), actions)
    for table, row, column in ((policy, state, action), (kernel, pairs, [*state[1:], last])):
        seen = np.zeros(table.shape)
        np.add.at(seen, (row, column), 1)
        assert not seen[table == 0].any()
        expected = table * seen.sum(axis=1, keepdims=True)
        cells = expected > 10
        if cells.any():
            statistic = ((seen - expected)[cells] ** 2 / expected[cells]).sum()
            assert stats.chi2.sf(statistic, cells.sum()) > 1e-5


@given(SEEDS, st.integers(1, 499))
def test_a_walk_can_be_cut_anywhere(seed, cut):
    rng = np.random.default_rng(seed)
    tables = Rows.of(sparse_rows(rng, 4, 3)), Rows.of(sparse_rows(rng, 12, 4))
    whole, _ = walk(seed, 0, 500, 0, *tables)
    head, state = walk(seed, 0, cut, 0, *tables)
    tail, _ = walk(seed, cut, 500 - cut, state, *tables)
    assert [*head, *tail] == list(whole)


@pytest.mark.parametrize(
    ("noise", "mean", "law"),
    [
        ("uniform", 10.0, stats.uniform(0, 20)),
        ("uniform", 70.0, stats.uniform(60, 20)),
        ("uniform", -15.0, stats.uniform(-20, 10)),
        ("bernoulli", 20.0, {0: 0.75, 80: 0.25}),
        ("bernoulli", -2.0, {-20: 0.1, 0: 0.9}),
        ("bernoulli", 80.0, {80: 1}),
        ("none", 12.5, {12.5: 1}),
        *((noise, 0.0, {0: 1}) for noise in ("none", "bernoulli", "uniform")),
    ],
)
def test_values_follow_their_distribution(noise, mean, law):
    values = Values(np.array([[5.0, mean]]), noise, (-20, 80), 7).draw(0, np.ones(10**5, np.uint8))
    if isinstance(law, dict):
        levels, counts = np.unique(values, return_counts=True)
        assert dict(zip(levels, counts / 10**5, strict=True)) == pytest.approx(law, abs=0.005)
    else:
        assert stats.kstest(values, law.cdf).pvalue > 0.001
