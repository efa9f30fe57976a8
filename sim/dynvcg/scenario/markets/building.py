"""Build a scenario's model from tables, from items or by a random draw."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from dynvcg.errors import InputError
from dynvcg.model.market import Model
from dynvcg.scenario.checks import check_range
from dynvcg.scenario.markets.from_items import item_model
from dynvcg.scenario.markets.from_random import drawn_model
from dynvcg.scenario.markets.from_tables import table_model
from dynvcg.scenario.roster import Roster
from dynvcg.scenario.schema import Document, Section

_ITEM_KEYS = ("values", "marginal_values", "bundles", "demand", "externalities", "reserve")
_TABLE_KEYS = ("actions", "receives", "layout", "rewards")


def build_model(document: Document, roster: Roster, folder: Path) -> Model:
    """The checked model. Paths of files are relative to `folder`."""
    market = document.market
    if market.random:
        drawn = ("states", "items", "transitions", "spread", *_TABLE_KEYS, *_ITEM_KEYS)
        _refuse(document, roster, drawn, "can't be used with market.random, which draws the market")
        model = drawn_model(market.random, roster)
    elif market.transitions is None and len(market.states or ()) > 1:
        raise InputError("market.transitions: is missing")
    elif market.items:
        _refuse(document, roster, _TABLE_KEYS, "can't be used with market.items")
        model = item_model(document, roster)
    else:
        _refuse(document, roster, _ITEM_KEYS, "needs market.items, as in items = { permit = 2 }")
        model = table_model(document, roster, folder)
    if share := market.smoothing:
        model = replace(model, kernel=(1 - share) * model.kernel + share / len(model.kernel))
    return _with_range(model, *document.value_range) if document.value_range else model


def _refuse(document: Document, roster: Roster, keys: Iterable[str], why: str) -> None:
    sections: dict[str, Section] = {"market": document.market, "seller": document.seller}
    for place, section in (sections | {group.key: group.entry for group in roster.groups}).items():
        for key in keys:
            if key in section.model_fields_set:
                raise InputError(f"{place}.{key}: {why}")


def _with_range(model: Model, low: float, high: float) -> Model:
    if not low <= 0 <= high or low == high:
        raise InputError(
            f"value_range: [{low:g}, {high:g}] must rise and contain 0, "
            "the value of losing and of a missed bid"
        )
    model = replace(model, auction=replace(model.auction, value_range=(low, high)))
    if low <= model.rewards.min() and model.rewards.max() <= high:
        return model
    clipped = model.rewards.clip(low, high)
    rounding = np.abs(clipped - model.rewards) <= 1e-11 * (high - low)  # as in 0.1 + 0.2
    model = replace(model, rewards=np.where(rounding, clipped, model.rewards))
    check_range(model)
    return model
