"""Adding replicates until a verdict is clear keeps the stated chance of error."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from dynvcg.study.audit import findings
from dynvcg.study.audit.verdicts import Measured, looks, measure_until_clear


def decided(figures, budget=10**6):
    def play(rows, size):
        return [figures[row][:size] for row in rows]

    return measure_until_clear(play, len(figures), 0.0, looks(10, 160), budget)


def test_a_mean_at_the_limit_is_seldom_called_either_way_and_its_interval_covers_it():
    rng = np.random.default_rng(1)
    found = [decided(rng.standard_normal((1, 160))) for _ in range(1000)]
    verdicts = Counter(one.verdict() for one in found)
    assert 5 <= verdicts["broken"] <= 30  # of 1,000; 25 are allowed on average
    assert 5 <= verdicts["holds"] <= 30
    assert np.mean([one.intervals().low < 0 < one.intervals().high for one in found]) > 0.95


def test_many_rows_at_the_limit_seldom_break_a_promise():
    rng = np.random.default_rng(2)
    assert sum(decided(rng.standard_normal((20, 160))).above().any() for _ in range(60)) <= 3


def test_only_the_unclear_rows_get_more_replicates_and_only_within_the_budget():
    noise = np.tile([1.0, -1.0], 80)
    figures = [noise - 5, noise - 0.4, noise - 0.01]
    assert [len(row) for row in decided(figures).rows] == [10, 80, 160]
    assert [len(row) for row in decided(figures, budget=45).rows] == [10, 20, 40]
    assert [len(row) for row in decided([*figures, noise + 5]).rows] == [10] * 4


def test_a_few_replicates_of_exactly_zero_prove_nothing():
    assert Measured([np.zeros(39)], 0.001, 1).verdict() == "unclear"
    assert Measured([np.zeros(40)], 0.001, 1).verdict() == "holds"
    assert Measured([np.full(9, -1.0)], 0.001, 1).verdict() == "unclear"


@pytest.mark.parametrize(
    ("noisy", "steady", "verdict", "deciding"),
    [(0.5, 0.1, "broken", 1), (-0.2, -0.1, "unclear", 0), (-9, -1, "holds", 1)],
)
def test_the_row_that_decides_is_quoted(noisy, steady, verdict, deciding):
    noise = np.tile([-1.0, 0, 1, 0], 3)
    found = Measured([noisy + noise, steady + noise / 1000], 0.0, 1)
    assert (found.verdict(), found.deciding()) == (verdict, deciding)


@pytest.mark.parametrize("gaps", [findings.Gaps(failed=1), findings.Gaps(doubtful=3)])
def test_a_promise_does_not_hold_beside_what_could_not_be_measured(gaps):
    table = pd.DataFrame({"regret": [0.0], "offline_welfare": [1.0]})
    within = Measured([np.full(10, -1.0)], 0.0, 1)
    assert findings.efficiency(table, within, findings.Gaps()).verdict == "holds"
    assert findings.efficiency(table, within, gaps).verdict == "unclear"
