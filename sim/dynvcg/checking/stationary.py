"""Test a strategy's claim that it is stationary, over a scenario's whole horizon."""

from collections.abc import Callable
from typing import cast

import numpy as np

from dynvcg.checking.contract import Problems, unequal
from dynvcg.checking.probes import Probe, probes
from dynvcg.engine.setup import Setup
from dynvcg.errors import DynvcgError
from dynvcg.mechanisms.sealed import SaleTerms
from dynvcg.model.market import Bools, Floats, Ints
from dynvcg.plugins.pickling import dumps
from dynvcg.protocol.messages import BidTotals, RoundCounts
from dynvcg.roles.bidder import Bidder
from dynvcg.strategies.base import can_report

_ASKED = 1024  # rounds of each kind, where bids are compared exactly
_PAIRS, _FOR_A_MEAN = 6, 1 << 14  # where means are compared: the pairs, and the rounds of each
_AVERAGED_EPISODES = (1, 4)
_CERTAINTY = 20.0  # chance alone exceeds a margin about once in e^20 comparisons
_OR_WITHDRAW = "or remove `stationary = True`"


def check_stationary(setup: Setup, sale_terms: SaleTerms | None) -> Problems:
    """Test each rule up to the first that is broken, as later tests rely on the earlier ones."""
    rules: dict[str, Callable[[Probe], str | None]] = {
        "remembers no earlier bid": _memory,
        "changes its rule only at `switching_rounds`": _undeclared_switch,
        "delays no bid": _delay,
        "has a `report` that is its mean bid, if it is random": _wrong_report,
        "has the same mean bids by counts as by rounds": _other_means,
    }
    problems: Problems = {}
    for rule, test in rules.items():
        try:
            problem = next(filter(None, map(test, probes(setup, sale_terms))), None)
        except DynvcgError as error:
            problem = str(error)
        problems[f"stationary: {rule}"] = problem
        if problem:
            break
    return problems


def _memory(probe: Probe) -> str | None:
    advice = (
        f"change `self` only in `start`, `end_episode` and `hear`, and draw from self.rng alone, "
        f"{_OR_WITHDRAW}"
    )
    pairs, experienced = probe.pairs(_ASKED), probe.copy()
    probe.ask(experienced, probe.pairs(_ASKED + 1))
    if unequal(*(probe.ask(one, pairs)[0] for one in (probe.copy(), experienced))).any():
        return f"its bids depend on the rounds that it was asked about before; {advice}"
    before = _attributes(experienced)
    probe.ask(experienced, pairs)  # the same again, so a cache or a buffer doesn't change
    for name, now in _attributes(experienced).items():
        if now != before.get(name):
            return f"`self.{name}` changes each time that it bids; {advice}"
    both = probe.copy(), experienced
    for one in both:
        probe.rewind(one)
        probe.end(one)
    following = np.full(_ASKED, probe.rounds.stop)
    if unequal(*(probe.ask(one, pairs, following)[0] for one in both)).any():
        return f"its bids depend on single rounds of the episode before; {advice}"
    return None


def _attributes(bidder: Bidder) -> dict[str, bytes]:
    with bidder.harness.guard(0):
        return {name: dumps(value) for name, value in vars(bidder.strategy).items()}


def _undeclared_switch(probe: Probe) -> str | None:
    bidder, (rounds, firsts) = probe.copy(), _rounds(probe)
    pairs = probe.pairs(len(rounds))
    differ = unequal(*(probe.ask(bidder, pairs, numbers)[0] for numbers in (rounds, firsts)))
    if not differ.any():
        return None
    return (
        f"it bids differently in rounds {firsts[differ][0]:,} and {rounds[differ][0]:,} of one "
        f"episode; return the first round of each new rule from `switching_rounds`, {_OR_WITHDRAW}"
    )


def _rounds(probe: Probe) -> tuple[Ints, Ints]:
    """Rounds from all parts of the episode, in order, and the round where each one's rule began."""
    start, stop, rng = probe.rounds.start, probe.rounds.stop, probe.rng
    with (harness := probe.copy().harness).guard(start):
        cuts = np.unique([start, *(t for t in harness.switching_rounds() if start < t < stop)])
    offsets = np.geomspace(1, stop - start, _ASKED).astype(np.int64)
    near_cuts = rng.choice(cuts, _ASKED) + rng.integers(-2, 3, _ASKED)
    kinds = start + offsets, stop - offsets, near_cuts, rng.integers(start, stop, 4 * _ASKED)
    rounds = np.sort(np.concatenate(kinds).clip(start, stop - 1))
    return rounds, cuts[cuts.searchsorted(rounds, "right") - 1]


def _delay(probe: Probe) -> str | None:
    rounds, _ = _rounds(probe)
    _, delayed = probe.ask(probe.copy(), probe.pairs(len(rounds)), rounds)
    return f"counts can't simulate delays; give no `delay`, {_OR_WITHDRAW}" if delayed else None


def _wrong_report(probe: Probe) -> str | None:
    bidder = probe.copy()
    if probe.number not in _AVERAGED_EPISODES or not can_report(bidder.strategy):
        return None
    probe.rewind(bidder)
    position = bidder.harness.rng_position()
    pairs, bids = _many_bids(probe, bidder)
    if bidder.harness.rng_position() == position:
        return None
    with bidder.harness.guard(probe.rounds.start):
        reports = bidder.harness.report(bidder.setup.rewards).ravel()[pairs]
    low, high = bidder.setup.auction.value_range
    for pair, own, report in zip(pairs, bids, reports, strict=True):
        used = ((own >= low) & (own <= high)).all()  # counts ignore the report otherwise
        if used and abs(own.mean() - report) > _margin(own, high - low):
            return (
                f"{_place(bidder, pair)}, it reports {report:.3g} and bids {own.mean():.3g} on "
                "average; counts rely on `report`, so make it return the mean bid, or remove it"
            )
    return None


def _other_means(probe: Probe) -> str | None:
    if probe.number not in _AVERAGED_EPISODES:
        return None
    bidder, start = probe.copy(), probe.rounds.start
    pairs, bids = _many_bids(probe, bidder)
    count = max(_FOR_A_MEAN, start // 64)  # a later frame needs more rounds for as large a sample
    visits = np.zeros((2, *probe.possible.shape), np.int64)
    visits[1].flat[pairs] = count
    frame = RoundCounts(probe.number, start, visits, probe.price, None)
    totals = cast(BidTotals, probe.copy().handle(frame)).totals.reshape(3, -1)
    low, high = bidder.setup.auction.value_range
    for pair, own in zip(pairs, bids, strict=True):
        figures = {
            "share of bids sent": (totals[0, pair], ~np.isnan(own), 1.0),
            "mean bid": (totals[1, pair], np.nan_to_num(own.clip(low, high)), high - low),
        }
        for name, (total, by_rounds, span) in figures.items():
            if abs(total / count - by_rounds.mean()) > 1.5 * _margin(by_rounds, span):
                return (
                    f"{_place(bidder, pair)}, its {name} is {total / count:.3g} by counts and "
                    f"{by_rounds.mean():.3g} by rounds; the sample of values misses a part of its "
                    f"rule, so make the rule smoother, {_OR_WITHDRAW}"
                )
    return None


def _many_bids(probe: Probe, bidder: Bidder) -> tuple[Ints, Floats]:
    """A few pairs of state and allocation, and a row of her bids for each."""
    pairs = np.unique(probe.pairs(_PAIRS))
    return pairs, probe.ask(bidder, pairs.repeat(_FOR_A_MEAN))[0].reshape(len(pairs), -1)


def _margin(sample: Floats | Bools, span: float) -> float:
    """How far the sample's mean may be from the true one: the empirical Bernstein bound."""
    share = _CERTAINTY / len(sample)
    return float(np.sqrt(2 * sample.var() * share) + 3 * span * share)


def _place(bidder: Bidder, pair: int) -> str:
    auction = bidder.setup.auction
    state, action = divmod(int(pair), auction.shape[1])
    return f"in state {auction.states[state]!r} with allocation {auction.actions[action]!r}"
