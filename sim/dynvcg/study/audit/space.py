"""The lies that a search starts from, and the numbers in a lie that it may change."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dynvcg.engine.setup import Setup
from dynvcg.limits import MAX_DELAY
from dynvcg.model.market import Floats
from dynvcg.strategies.base import stakes_of
from dynvcg.strategies.lie import Rule
from dynvcg.study.audit.cases import Case, LiePart, Parts

MOST_STATES, MOST_BUNDLES, MOST_ALLOCATIONS = 6, 4, 6  # beyond these, they are taken in groups
_FACTORS = (0.0, 0.5, 0.75, 0.9, 1.15, 1.6)
_REACH = 1.5  # a sweep goes up to this many times the largest value
_LONG = 2_000_000  # rounds. A delay is played round by round, so longer runs get fewer such probes
_EARLY, _LATE = ((0.0, 0.01), (0.0, 0.1)), ((0.6, 1.0),)


class Knob(NamedTuple):
    """A number in one part of a lie. Its position is scaled, so that 0.1 is a modest step."""

    part: int
    field: str
    low: float
    high: float
    unit: float | None  # None for a scale of logarithms

    def position(self, lie: Parts) -> float:
        return self._scaled(getattr(lie[self.part].rule, self.field))

    def bounds(self) -> tuple[float, float]:
        return self._scaled(self.low), self._scaled(self.high)

    def moved(self, lie: Parts, position: float, digits: int = 4) -> Parts:
        value = 10 ** (4 * min(position, 9)) if self.unit is None else position * self.unit
        value = min(max(float(f"{value:z.{digits}g}"), self.low), self.high)
        changes: dict[str, Any] = {self.field: round(value) if self.field == "delay" else value}
        liar, rule = lie[self.part]
        if not changes.get("start", rule.start) < changes.get("stop", rule.stop):
            return lie
        return (*lie[: self.part], LiePart(liar, replace(rule, **changes)), *lie[self.part + 1 :])

    def _scaled(self, value: float) -> float:
        return math.log10(value) / 4 if self.unit is None else value / self.unit


class Space:
    """The lies of one case. `same_market` is False if each replicate has a market of its own."""

    def __init__(self, setup: Setup, case: Case, same_market: bool) -> None:
        self._setup, self._case = setup, case
        self._same_market = same_market and setup.values_are_constant
        self._auction = setup.model.auction
        self._largest = float(f"{np.abs(setup.model.rewards).max() or self._auction.span:.3g}")
        self._reach = _REACH * self._largest
        self._is_timed = not setup.order.offline
        # A delayed sealed bid misses its sale, as a withheld one does.
        self._has_delays = self._is_timed and setup.order.sampling == "rounds" and not setup.sealed
        visits = setup.benchmark.occupancy.sum(axis=1)
        often = np.argsort(-visits, kind="stable")
        groups = np.array_split(often, min(len(often), MOST_STATES))
        self.states = [tuple(self._auction.states[s] for s in sorted(group)) for group in groups]
        self.states.sort(key=lambda names: self._auction.states.index(names[0]))
        if len(self.states) == 1:
            self.states = [()]

    def probes(self) -> list[Parts]:
        """Simple lies that cover the space: one rule, for one liar or for several."""
        liars = range(len(self._case.liars))
        lies: list[Parts] = [(LiePart(liar, rule),) for liar in liars for rule in self._rules(liar)]
        if len(liars) > 1:
            teams = [liars, *([other for other in liars if other != liar] for liar in liars)]
            for team, states, rule in product(teams, [(), *self.states], self._extremes()):
                lies.append(tuple(LiePart(liar, replace(rule, states=states)) for liar in team))
        return list(dict.fromkeys(lies))

    def is_slow(self, lie: Parts) -> bool:
        """Whether it has a delay in a long run, which costs as much as dozens of other lies."""
        return self._setup.rounds > _LONG and any(rule.delay for _, rule in lie)

    def sweep(self, count: float, offset: float) -> list[Parts]:
        """About `count` lies, each with one amount in one cell. A cell's are evenly spaced.

        Each of her bundles is also tried as the only one that she bids for.
        """
        cells: list[tuple[Parts, LiePart, float]] = []  # the last is its share of the lies
        for liar, states in product(range(len(self._case.liars)), self.states):
            own, others = self._columns(liar)
            silent = (LiePart(liar, Rule(states, bid=0.0)),)
            for column in own or [{}]:
                part = LiePart(liar, self._plain(liar, Rule(states, factor=1.0, **column)))
                cells += [(first, part, 1.0) for first in [(), silent][: 1 + bool(own)]]
            cells += [((), LiePart(liar, Rule(states, bid=0.0, **one)), 0.2) for one in others]
        each = count / sum(share for _, _, share in cells)
        low, high = np.clip([-self._reach, self._reach], *self._auction.value_range).tolist()
        lies = []
        for first, (liar, rule), share in cells:
            size = math.ceil(each * share)
            for step in range(size):
                at = 1 - (step + offset) / size
                amount = (
                    {"factor": _REACH * at}
                    if rule.bid is None
                    else {"bid": low + at * (high - low)}
                )
                changes: dict[str, Any] = {key: float(f"{v:z.3g}") for key, v in amount.items()}
                lies.append((step, (*first, LiePart(liar, replace(rule, **changes)))))
        return [lie for _, lie in sorted(lies, key=lambda pair: pair[0])]

    def table(self, lie: Parts) -> Parts:
        """The same lie with a part for each smallest cell. Where it had none, she bids her mean."""
        truth = (LiePart(liar, Rule(factor=1.0)) for liar in range(len(self._case.liars)))
        parts = []
        for liar, rule in (*truth, *lie):
            columns = [] if rule.bundles or rule.allocations else self._columns(liar)[0]
            for states, column in product(
                [rule.states] if rule.states else self.states, columns or [{}]
            ):
                narrow = replace(rule, states=states, **column)
                parts.append(LiePart(liar, self._plain(liar, narrow) if rule.factor else narrow))
        return joined(parts)

    def knobs(self, lie: Parts) -> list[Knob]:
        shortest = 1 / self._setup.rounds
        found = []
        for index, (_, rule) in enumerate(lie):
            if rule.bid is not None:
                found.append(Knob(index, "bid", *self._auction.value_range, self._largest))
            if rule.factor is not None:
                found.append(Knob(index, "factor", 0.0, 10.0, 1.0))
            if rule.delay:
                found.append(Knob(index, "delay", 1, MAX_DELAY, None))
            for field in ("start", "stop"):
                if shortest <= getattr(rule, field) < 1:
                    late = getattr(rule, field) > 0.3
                    found.append(Knob(index, field, shortest, 1.0, 1.0 if late else None))
        return found

    def milder(self, lie: Parts, index: int) -> list[Parts]:
        """Lies with one part's amount nearer the truth, where chance makes it cost less often."""
        liar, rule = lie[index]
        values = self._values(liar, rule)
        if not (rule.bid or rule.factor) or not values.any():
            return []
        knob = next(knob for knob in self.knobs(lie) if knob.part == index)
        here, truth = knob.position(lie), 1 if rule.factor else values.mean() / self._largest
        return [knob.moved(lie, here + way * (truth - here)) for way in (0.4, 0.2)]

    def ways(self) -> list[str]:
        """The ways in which the lies differ from each other, in words."""
        cell = "allocation" if self._auction.seen_by(0).receives is None else "bundle"
        return [
            "state",
            cell,
            *("time", "withholding") * self._is_timed,
            *["delay"] * self._has_delays,
        ]

    def reductions(self) -> list[str]:
        """The ways in which the space is smaller than all tables of reports."""
        notes = []
        if self._has_delays and self._setup.rounds > _LONG:
            notes.append("only two delays, each alone and for all states")
        if len(self._auction.states) > MOST_STATES:
            notes.append(f"states in {MOST_STATES} groups, by how often they occur")
        for liar, seats in enumerate(self._case.liars):
            own, others = self._columns(liar)
            if len(seats) > 1:
                notes.append("the smaller liars as one group")
            elif any(len(names) > 1 for column in own for names in column.values()):
                notes.append("a bidder's bundles in groups of neighbours")
            if any(len(column.get("allocations", ())) > 1 for column in others):
                notes.append("the allocations that give her nothing in groups")
        return notes

    def _rules(self, liar: int) -> Iterator[Rule]:
        own, others = self._columns(liar)
        low, high = self._auction.value_range
        everywhere: list[tuple[str, ...]] = [*self.states, ()]  # in a tie, the narrower lie wins
        for states, column in product(everywhere, [{}, *own]):
            for factor in _FACTORS:
                yield self._plain(liar, Rule(states, factor=factor, **column))
            yield Rule(states, bid=high, **column)
            if low < 0:
                yield Rule(states, bid=low, **column)
        for states, rule in product(everywhere, self._extremes()):
            for start, stop in (*_EARLY, *_LATE) * self._is_timed:
                yield replace(rule, states=states, start=start, stop=stop)
        for states in everywhere * self._is_timed:
            yield Rule(states, withhold=True)
        rounds = self._setup.rounds
        for states, share in product(everywhere if rounds <= _LONG else [()], (0.003, 0.1)):
            if self._has_delays:
                yield Rule(states, delay=min(math.ceil(share * rounds), MAX_DELAY))
        claims = [0.3 * self._largest, self._largest, *([low] if low < 0 else [])]
        for column, claim in product(others, claims):
            bid = min(max(float(f"{claim:.3g}"), low), high)
            for states in everywhere if claim == claims[0] else [()]:
                yield Rule(states, bid=bid, **column)
            if self._is_timed:
                yield Rule(bid=bid, start=0.02, **column)

    def _extremes(self) -> Sequence[Rule]:
        return Rule(bid=0.0), Rule(bid=self._auction.value_range[1])

    def _columns(self, liar: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """Selections for a rule: of the parts of her stake if it has several, and of the rest."""
        seat, *more = self._case.liars[liar]
        auction = self._auction.seen_by(seat)
        if more:
            return [], []
        if auction.receives is None:
            values = self._setup.model.rewards[seat].any(axis=0)
            own = _groups("allocations", np.compress(values, auction.actions), MOST_BUNDLES)
            rest, nothing = np.compress(~values, auction.actions), []
        else:
            bundles = auction.receives[seat]
            own = _groups("bundles", np.unique(bundles[bundles > 0]), MOST_BUNDLES)
            rest, nothing = np.compress(bundles == 0, auction.actions), [{"bundles": (0,)}]
            rest = rest[: len(rest) * (1 < len(rest) <= MOST_ALLOCATIONS)]
        if self._setup.sealed:  # she bids only for units of her own
            return own * (len(own) > 1), []
        return own * (len(own) > 1), nothing + _groups("allocations", rest, MOST_ALLOCATIONS)

    def _values(self, liar: int, rule: Rule) -> Floats:
        """Her mean values in the cells where the rule applies."""
        seat = self._case.liars[liar][0]
        auction = self._auction.seen_by(seat)
        values = self._setup.bid_values(seat)
        return np.asarray(values[rule.applies(auction, seat, stakes_of(auction, seat, values))])

    def _plain(self, liar: int, rule: Rule) -> Rule:
        """The rule with an amount in place of its factor, if that says the same."""
        found, alone = self._values(liar, rule), len(self._case.liars[liar]) == 1
        if rule.factor == 0 or (self._same_market and alone and len(np.unique(found)) == 1):
            amount = float(f"{found[:1].sum() * (rule.factor or 0):z.4g}")
            return replace(
                rule, factor=None, bid=float(np.clip(amount, *self._auction.value_range))
            )
        return rule


def places(lie: Parts) -> Parts:
    """The lie without its amounts, so that lies in the same cells and times are equal."""
    return tuple(
        LiePart(liar, replace(rule, bid=0.0, factor=None, withhold=False, delay=min(rule.delay, 1)))
        for liar, rule in lie
    )


def joined(parts: Iterable[LiePart]) -> Parts:
    """These parts, except those that a later one overrides wherever they apply."""
    lie = tuple(parts)
    return tuple(
        part
        for index, part in enumerate(lie)
        if not any(
            liar == part.liar and _covers(rule, part.rule) for liar, rule in lie[index + 1 :]
        )
    )


def _covers(later: Rule, rule: Rule) -> bool:
    return (
        later.states in (rule.states, ())
        and (later.bundles, later.allocations) == (rule.bundles, rule.allocations)
        and later.start <= rule.start < rule.stop <= later.stop
        and later.sets_amount >= rule.sets_amount
        and bool(later.delay) >= bool(rule.delay)
    )


def _groups(key: str, names: Any, most: int) -> list[dict[str, Any]]:
    parts = np.array_split(names, min(len(names), most)) if len(names) else []
    return [{key: tuple(part.tolist())} for part in parts]
