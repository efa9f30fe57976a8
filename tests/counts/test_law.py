"""The counts of a path, against exact laws and against the walk."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dynvcg.model.binomials import binomial, multinomial
from dynvcg.model.draws import subkey
from dynvcg.model.path_counts import count_path
from dynvcg.protocol.messages import Advance, CountRounds
from dynvcg.roles.market import Market
from dynvcg.roles.transitions import Transitions

RARE = 1e-4  # the p-value at which a test fails


def keys(count):
    return [subkey(2024, j) for j in range(count)]


def chains(leak):
    return {
        "sticky": [[1 - leak, leak], [3 * leak, 1 - 3 * leak]],
        "periodic": [[0, 0.3, 0.7], [1, 0, 0], [1, 0, 0]],
        "nearly decomposable": [
            [0.5, 0.5 - leak, leak, 0],
            [0.2, 0.8, 0, 0],
            [0, 0, 0.1, 0.9],
            [0, 2 * leak, 0.6, 0.4 - 2 * leak],
        ],
        "rare state": [[0.5, 0.5 - leak, leak], [0.4, 0.6, 0], [0.5, 0, 0.5]],
    }


def counted(chain, rounds, key):
    chain, out = np.array(chain, float), np.zeros(np.shape(chain), np.int64)
    return out, count_path(key, rounds, 0, np.ones((len(chain), 1)), chain, out)


def fits(sample, law):
    """The p-value of a χ² test, with cells that reach far into both tails."""
    tails = np.array([3e-4, 3e-3, 0.02, 0.1, 0.3])
    edges = np.unique(law.ppf([*tails, 0.5, *1 - tails]))
    expected = np.diff([0, *law.cdf(edges), 1]) * len(sample)
    seen = np.bincount(np.searchsorted(edges, sample), minlength=len(expected))
    assert not seen[expected == 0].any()
    return stats.chisquare(seen[expected > 0], expected[expected > 0]).pvalue


@pytest.mark.parametrize(
    ("n", "p"),
    [(3, 0.4), (19, 0.5), (21, 0.5), (150, 0.93), (10**4, 0.02), (10**15, 3e-15), (10**15, 2e-14)],
)
def test_binomial_draws_follow_scipys_law(n, p):
    law = stats.binom(n, p) if n < 10**9 else stats.poisson(n * p)
    assert fits([binomial(key, n, p, 1 - p) for key in keys(60_000)], law) > RARE


@pytest.mark.parametrize("n", [2**32 + 5, 10**12, 10**15])
def test_huge_binomial_draws_are_normal_and_use_every_digit(n):
    draws = np.array([binomial(key, n, 3.0, 7.0) for key in keys(60_000)])
    assert fits((draws - n * 3 // 10) / np.sqrt(n * 0.21), stats.norm()) > RARE
    assert stats.chisquare(np.bincount(draws % 8)).pvalue > RARE


@pytest.mark.parametrize("trials", [5, 500])
def test_each_share_of_a_multinomial_is_binomial(trials):
    weights, out = np.array([0, 2.0, 0, 5.0, 3.0, 0]), np.empty((20_000, 6), np.int64)
    for key, row in zip(keys(len(out)), out, strict=True):
        multinomial(key, trials, weights.copy(), row)
    assert (out.sum(axis=1) == trials).all()
    assert not out[:, weights == 0].any()
    for j in np.flatnonzero(weights):
        assert fits(out[:, j], stats.binom(trials, weights[j] / 10)) > RARE


@pytest.mark.parametrize("name", chains(0))
def test_whole_tables_of_counts_have_the_law_found_by_listing_every_path(name):
    chain, rounds, law = np.array(chains(0.1)[name]), 7, {((), 0): 1.0}
    for _ in range(rounds):
        longer = defaultdict(float)
        for (moves, s), chance in law.items():
            for t in np.flatnonzero(chain[s]).tolist():
                longer[tuple(sorted((*moves, s * len(chain) + t))), t] += chance * chain[s, t]
        law = longer
    seen, draws = Counter(), 20_000
    for key in keys(draws):
        table, last = counted(chain, rounds, key)
        seen[tuple(np.repeat(np.arange(table.size), table.ravel()).tolist()), last] += 1
    assert seen.keys() <= law.keys()
    common = [outcome for outcome in law if law[outcome] * draws > 5]
    found, expected = [seen[o] for o in common], [law[o] * draws for o in common]
    assert stats.chisquare(found, np.multiply(expected, sum(found) / sum(expected))).pvalue > RARE


@pytest.mark.parametrize("name", chains(0))
def test_visits_in_10_to_the_12_rounds_have_the_closed_form_mean_variance_and_tails(name):
    chain, rounds = np.array(chains(1e-6)[name]), 10**12 + 2
    size = len(chain)
    share = np.linalg.solve((np.eye(size) - chain + 1).T, np.ones(size))
    fundamental = np.linalg.inv(np.eye(size) - chain + share)
    variance = share[-1] * (2 * fundamental[-1, -1] - 1 - share[-1])  # Kemeny and Snell
    visits = np.array([counted(chain, rounds, key)[0][-1].sum() for key in keys(2500)])
    scores = (visits - rounds * share[-1]) / np.sqrt(rounds * variance)
    assert abs(scores.mean()) < 0.08
    assert scores.var() == pytest.approx(1, abs=0.11)
    assert fits(scores, stats.norm()) > RARE


def test_a_state_that_is_left_once_in_the_whole_run_has_a_geometric_stay():
    stays = [counted([[1 - 1e-13, 1e-13], [0, 1]], 10**15, key)[0][0, 0] for key in keys(3000)]
    assert stats.kstest(np.array(stays) * 1e-13, stats.expon().cdf).pvalue > RARE


@pytest.mark.parametrize("name", chains(0))
def test_the_market_counts_as_it_walks_where_a_chain_has_not_mixed(name):
    chain, rounds = np.array(chains(1e-3)[name]), 3000
    states = len(chain)
    kernel = np.stack([chain, np.roll(chain, 1, axis=0)], axis=1)
    policy = np.tile([0.998, 0.002], (states, 1))
    by_counts, by_walk = [], []
    for key in keys(1500):
        order = CountRounds(0, rounds, 100, policy, None)
        by_counts.append(Market(kernel, key).handle(order).transitions.ravel())
        walked = Transitions(states, 2)
        walked.add(Market(kernel, key + 1).handle(Advance(0, rounds, policy)))
        by_walk.append(walked.table.ravel())
    for one, other in zip(np.transpose(by_counts), np.transpose(by_walk), strict=True):
        assert stats.ks_2samp(one, other, method="asymp").pvalue > RARE


@given(st.integers(0, 2**32), st.integers(1, 10**15), st.integers(1, 7), st.integers(1, 4))
def test_counts_are_those_of_some_path(seed, rounds, states, actions):
    rng = np.random.default_rng(seed)
    policy, kernel = (
        rng.dirichlet(np.full(size, 0.1), rows).round(6)
        for rows, size in ((states, actions), (states * actions, states))
    )
    out, first = np.zeros(kernel.shape, np.int64), int(rng.integers(states))
    last = count_path(seed, rounds, first, policy, kernel, out)
    assert out.sum() == rounds
    assert not out[policy.reshape(-1, 1) * kernel == 0].any()
    left, entered = out.reshape(states, -1).sum(axis=1), out.sum(axis=0)
    assert (left - entered == np.eye(states, dtype=int)[first] - np.eye(states)[last]).all()
