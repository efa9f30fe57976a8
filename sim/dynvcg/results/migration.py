"""Add to the results of an earlier format what today's findings and reports need."""

import tomllib
from typing import Any

import pandas as pd

from dynvcg.mechanisms.offline import optimal_allocations, solve
from dynvcg.mechanisms.stake import stake
from dynvcg.plugins.base import Choice
from dynvcg.scenario.loading import load
from dynvcg.scenario.scenario import Scenario


def run_of_format_1(
    summary: dict[str, Any], tables: dict[str, pd.DataFrame], stored_scenario: str
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Everything comes from the stored scenario. None of the user's code is run."""
    scenario = load(tomllib.loads(stored_scenario))
    model, best = scenario.model, solve(scenario.model)
    seats = zip(model.auction.bidders, scenario.seats, strict=True)
    added = {
        "stake": stake(model, best.welfare),
        "declared": _declared(scenario),
        "truthful": [bidder for bidder, seat in seats if seat.strategy.key == "truthful"],
    }
    policy = tables["policy"].assign(as_good=optimal_allocations(model, best).ravel())
    return summary | added, tables | {"policy": policy}


def _declared(scenario: Scenario) -> dict[str, Any]:
    """What the mechanisms of release 0.1.0 would have declared."""
    name = scenario.mechanism.key
    settings = {
        **scenario.loader.defaults["mechanism"].get(name, {}),
        **scenario.mechanism.settings,
    }
    price, floor = (Choice.of(settings.get(part, "")).key for part in ("price", "floor"))
    return {
        "offline": name == "offline-vcg",
        "epsilon": settings.get("epsilon") if floor == "fixed" else None,
        "tends_to_vcg": name in ("ihmdp-vcg", "fast-vcg") and price != "own-bid",
        "overcharges": price == "poster",
        "faster": "fast-vcg" if name == "ihmdp-vcg" else None,
    }
