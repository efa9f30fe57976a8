"""Call a strategy, check what it returns, and name it when it fails."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from itertools import islice, repeat
from math import isnan, nan
from numbers import Real
from typing import Any

import numpy as np

from dynvcg.errors import InputError, StrategyError
from dynvcg.limits import MAX_DELAY, MAX_ROUNDS, MAX_SWITCHES
from dynvcg.model.market import Floats, Ints
from dynvcg.plugins.plugin import Plugin, own_traceback
from dynvcg.strategies.base import (
    Bid,
    Outcome,
    Outcomes,
    Strategy,
    bids_on_arrays,
    defines,
    has_bids,
    observes,
)
from dynvcg.time_limits import OutOfTime, TimeLimit

_LOADING = 60.0  # seconds of loading and `start` that don't count towards a match's time limit


class EmptyOutcome(Outcome):
    """An Outcome to fill in: three times faster to make than through its constructor."""

    __slots__ = ()
    __init__ = object.__init__


class Harness:
    """One bidder's strategy. Every call to it belongs inside `guard`."""

    def __init__(
        self, plugin: Plugin[Strategy], bidder: str, limit: TimeLimit, **facts: Any
    ) -> None:
        self._label, self._bidder, self._built_in = plugin.label, bidder, plugin.built_in
        self._start, self._count = 0, 1  # the rounds being asked about
        self._per_round = 1  # answers
        self._answers: list[Any] = []  # of a per-round strategy, so far
        self._limit = replace(limit, used=-_LOADING)
        self.rng: np.random.Generator = facts["rng"]
        self.scope = plugin.scope()
        with self.guard(0):
            self.strategy = plugin.create()
        with self.guard(0):
            vars(self.strategy).update(facts)
            self.strategy.start()
        self._limit.used = max(self._limit.used, 0)
        self.on_arrays, self._has_bids = bids_on_arrays(self.strategy), has_bids(self.strategy)
        if facts.get("sale_terms") and observes(self.strategy):  # she is asked round by round
            self.on_arrays &= not defines(self.strategy, "bid", over=("bid_many",))

    def guard(self, at: int) -> AbstractContextManager[None]:
        """Turn any failure or time-out into an error that names the strategy and the round."""
        self._start, self._count = at, 1
        return self if self._built_in else self._users_code()

    @contextmanager
    def _users_code(self) -> Iterator[None]:
        with self, self.scope.entered(), self._limit.enforced(self._round):
            yield

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is not None and isinstance(error, Exception | SystemExit | OutOfTime):
            raise (error if isinstance(error, StrategyError) else self._explained(error)) from None

    def failure_in(self, at: int, error: BaseException) -> StrategyError:
        """For an error in this round, outside `guard`."""
        self._start, self._count = at, 1
        return self._explained(error)

    def _explained(self, error: BaseException) -> StrategyError:
        if isinstance(error, InputError):
            return self._failure(f"refused the market: {error}")
        if not isinstance(error, OutOfTime):
            return self._failure(f"failed:\n{own_traceback(error)}")
        failure = self._failure(f"hung or was too slow:\n{own_traceback(error)}")
        failure.reason, failure.timed_out = str(error), True
        return failure

    def change(self, **facts: Any) -> None:
        """Give her strategy new values."""
        vars(self.strategy).update(facts)
        if self.strategy.auction.receives is None:
            vars(self.strategy).pop("stakes", None)  # they follow her values then
        self.strategy.values_changed()

    def bids(self, outcomes: Outcomes, out: Floats) -> Ints | None:
        """Write her bids, with NaN where withheld. Returns the delays that she adds, if any."""
        self._start, self._count = outcomes._start, 1
        self._per_round = outcomes._per_round
        if self.on_arrays:
            self._count = len(out) // self._per_round
        if not self._has_bids:
            out[:] = outcomes.lookup(self._reported)
            return None
        answer = self.strategy.bid_many(outcomes) if self.on_arrays else self._one_by_one(outcomes)
        return self._checked(answer, out)

    def prompt_bid(self, answer: Any, at: int) -> float:
        """One answer from `bid` in this round, as a number. NaN if it is withheld or delayed."""
        if answer is None or (isinstance(answer, int | float) and answer == answer):
            return nan if answer is None else float(answer)
        self._start, self._count, out = at, 1, np.empty(1)
        delays = self._checked(self._mixed_answers([answer]), out)
        return nan if delays is not None and delays[0] else float(out[0])

    def _checked(self, answer: Any, out: Floats) -> Ints | None:
        if type(answer) is np.ndarray and answer.shape == out.shape and answer.dtype == out.dtype:
            out[:] = answer
            if not isnan(out[out.argmin()]):  # the usual case: no NaN
                return None
        if isinstance(answer, np.ma.MaskedArray):
            answer = Bid(answer.data, withhold=answer.mask)
        bid = answer if isinstance(answer, Bid) else Bid(answer)
        out[:] = self._column(bid.amount, out.shape, "bids", allow_scalar=False)
        withheld = bid.withhold
        if withheld is not False:
            withheld = self._column(withheld, out.shape, "`withhold`").astype(bool, copy=False)
        if np.isnan(out.min()) and (wrong := np.isnan(out) & np.logical_not(withheld)).any():
            raise self._failure("bid NaN; to send no bid, withhold it", int(wrong.argmax()))
        if withheld is not False:
            out += np.array([0.0, np.nan]).take(withheld)  # faster than assigning through a mask
        if isinstance(bid.delay, int) and bid.delay == 0:
            return None
        delays = self._column(bid.delay, out.shape, "delays")
        if (wrong := ~((delays >= 0) & (delays <= MAX_DELAY) & (delays == np.floor(delays)))).any():
            cause = f"gave a delay that is not a whole number from 0 to {MAX_DELAY:,}"
            raise self._failure(cause, int(wrong.argmax()))
        return np.asarray(delays, np.uint32)

    def prompt_bids(self, outcomes: Outcomes, out: Floats) -> None:
        """As `bids`, where the run can't simulate delays."""
        if (delays := self.bids(outcomes, out)) is not None and delays[~np.isnan(out)].any():
            self._count = 1
            raise self._failure('delayed a bid, which needs sampling = "rounds"')

    def rng_position(self) -> bytes:
        """It changes with each draw from her generator."""
        state: Any = self.rng.bit_generator.state
        return bytes(state["state"]["state"]) + bytes([state["has_uint32"]])

    def switching_rounds(self) -> list[int]:
        given = self.strategy.switching_rounds()
        rounds: list[Any] = (
            list(islice(given, MAX_SWITCHES + 1)) if isinstance(given, Iterable) else [nan]
        )
        numbers = all(isinstance(t, Real) for t in rounds)
        if not (numbers and all(abs(t) <= MAX_ROUNDS and t == int(t) for t in rounds)):
            raise self._failure(f"gave {given!r:.80} as `switching_rounds`, not whole numbers")
        if len(rounds) > MAX_SWITCHES:
            raise self._failure(f"has over {MAX_SWITCHES:,} switching rounds, which is the limit")
        return [int(t) for t in rounds]

    def report(self, table: Floats) -> Floats:
        """The table that she reports to an offline mechanism."""
        report = self._column(self.strategy.report(table.copy()), table.shape, "a report", False)
        if np.isnan(report).any():
            raise self._failure("reported NaN")
        self._reported = np.array(report, dtype=np.float64)
        return self._reported.copy()

    def _one_by_one(self, outcomes: Outcomes) -> Floats | Bid:
        price = outcomes.price
        prices = repeat(float(price[0])) if (price == price[0]).all() else price.data
        columns = outcomes.state.data, outcomes.allocation.data, outcomes.value.data, prices
        bid, answers = self.strategy.bid, self._answers
        for t, state, allocation, value, charge in zip(outcomes.round.data, *columns, strict=False):
            outcome = EmptyOutcome()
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
        return self._mixed_answers(answers)

    def _mixed_answers(self, answers: list[Any]) -> Bid:
        """Combine answers that are not all numbers or None. Refuses any that is not a bid."""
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

    def _column(
        self, given: Any, shape: tuple[int, ...], what: str, allow_scalar: bool = True
    ) -> Any:
        column = np.asarray(given)
        if column.dtype.kind not in "biuf":
            raise self._failure(f"returned {given!r:.80} as {what}, not numbers")
        if allow_scalar and column.ndim == 0:
            return np.broadcast_to(column, shape)
        if column.shape != shape:
            raise self._failure(f"returned {what} of shape {column.shape}, not {shape}")
        return column

    def _round(self) -> int:
        return self._start + len(self._answers) // self._per_round

    def _failure(self, cause: str, offset: int | None = None) -> StrategyError:
        first = self._round() + (offset or 0) // self._per_round
        where = f"round {first:,}"
        if offset is None and self._count > 1:
            where = f"rounds {first:,} to {first + self._count - 1:,}"
        message = f"In {where}, the strategy {self._label} of bidder {self._bidder!r} {cause}"
        return StrategyError(message, self._bidder, reason=cause.splitlines()[-1])


def _numbers(items: list[Any]) -> Floats:
    """Unlike NumPy, struct refuses None and text, and it is faster."""
    return np.frombuffer(struct.pack(f"{len(items)}d", *items))
