"""Games with known answers, and the statistics against SciPy's."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from dynvcg.study.common.statistics import estimate, holm, p_values
from dynvcg.study.tournament import games
from dynvcg.study.tournament.lineups import Lineups

DILEMMA = np.array([[3.0, 0], [5, 1]])
HAWK_DOVE = np.array([[-2.0, 2], [0, 1]])  # a prize of 2 and a cost of 6: a third are hawks
STAG_HUNT = np.array([[4.0, 0], [3, 3]])  # stags take over from three quarters up
ROSHAMBO = np.array([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def two_seats(matrix):
    return np.stack([matrix, matrix.T], axis=-1)


def pure_equilibria(payoffs):
    k, n = payoffs.shape[0], payoffs.shape[-1]
    table = {profile: payoffs[profile] for profile in itertools.product(range(k), repeat=n)}
    found = set()
    for profile in table:
        seat, strategy = games.best_deviation(
            games.deviations(table.__getitem__, profile, k), profile
        )
        if table[games.switch(profile, seat, strategy)][seat] <= table[profile][seat]:
            found.add(profile)
    return found


def evolve(matrix, *start):
    return games.replicator(games.random_seating(two_seats(matrix)), np.array(start))


@pytest.mark.parametrize(
    ("payoffs", "known"),
    [
        (two_seats(DILEMMA), {(1, 1)}),
        (two_seats(HAWK_DOVE), {(0, 1), (1, 0)}),
        (two_seats(STAG_HUNT), {(0, 0), (1, 1)}),
        (two_seats(ROSHAMBO), set()),
        (np.array([[[1.0, -1], [-1, 1]], [[-1, 1], [1, -1]]]), set()),  # matching pennies
        (np.array([[[2.0, 1], [0, 0]], [[0, 0], [1, 2]]]), {(0, 0), (1, 1)}),  # Bach or Stravinsky
        (np.ones((2, 2, 2)), {(0, 0), (0, 1), (1, 0), (1, 1)}),
    ],
)
def test_pure_equilibria(payoffs, known):
    assert pure_equilibria(payoffs) == pure_equilibria(payoffs * 1e6) == known


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_populations_end_where_theory_says(scale):
    assert evolve(scale * DILEMMA, 0.9, 0.1)[-1] == pytest.approx([0, 1], abs=1e-6)
    assert evolve(scale * HAWK_DOVE, 0.5, 0.5)[-1] == pytest.approx([1 / 3, 2 / 3], abs=1e-6)
    assert evolve(scale * STAG_HUNT, 0.76, 0.24)[-1, 0] > 0.999
    assert evolve(scale * STAG_HUNT, 0.74, 0.26)[-1, 0] < 0.001


def test_rock_paper_scissors_cycles_on_a_level_set():
    path = evolve(ROSHAMBO, 0.5, 0.3, 0.2)
    assert path.prod(axis=1) == pytest.approx(0.03, rel=1e-4)
    assert set(path[-60:].argmax(axis=1)) == {0, 1, 2}
    fitness = games.against_identical_rivals(ROSHAMBO)
    assert games.exploitability(fitness, np.full(3, 1 / 3)) == pytest.approx(0)
    assert games.exploitability(fitness, np.array([1.0, 0, 0])) == 1


def test_three_volunteers_mix_as_in_the_closed_form():
    """Volunteering costs 1/4, and all get 1 if anyone does: each shirks with chance √(1/4)."""
    profiles = np.array(list(itertools.product([0, 1], repeat=3)))
    payoffs = (profiles.any(axis=1)[:, None] - profiles / 4).reshape(2, 2, 2, 3)
    path = games.replicator(games.random_seating(payoffs), np.array([0.9, 0.1]))
    assert path[-1] == pytest.approx([0.5, 0.5], abs=1e-6)
    assert pure_equilibria(payoffs) == {(1, 0, 0), (0, 1, 0), (0, 0, 1)}


@pytest.mark.parametrize("level", [0.0, 0.1, 1e6])
def test_tied_payoffs_leave_the_population_alone(level):
    assert (evolve(np.full((3, 3), level), 0.2, 0.3, 0.5) == [0.2, 0.3, 0.5]).all()


@given(arrays(float, (3, 3), elements=st.sampled_from([-1e6, -1, 0, 0, 1e-9, 1, 1e6])))
def test_shares_stay_a_distribution(matrix):
    path = evolve(matrix, 0.2, 0.3, 0.5)
    assert path.min() >= 0
    assert path.sum(axis=1) == pytest.approx(1)


@given(st.integers(2, 4), st.integers(7, 12), st.integers(0, 1000))
def test_a_sample_seats_every_strategy_equally_often(k, n, seed):
    lineups = Lineups(k, n, budget=100)
    played = set(lineups.profiles(seed))
    assert not lineups.full
    assert len(played) <= lineups.size < k**n
    rivals = lineups.rivals(seed)[0]
    for seat in range(n):
        assert Counter(lineup[seat] for lineup in rivals) == dict.fromkeys(
            range(k), len(rivals) // k
        )
        assert {games.switch(lineup, seat, own) for lineup in rivals for own in range(k)} <= played


def test_intervals_and_tests_agree_with_scipy():
    samples = np.random.default_rng(1).normal(0.4, 1, (9, 4))
    samples[2, 1] = np.nan
    reference = stats.ttest_1samp(samples, 0, nan_policy="omit")
    assert estimate(samples)[1:] == pytest.approx(np.array(reference.confidence_interval()))
    assert p_values(samples) == pytest.approx(reference.pvalue)
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_samples_without_spread():
    samples = np.array([[0.0, 2], [0, 2]])
    assert np.array(estimate(samples)).tolist() == [[0, 2]] * 3
    assert p_values(samples).tolist() == [1, 0]
    assert np.isnan(estimate(samples[:1]).low).all()
