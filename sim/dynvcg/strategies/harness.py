"""Call a strategy, check what it returns, and name it when it fails."""

import struct
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import repeat
from math import isnan, nan
from numbers import Real
from typing import Any

import numpy as np

from dynvcg.errors import InputError, StrategyError
from dynvcg.model.market import Floats, Ints
from dynvcg.plugins.plugin import Plugin, own_traceback
from dynvcg.plugins.watchdog import Hang, watchdog
from dynvcg.strategies.base import Bid, Outcome, Outcomes, Strategy, defines

MAX_DELAY = 10**9


class _Blank(Outcome):
    """An Outcome to fill in: three times faster to make than through its constructor."""

    __slots__ = ()
    __init__ = object.__init__


class Harness:
    """One bidder's strategy. Every call to it belongs inside `guard`."""

    def __init__(self, plugin: Plugin[Strategy], bidder: str, timeout: float, **facts: Any) -> None:
        self._label, self._bidder, self._timeout = plugin.label, bidder, timeout
        self._start, self._count = 0, 1  # the rounds being asked about
        self._answers: list[Any] = []  # of a per-round strategy, so far
        self._ours = plugin.built_in
        self._entered: Callable[[], AbstractContextManager[Any]] = nullcontext
        with self.guard(0):
            instance = plugin.instance()
        self.strategy, self._entered = instance.object, instance.entered
        with self.guard(0):
            vars(self.strategy).update(facts)
            self.strategy.start()
        self.on_arrays = defines(self.strategy, "bid_many", over=("bid",))

    @contextmanager
    def guard(self, at: int) -> Iterator[None]:
        """Turn any failure, or a hang, into an error that names the strategy and the round."""
        self._start, self._count = at, 1
        try:
            if self._ours:
                yield
            else:
                with watchdog(self._timeout, self._round), self._entered():
                    yield
        except StrategyError:
            raise
        except InputError as error:
            raise self._failure(f"refused the market: {error}") from None
        except (Exception, SystemExit, Hang) as error:
            verb = "hung" if isinstance(error, Hang) else "failed"
            raise self._failure(f"{verb}:\n{own_traceback(error)}") from None

    def bids(self, outcomes: Outcomes, out: Floats) -> Ints | None:
        """Write her bids, with NaN where withheld. Returns the delays that she adds, if any."""
        self._start, self._count = outcomes._start, len(out) if self.on_arrays else 1
        answer = self.strategy.bid_many(outcomes) if self.on_arrays else self._one_by_one(outcomes)
        if type(answer) is np.ndarray and answer.shape == out.shape and answer.dtype == out.dtype:
            out[:] = answer
            if not isnan(out[out.argmin()]):  # the usual case, with nothing more to look at
                return None
        if isinstance(answer, np.ma.MaskedArray):
            answer = Bid(answer.data, withhold=answer.mask)
        bid = answer if isinstance(answer, Bid) else Bid(answer)
        out[:] = self._column(bid.amount, out.shape, "bids", spread=False)
        withheld = bid.withhold
        if withheld is not False:
            withheld = self._column(withheld, out.shape, "`withhold`").astype(bool, copy=False)
        if np.isnan(out.min()) and (wrong := np.isnan(out) & np.logical_not(withheld)).any():
            raise self._failure("bid NaN; to send no bid, withhold it", int(wrong.argmax()))
        if withheld is not False:
            out += np.array([0.0, np.nan]).take(withheld)  # unlike a masked write, no branch
        if isinstance(bid.delay, int) and bid.delay == 0:
            return None
        delays = self._column(bid.delay, out.shape, "delays")
        if (wrong := ~((delays >= 0) & (delays <= MAX_DELAY) & (delays == np.floor(delays)))).any():
            cause = f"gave a delay that is not a whole number from 0 to {MAX_DELAY:,}"
            raise self._failure(cause, int(wrong.argmax()))
        return np.asarray(delays, np.uint32)

    def report(self, table: Floats) -> Floats:
        """The table that she reports to an offline mechanism."""
        report = self._column(self.strategy.report(table.copy()), table.shape, "a report", False)
        if np.isnan(report).any():
            raise self._failure("reported NaN")
        return np.array(report, dtype=np.float64)

    def _one_by_one(self, outcomes: Outcomes) -> Floats | Bid:
        start, count = outcomes._start, len(outcomes)
        price = outcomes.price
        prices = repeat(float(price[0])) if (price == price[0]).all() else price.data
        columns = outcomes.state.data, outcomes.allocation.data, outcomes.value.data, prices
        bid, answers = self.strategy.bid, self._answers
        for t, state, allocation, value, charge in zip(
            range(start, start + count), *columns, strict=False
        ):
            outcome = _Blank()
            outcome.round = t
            outcome.state = state
            outcome.allocation = allocation
            outcome.value = value
            outcome.price = charge
            answers.append(bid(outcome))
        self._answers = []
        with suppress(struct.error):
            return _numbers(answers)
        with suppress(struct.error):
            amounts = _numbers([nan if answer is None else answer for answer in answers])
            if np.count_nonzero(gaps := np.isnan(amounts)) == answers.count(None):
                return Bid(amounts, withhold=gaps)
        return self._sort_out(answers)

    def _sort_out(self, answers: list[Any]) -> Bid:
        """Answers among which is a Bid, or a mistake."""
        amounts = answers.copy()
        delays: list[Any] = [0] * len(answers)
        withheld: list[Any] = [False] * len(answers)
        for j, answer in enumerate(answers):
            if answer is None:
                amounts[j], withheld[j] = 0.0, True
            elif isinstance(answer, Bid):
                amounts[j], delays[j], withheld[j] = answer.amount, answer.delay, answer.withhold
        try:
            return Bid(_numbers(amounts), _numbers(delays), _numbers(withheld))
        except struct.error:
            for j, fields in enumerate(zip(amounts, delays, withheld, strict=True)):
                if not all(isinstance(field, Real | np.bool_) for field in fields):
                    cause = f"returned {answers[j]!r:.80}, not a number, Bid or None"
                    raise self._failure(cause, j) from None
            raise

    def _column(self, given: Any, shape: tuple[int, ...], what: str, spread: bool = True) -> Any:
        column = np.asarray(given)
        if column.dtype.kind not in "biuf":
            raise self._failure(f"returned {given!r:.80} as {what}, not numbers")
        if spread and column.ndim == 0:
            return np.broadcast_to(column, shape)
        if column.shape != shape:
            raise self._failure(f"returned {what} of shape {column.shape}, not {shape}")
        return column

    def _round(self) -> int:
        return self._start + len(self._answers)

    def _failure(self, cause: str, offset: int | None = None) -> StrategyError:
        first = self._round() + (offset or 0)
        where = f"round {first:,}"
        if offset is None and self._count > 1:
            where = f"rounds {first:,} to {first + self._count - 1:,}"
        message = f"In {where}, the strategy {self._label} of bidder {self._bidder!r} {cause}"
        return StrategyError(message, self._bidder)


def _numbers(items: list[Any]) -> Floats:
    """Unlike NumPy, struct refuses None and text, and it is faster."""
    return np.frombuffer(struct.pack(f"{len(items)}d", *items))
