"""The confidence sets cover the truth, shrink, and recover when they come out empty."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import betaln, rel_entr, xlogy

from dynvcg.mechanisms.base import Evidence, SellerView
from dynvcg.mechanisms.bounds import Bernstein, Chernoff
from dynvcg.mechanisms.constants import Constants
from dynvcg.mechanisms.learner import Learner
from dynvcg.model.random_markets import random_model

MODEL = random_model(0, states=2, actions=3, bidders=2)
VALUES = {
    "bernoulli": lambda rng, mean: rng.random(mean.shape) < mean,
    "beta": lambda rng, mean: rng.beta(mean + 1e-12, 1 - mean),
}


def learner(bounds, zeta=0.05, alpha=0.1, pool=False):
    view = SellerView(
        MODEL.auction, alpha, MODEL.seller_rewards, None, np.ones(len(MODEL.rewards), bool)
    )
    return Learner(view, Constants(2, 3, 2, alpha, 0.01, zeta, 1.0), bounds, pool, False)


def exact(episode, visits, kernel=MODEL.kernel):
    counts = np.full(MODEL.rewards.shape, visits)
    transitions = np.rint(visits * kernel).astype(int)
    return Evidence(episode, 6 * visits, transitions, counts, visits * MODEL.rewards)


def ever_misses(seller, rng, draw):
    """Whether any interval misses the truth at any of 20 looks."""
    bids = draw(rng, np.broadcast_to(MODEL.rewards, (400, 2, 2, 3))).cumsum(axis=0, dtype=float)
    transitions = 0
    for episode in range(1, 21):
        transitions = transitions + rng.multinomial(2 * episode - 1, MODEL.kernel)
        counts = np.full(MODEL.rewards.shape, episode**2)
        beliefs = seller.update(Evidence(episode, 0, transitions, counts, bids[episode**2 - 1]))
        for estimate, truth in ((beliefs.kernel, MODEL.kernel), (beliefs.rewards, MODEL.rewards)):
            if (truth < estimate.low).any() or (truth > estimate.high).any():
                return True
    return False


@pytest.mark.parametrize("noise", VALUES)
@pytest.mark.parametrize("bounds", [Bernstein(), Chernoff()])
@pytest.mark.parametrize("zeta", [0.05, 0.3])
def test_all_intervals_hold_at_all_looks_at_the_stated_rate(bounds, noise, zeta):
    rng = np.random.default_rng(0)
    misses = [ever_misses(learner(bounds, zeta), rng, VALUES[noise]) for _ in range(120)]
    assert np.mean(misses) <= zeta


def test_that_check_catches_intervals_that_are_too_narrow():
    rng, narrow = np.random.default_rng(0), Bernstein(reward_term=0.1)
    assert (
        np.mean([ever_misses(learner(narrow), rng, VALUES["bernoulli"]) for _ in range(20)]) > 0.5
    )


def test_the_radii_follow_their_formulas():
    beliefs = learner(Bernstein()).update(exact(3, 10_000, np.full((2, 3, 2), 0.5)))
    level = np.log(6 * 3 / 0.05)
    radius = 2 * np.sqrt(0.5 * level / 9999) + 14 * level / (3 * 9999)
    np.testing.assert_allclose(beliefs.kernel.high, 0.5 + radius)
    radius = np.sqrt(2 * np.log(6 * 3 * 2 / 0.05) / 10_000)
    np.testing.assert_allclose(beliefs.rewards.low, np.maximum(0, MODEL.rewards - radius))


@given(st.floats(0, 1), st.sampled_from([1, 7, 1000, 10**6, 10**10]))
def test_kl_intervals_are_safe_and_tight(mean, count):
    constants = Constants(1, 1, 1, 1.0, 1.0, 0.05, 1.0)
    _, high = Chernoff().rewards(constants, 1, np.array([mean]), np.array([float(count)]))
    budget = np.log(2 * np.sqrt(count) * 2 / 0.05) / count

    def excess(mu):
        return min(rel_entr(mean, mu) + rel_entr(1 - mean, 1 - mu), 1e9) - budget

    expected = brentq(excess, mean, 1, xtol=1e-15) if mean < 1 else 1
    assert -1e-9 <= high[0] - expected <= 0.01 * (expected - mean) + 1e-9


@pytest.mark.parametrize("count", [1, 2, 10, 1000])
def test_the_beta_mixture_loses_at_most_twice_root_n_for_fractional_sums(count):
    total = np.linspace(0, count, 1001)
    best = xlogy(total, total / count) + xlogy(count - total, 1 - total / count)
    mixed = betaln(total + 0.5, count - total + 0.5) - betaln(0.5, 0.5)
    assert (best - mixed).max() <= np.log(2 * np.sqrt(count)) + 1e-12


def test_the_kernels_set_starts_at_alpha_and_only_shrinks():
    seller = learner(Bernstein())
    first = seller.prior().kernel
    assert (first.low == 0.1).all()
    assert (first.high == 0.9).all()
    width = seller.update(exact(1, 10_000)).kernel.width
    assert width < 0.1
    assert seller.update(exact(1000, 10_000)).kernel.width == width  # its own interval is wider


def test_an_empty_row_restarts_from_its_newest_interval():
    beliefs = learner(Bernstein(), alpha=0.4).update(exact(1, 10**6))
    assert beliefs.restarts == (MODEL.kernel.min(axis=2) < 0.39).sum() > 0
    assert (beliefs.kernel.low <= MODEL.kernel).all()
    assert (beliefs.kernel.high >= MODEL.kernel).all()


def test_pooling_joins_bids_for_one_bundle_and_knows_that_nothing_is_worth_nothing():
    model = random_model(0, states=1, actions=4, bidders=2, alpha=1)  # bidder 1 wins in 1 and 3
    view = SellerView(model.auction, 1.0, model.seller_rewards, None, np.ones(2, bool))
    seller = Learner(
        view, Constants(1, 4, 2, 1.0, 0.01, 0.05, 1.0), Chernoff(), pool=True, forgets=False
    )
    counts = np.array([[[5, 10, 5, 30]], [[5, 5, 0, 5]]])
    sums = np.array([[[5, 8, 5, 12.0]], [[5, 5, 0, 5]]])
    rewards = seller.update(Evidence(1, 50, counts[0, ..., None], counts, sums)).rewards
    assert rewards.point.tolist() == [[[0, 0.5, 0, 0.5]], [[0, 0, 0, 0]]]
    assert rewards.high[1].tolist() == [[0, 0, 1, 0]]
