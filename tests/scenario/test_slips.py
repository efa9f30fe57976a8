"""Slips in a user's input that would otherwise give a plausible, wrong market."""

import numpy as np
import pandas as pd
import pytest

import dynvcg


@pytest.mark.parametrize("typo", [-9999, 7512])
def test_one_absurd_price_moves_no_regime(tmp_path, typo):
    rng = np.random.default_rng(0)
    prices = rng.choice([45.0, 75.0], 400) + rng.normal(0, 1, 400)
    prices[100] = typo
    table = pd.DataFrame({"Date": pd.date_range("2020-01-01", periods=400), "Price": prices})
    table.to_csv(tmp_path / "p.csv", index=False, float_format="%.2f")
    fitted = dynvcg.fit(tmp_path / "p.csv", "Price", states=2)
    assert fitted.prices == pytest.approx([45, 75], abs=0.3)
    assert str(typo) in fitted.account


def test_values_by_state_are_not_taken_for_units_that_cannot_be_sold():
    market = {"states": 3, "items": {"lot": 1}, "transitions": np.full((3, 3), 1 / 3)}
    bidder = {"name": "x", "marginal_values": {"lot": [0.9, 0.4, 0.1]}}
    with pytest.raises(dynvcg.InputError, match="lists 3 units, but only 1"):
        dynvcg.load({"market": market, "bidders": [bidder]})
