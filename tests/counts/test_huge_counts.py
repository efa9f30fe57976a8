"""Mechanisms and results keep their precision when counts are far above 2³²."""

import numpy as np
import pytest

from dynvcg.reports.run_tables import summary_tables
from helpers import run_local, two_bidders

NOISES = ["none", "bernoulli", "uniform", {"relative": 0.2}]


def counted(mechanism, rounds=10**15, **keys):
    return run_local(two_bidders(sampling="counts", rounds=rounds, mechanism=mechanism, **keys))


def regrets_at(result, rounds):
    """The largest regret from a tenth of this round to it, since two of them change sign."""
    rows = result.episodes[result.episodes["end"].between(rounds / 10, rounds)]
    return rows[["regret_welfare", "regret_seller", "regret_bidders"]].abs().max(axis=None)


def assert_regret_falls(result):
    """T^(-1/3) is a factor of 10 for each of these steps."""
    early, middle, late = (regrets_at(result, 10**power) for power in (9, 12, 15))
    assert early > 3 * middle > 9 * late > 0


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("mechanism", ["fast-vcg", "optimistic-vcg"])
def test_regret_keeps_falling(mechanism, noise):
    result = counted(mechanism, noise=noise)
    assert_regret_falls(result)
    assert result.summary["restarts"] == 0
    assert result.policy["visits"].sum() == 10**15
    np.testing.assert_allclose(*result.estimates[["mean_bid", "mean_value"]].T.values, atol=1e-3)


def test_regret_keeps_falling_in_an_unlisted_market():
    overrides = {"sampling": "counts", "mechanism.schedule": {"name": "geometric", "growth": 0.5}}
    assert_regret_falls(run_local("carbon-large", rounds=10**15, overrides=overrides))


def test_the_posters_intervals_narrow_like_the_square_root():
    result = counted({"name": "ihmdp-vcg", "schedule": "geometric"})
    late = result.episodes[result.episodes["end"] > 10**9]
    for column in ("kernel_width", "reward_width"):
        slope = np.polyfit(np.log(late["end"]), np.log(late[column]), 1)[0]
        assert slope == pytest.approx(-0.5, abs=0.02)
    assert not late[["restarts", "fallbacks"]].any(axis=None)


def test_a_tiny_regret_is_shown_with_its_digits():
    result = counted("fast-vcg")
    regret = result.summary["regret"]["welfare"]
    totals = next(summary_tables(result.summary)).as_text()
    assert float(totals["rows"][0][-1]) == pytest.approx(regret, rel=0.01)
    assert any("The difference is" in finding for finding in result.findings)


def test_a_thinned_line_has_no_wide_gap():
    result = counted("fast-vcg")
    ends = result.plot("regret").axes[0].lines[0].get_xdata()
    assert len(ends) <= 250 < len(result.episodes)
    assert ends[-1] == 10**15
    assert (ends[1:] / ends[:-1])[ends[1:] > 1000].max() < 1.3
