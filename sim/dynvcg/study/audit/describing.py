"""A deviation in words, and as a value for `bidders.NAME.strategy` that replays it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from dynvcg.engine.setup import Setup
from dynvcg.model.market import Auction, Bools
from dynvcg.plugins.base import Choice
from dynvcg.plugins.plugin import Plugin
from dynvcg.scenario import toml_text
from dynvcg.scenario.dumping import portable
from dynvcg.strategies import builtin
from dynvcg.strategies.base import Strategy, stakes_of
from dynvcg.strategies.lie import Lie, Rule
from dynvcg.study.audit.cases import Case, Deviation, Member, Seats, rules_of
from dynvcg.wording import counted, listed, number, ordinal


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


def settings(
    auction: Auction, liars: Mapping[str, Any], rivals: Choice | None, folder: Path
) -> list[str]:
    """Values for --set. They give the liars their specs and, if given, all others one strategy."""
    keys = {"*": portable(rivals, folder)} if rivals else {}
    keys |= {_key(auction.bidders, name): spec for name, spec in liars.items()}
    return [f"bidders.{key}.strategy={_in_one_line(spec)}" for key, spec in keys.items()]


def sentence(
    setup: Setup, case: Case, plays: Sequence[Plugin[Strategy] | None], same_market: bool
) -> str:
    """What the liars do. It names them, unless the case is of one bidder's truthfulness.

    `plays` has the strategy of each group of liars, or None if the group is truthful. True values
    are quoted only if all replicates have the `same_market`.
    """
    groups: dict[str, list[int]] = {}
    for seats, plugin in zip(case.liars, plays, strict=True):
        if plugin:
            groups.setdefault(Liar(setup, seats, same_market).does(plugin), []).extend(seats)
    if case.kind == "truthfulness":
        return "".join(groups)
    auction = setup.model.auction
    return "; ".join(f"{_who(auction, seats)} {does}" for does, seats in groups.items())


def bundle_names(setup: Setup, seat: int) -> dict[int, str]:
    """The names of her bundles, by number.

    A bundle is named after the allocation that gives it to her and least to others. If she bids
    for each unit separately, it is named after its last unit.
    """
    auction = setup.model.auction.seen_by(seat)
    if auction.receives is None:
        return {}
    if len(alone := _separate_units(setup, seat)):
        bundles = enumerate(auction.receives[seat, alone].tolist(), 1)
        return {0: "nothing"} | {bundle: f"{ordinal(unit)} unit" for unit, bundle in bundles}
    names = {0: "nothing"}
    for action in np.argsort(np.count_nonzero(auction.receives, axis=0), kind="stable").tolist():
        name = auction.actions[action].removeprefix(f"{auction.bidders[seat]}: ")
        names.setdefault(int(auction.receives[seat, action]), name)
    return names


def _separate_units(setup: Setup, seat: int) -> list[int]:
    """If she makes several sealed bids: the allocations that give her 1, 2... units."""
    alone = setup.sealed.lots.alone[seat][1:].tolist() if setup.sealed else []
    return alone if len(alone) > 1 else []


def has_fixed_bids(plugin: Plugin[Strategy]) -> bool:
    """Whether it is built in, and its bids follow from her values and the time alone."""
    return plugin.built_in and isinstance(plugin.build(), _FIXED)


_FIXED = (
    Lie,
    builtin.Shade,
    builtin.Overbid,
    builtin.Constant,
    builtin.Misreport,
    builtin.Sandbagger,
    builtin.LateSwitching,
    builtin.Withholder,
)
_IN_WORDS = {
    "truthful": "bids her value",
    "misreport": "bids from a fixed table",
    "ring": "bids 0 wherever an ally has a higher value",
    "adaptive": "tries shares of her value, and keeps to the one that earns most",
    "pacer": "lowers her bids to spread her budget over her stay",
    "spiteful": "bids so as to raise her rivals' prices",
}


class Liar:
    """Says what one bidder does, or each of a group who play alike."""

    def __init__(self, setup: Setup, seats: Seats, same_market: bool) -> None:
        self._seat, self._is_alone = seats[0], len(seats) == 1
        self._auction = auction = setup.model.auction.seen_by(self._seat)
        self._values = setup.bid_values(self._seat)
        self._quotes_values = same_market and self._is_alone and setup.values_are_constant
        self._bundles = bundle_names(setup, self._seat)
        self._bids_by_unit = bool(_separate_units(setup, self._seat))
        self._stakes = stakes_of(auction, self._seat, self._values)

    def does(self, plugin: Plugin[Strategy]) -> str:
        match plugin.build() if plugin.built_in else None:
            case Lie() as lie:
                return self._follows(lie.rules)
            case builtin.Shade(factor) | builtin.Overbid(factor):
                return self._clause(Rule(factor=factor))
            case builtin.Constant(amount):
                half = self._auction.value_range[1] / 2
                return self._clause(Rule(bid=half if amount is None else amount))
            case builtin.Sandbagger(fraction):
                return f"bids 0{_when(0, fraction)}"
            case builtin.LateSwitching(fraction, factor):
                return f"bids {_share(factor)} of her value{_when(fraction, 1)}"
            case builtin.Withholder(fraction):
                return f"sends no bid in the {_share(fraction)} of states that she values least"
            case builtin.Noisy(weight):
                return f"mixes her value with {_share(weight)} of a random bid"
            case Strategy() as strategy if strategy.name in _IN_WORDS:
                return _IN_WORDS[strategy.name]
        return f"plays {plugin.label}"

    def _follows(self, rules: Sequence[Rule]) -> str:
        """A rule that overrides an earlier one starts with "but"."""
        merged, text = self._merged(rules), ""
        for index, rule in enumerate(merged):
            if index:
                overrides = any(self._conflict(earlier, rule) for earlier in merged[:index])
                text += ", but " if overrides else ", and "
            text += self._clause(rule)
        return text or _IN_WORDS["truthful"]

    def _merged(self, rules: Sequence[Rule]) -> list[Rule]:
        """Join the rules that differ only in their states, where their order doesn't matter."""
        merged: list[Rule] = []
        for rule in rules:
            for index, earlier in enumerate(merged):
                alike = replace(earlier, states=rule.states) == rule
                if alike and not any(self._conflict(rule, other) for other in merged[index + 1 :]):
                    states = earlier.states and rule.states and earlier.states + rule.states
                    merged[index] = replace(rule, states=states)
                    break
            else:
                merged.append(rule)
        return merged

    def _conflict(self, first: Rule, second: Rule) -> bool:
        """Whether both decide the amount, or both the delay, of some bid."""
        alike = (first.sets_amount and second.sets_amount) or (first.delay and second.delay)
        together = max(first.start, second.start) < min(first.stop, second.stop)
        return bool(alike and together and (self._cells(first) & self._cells(second)).any())

    def _cells(self, rule: Rule) -> Bools:
        return rule.applies(self._auction, self._seat, self._stakes)

    def _clause(self, rule: Rule) -> str:
        if rule.withhold:
            how = "sends no bid"
        elif rule.bid is not None:
            how = f"bids {number(float(np.clip(rule.bid, *self._auction.value_range)))}"
        elif rule.factor is not None:
            how = f"bids {_share(rule.factor)} of her value"
        else:
            how = "bids"
        if rule.delay and not rule.withhold:
            late = f"{counted(rule.delay, 'round')} late"
            how += f", {late}," if rule.sets_amount else f" {late}"
        states = [name for name in self._auction.states if name in rule.states]
        where = f" in {_names(states, 'states')}" * (0 < len(states) < len(self._auction.states))
        text = f"{how}{self._what(rule)}{where}{_when(rule.start, rule.stop)}"
        return text.removesuffix(",") + self._truth(rule)

    def _what(self, rule: Rule) -> str:
        names = [self._bundles.get(one, f"bundle {one}") for one in rule.bundles if one]
        what = f"her {listed(names)}" if self._bids_by_unit else _names(names, "bundles")
        parts = [f"for {what}"] if names else []
        if rule.allocations:
            parts.append(f"for {_names(rule.allocations, 'allocations')}")
        if 0 in rule.bundles:
            parts.append("when she receives nothing")
        return f" {listed(parts)}" if parts else ""

    def _truth(self, rule: Rule) -> str:
        values = self._values[self._cells(rule)]
        if rule.bid is None or not (self._quotes_values and values.size):
            return ""
        low, high = number(values.min()), number(values.max())
        return f" (her value is {low})" if low == high else f" (her values are {low} to {high})"


def _who(auction: Auction, seats: Sequence[int]) -> str:
    names = [auction.bidders[seat] for seat in seats]
    if len(names) == 1:
        return names[0]
    return f"each of {listed(names)}" if len(names) <= 4 else f"each of {len(names):,} bidders"


def _names(names: Sequence[str], plural: str) -> str:
    quoted = [f"`{name}`" for name in names]
    if len(names) <= 4:
        return listed(quoted)
    return f"{len(names):,} {plural} ({listed(quoted, 3)})"


def _share(share: float) -> str:
    return f"{np.format_float_positional(100 * share, 4, fractional=False, trim='-')}%"


def _when(start: float, stop: float) -> str:
    if stop == 1:
        return f" after the first {_share(start)} of the run" if start else ""
    if start == 0:
        return f" for the first {_share(stop)} of the run"
    return f" from {_share(start)} to {_share(stop)} of the run"


def _keys(rule: Rule) -> dict[str, Any]:
    given = ((field, getattr(rule, field.name)) for field in fields(rule))
    return {field.name: portable(value, None) for field, value in given if value != field.default}


def _key(bidders: Sequence[str], name: str) -> str:
    """Her name if --set can take it, or else her number, written unlike any name."""
    if re.fullmatch(r"[\w-]+", name):
        return name
    key = str(bidders.index(name))
    while key in bidders:
        key = f"0{key}"
    return key


def _in_one_line(spec: Any) -> str:
    """As TOML, with escapes for the characters that a terminal or a page would not show."""
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in toml_text.inline(spec))
