"""A bidder under sealed bids: she bids for each unit before the sale, and then hears its result."""

from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from dynvcg.mechanisms.sealed import SaleTerms
from dynvcg.model.lots import marginal_values
from dynvcg.model.market import Floats, Ints
from dynvcg.protocol.messages import Closed, Closing, Message, Offer, Open, Sales, SealedBids
from dynvcg.roles.bidder import Bidder, BidderSetup
from dynvcg.strategies.base import Result, UnitOutcomes, is_stationary, observes

_PLANNED_BIDS = 1 << 21  # of all bidders, in their tables for the coming rounds
_PLANNED_ROUNDS = 1 << 13


@dataclass(frozen=True, eq=False)
class SealedBidderSetup(BidderSetup):
    terms: tuple[SaleTerms, ...]  # at first, and after each of her `changes`
    held: Ints  # as in `Lots`
    alone: Ints
    most: int  # units that any bidder takes
    knows_draw: bool  # before she bids


class BidTable(NamedTuple):
    """A stationary strategy's bids for every state, so that she need not be asked in each round."""

    start: int
    stop: int
    bids: Floats  # [rounds, S, units]; one row stands for all rounds


def planned_rounds(bidders: int, states: int, most: int) -> int:
    """The most rows in a `BidTable`."""
    return min(max(_PLANNED_BIDS // (bidders * states * most), 1), _PLANNED_ROUNDS)


class SealedBidder(Bidder):
    setup: SealedBidderSetup

    def __init__(self, setup: SealedBidderSetup) -> None:
        super().__init__(setup)
        self.demand = len(setup.alone) - 1
        self._pairs = np.arange(setup.rewards.size).reshape(-1, len(setup.held))[:, setup.alone[1:]]
        self.observes = observes(self.strategy)
        self.has_tables = is_stationary(self.strategy) and not self.observes
        self.drawn = 0.0  # the values that she won in this episode, if she knew them before
        self._table = BidTable(0, 0, np.zeros(0))
        self._switches: list[int] = []
        self._asked = -1, np.zeros(0), np.zeros(0)  # a frame's start, her values and her bids

    def _take_values(self) -> dict[str, Any]:
        super()._take_values()
        self._terms = self.setup.terms[self._changed]
        self.marginal = marginal_values(self.rewards, self.setup.alone)
        return {"rewards": self.marginal[:, self.setup.held], "sale_terms": self._terms}

    def handle(self, message: Any) -> Message:
        results = message.results if isinstance(message, Offer) else message
        if isinstance(results, Sales):
            self._hear_results(results)
        if isinstance(message, Closing):
            return self._close(message)
        self.catch_up(now := getattr(message, "start", 0))
        with self.harness.guard(now):
            if isinstance(message, Open):
                self._share(0, 0)
                self._switches = self.harness.switching_rounds() if self.has_tables else []
                return Open(self.observes)
            return self._answer(message) if isinstance(message, Offer) else Closed(np.nan)

    def _close(self, message: Closing) -> Closed:
        drawn, self.drawn = self.drawn if self.setup.knows_draw else np.nan, 0.0
        receipt = message.receipt
        price = receipt.paid / max(int(receipt.visits.sum()), 1)
        self._end_part(message.episode, message.stop, price, receipt, drawn)
        return Closed(drawn)

    def table(self, t: int, end: int) -> BidTable:
        """Her bids from this round on, in an episode that stops at `end`."""
        if t >= self._table.stop:
            stop = min([end, *(switch for switch in self._switches if switch > t)])
            states, position = len(self.marginal), self.harness.rng_position()
            bids = self._bids_in_all_states(t, 1)
            if self.setup.knows_draw or self.harness.rng_position() != position:
                most = planned_rounds(len(self._auction.bidders), states, self.setup.most)
                stop = min(stop, t + most)
                bids = np.concatenate([bids, self._bids_in_all_states(t + 1, stop - t - 1)])
            self._table = BidTable(t, stop, bids)
        return self._table

    def bids(self, rounds: Ints, states: Ints) -> Floats:
        """[rounds, units]: her strategy's bids, with NaN where it withholds or delays one."""
        pairs = self._pairs.take(states, axis=0).ravel()
        bids, values = np.empty(len(pairs)), self._known_values(rounds, states).ravel()
        if len(pairs):
            outcomes = UnitOutcomes(rounds, pairs, values, self.setup.rewards.shape)
            if (delays := self.harness.bids(outcomes, bids)) is not None:
                bids[delays > 0] = np.nan
        return bids.reshape(len(rounds), self.demand)

    def unit_values(self, t: int, state: int) -> list[float]:
        """What each unit adds to her value, as far as she knows before she bids in this round."""
        self.catch_up(t)
        values = self.marginal[state, 1:]
        if self.setup.knows_draw:
            (values,) = self._known_values(np.array([t]), np.array([state]))
        return cast(list[float], values.tolist())

    def missed(self, start: int, count: int) -> Any:
        """For each of these rounds: whether her link loses or delays the bids."""
        amounts, delays = np.zeros(count), np.full(count, self.setup.network.delay, np.uint32)
        self._uplink.lose(start, amounts)
        self._uplink.delay(start, delays)
        return np.isnan(amounts) | (delays > 0)

    def _answer(self, offer: Offer) -> SealedBids:
        self.hear_notes(offer.episode)
        start, states = offer.start, offer.states
        rounds = np.arange(start, start + len(states))
        if offer.lockstep and self.has_tables and len(states):
            first, _, table = self.table(start, offer.end)
            bids = table[min(start - first, len(table) - 1), states]
        else:
            bids = self.bids(rounds, states)
        arriving = bids
        if not self.setup.network.is_perfect:
            arriving = np.where(self.missed(start, len(states))[:, None], np.nan, bids)
        self._asked = start, bids, arriving
        return SealedBids(arriving)

    def _bids_in_all_states(self, start: int, count: int) -> Floats:
        states = len(self.marginal)
        rounds = np.arange(start, start + count).repeat(states)
        bids = self.bids(rounds, np.tile(np.arange(states), count))
        return bids.reshape(count, states, self.demand)

    def _known_values(self, rounds: Ints, states: Ints) -> Floats:
        """[rounds, units]"""
        if self.setup.knows_draw and self.demand:
            return self._draw(rounds, states, 1)[:, None]
        return self.marginal[:, 1:].take(states, axis=0)

    def _draw(self, rounds: Ints, states: Ints, units: Any) -> Floats:
        pairs = states * len(self.setup.held) + self.setup.alone[units]
        return self.values.draw_at(rounds, pairs)

    def _hear_results(self, sales: Sales) -> None:
        start, bids, arriving = self._asked
        if start != sales.start or not len(bids):  # in real time, she may be busy
            return
        if self.setup.knows_draw:  # added one by one, so that frames of any length round alike
            wins = np.flatnonzero(sales.won > 0)
            won = self._draw(start + wins, sales.states[wins], 1) if len(wins) else ()
            self.drawn = float(np.append(self.drawn, won).cumsum()[-1])
        if not (self.observes or start in self.setup.trace):
            return
        rounds = np.arange(start, start + len(bids))
        values = self._draw(rounds, sales.states[:-1], sales.won)
        if start in self.setup.trace:
            self._record_sales(rounds, sales, values, bids, arriving)
        if self.observes:  # so the frame is one round
            state, next_state = sales.states.tolist()
            bid = bids[0, 0] if self.demand else np.nan
            rivals = sales.rival_bids[0] if len(sales.rival_bids) else None
            bid_to_win, rival_bids = self.told(state, rivals)
            result = Result(
                round=start,
                state=state,
                bid=None if np.isnan(bid) else float(bid),
                won=int(sales.won[0]),
                value=float(values[0]),
                price=float(sales.paid[0]),
                next_state=next_state,
                bid_to_win=bid_to_win,
                rival_bids=rival_bids,
            )
            with self.harness.guard(start):
                self.strategy.observe(result)

    def told(self, state: int, rivals: Floats | None) -> tuple[float | None, Floats | None]:
        """The `bid_to_win` and the `rival_bids` of a `Result`."""
        if rivals is None:
            return None, None
        reserve = self._terms.reserve[state]
        return float(max(rivals[0], reserve)), rivals[: self.demand + 1].copy()

    def _record_sales(
        self, rounds: Ints, sales: Sales, values: Floats, bids: Floats, arriving: Floats
    ) -> None:
        columns = {"round": rounds, "state": sales.states[:-1], "value": values}
        columns |= {"allocation": self.setup.alone[sales.won], "price": sales.paid}
        first = np.fmax.reduce(bids, axis=1, initial=np.nan)
        arrival = np.where(np.isnan(arriving).all(axis=1), -1, rounds)
        self._trace.append({**columns, "bid": first, "arrival": arrival})
