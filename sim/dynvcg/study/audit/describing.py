"""A deviation in words, and as a value for `bidders.NAME.strategy` that replays it."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from dynvcg.model.market import Auction
from dynvcg.scenario.dumping import portable
from dynvcg.strategies.lie import Lie, Rule
from dynvcg.study.audit.cases import Case, Deviation, Member, rules_of


def specs(auction: Auction, case: Case, deviation: Deviation, folder: Path) -> dict[str, Any]:
    """The strategy of each bidder who deviates, by name."""
    found: dict[str, Any] = {}
    for liar, seats in enumerate(case.liars):
        if isinstance(deviation, Member):
            spec = portable(deviation.choice, folder)
        elif rules := rules_of(deviation, liar):
            spec = {"name": Lie.name, "rules": [_keys(rule) for rule in rules]}
        else:
            continue
        found |= {auction.bidders[seat]: spec for seat in seats}
    return found


def sentence(auction: Auction, case: Case, deviation: Deviation) -> str:
    """What the liars do. It names them, unless the case is of one bidder's truthfulness."""
    if isinstance(deviation, Member):
        return f"plays {deviation.choice.label}"
    return "; ".join(str(_keys(rule)) for _, rule in deviation)


def _keys(rule: Rule) -> dict[str, Any]:
    given = ((field, getattr(rule, field.name)) for field in fields(rule))
    return {field.name: portable(value, None) for field, value in given if value != field.default}
