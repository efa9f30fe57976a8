"""The seller's bids, and those that are still on their way to her.

A bid that meets its deadline counts at the first update after it arrives. One that doesn't counts
as 0, or not at all, at the first update after the deadline, when the seller can first know. So
each bid is added, in round order, to the row of the update that will use it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dynvcg.errors import InputError
from dynvcg.jit import compiled
from dynvcg.mechanisms.calendar import NEVER, PlannedEpisode
from dynvcg.model.market import Auction, Floats, Ints
from dynvcg.protocol.messages import BidTotals, RoundCounts
from dynvcg.roles.records import DELIVERY_KINDS, Delivery

MAX_WAITING = 10**8  # sums of bids that wait for later updates
_CHUNK = 1024
_NO_DELAYS = np.zeros(0, np.uint32)


def waiting_rows(updates: Ints, deadline: int | None, row_size: int) -> int:
    """The most updates that bids can be waiting for at once. Refuses more than fit in memory."""
    last_in_reach = np.minimum(
        np.searchsorted(updates, updates + (deadline or 0)), len(updates) - 1
    )
    spanned = int((last_in_reach - np.arange(len(updates))).max())
    if spanned * row_size > MAX_WAITING:
        raise InputError(
            f"`seller.deadline` spans {spanned:,} episodes, and in a market this large the "
            f"seller can keep bids for {MAX_WAITING // row_size:,}. "
            "Shorten it, or make the episodes longer (built-in: `episode_scale`)"
        )
    return max(spanned + 1, 2)


class Inbox:
    """`updates` are the rounds at which episodes end."""

    def __init__(
        self,
        auction: Auction,
        updates: Ints,
        deadline: int | None,
        missing_is_zero: bool,
        squares: bool = False,
    ) -> None:
        self._range = float(auction.value_range[0]), float(auction.value_range[1])
        self._updates, self._deadline, self._missing_is_zero = updates, deadline, missing_is_zero
        self._shape = bidders, states, actions = len(auction.bidders), *auction.shape
        row = bidders, states * actions
        rows = waiting_rows(updates, deadline, bidders * states * actions)
        kinds = [np.int64, np.float64, np.float64][: 2 + squares]  # counts, sums, squares
        self._totals: list[Any] = [np.zeros(row, kind) for kind in kinds]  # of past updates
        # Update k has the row k % rows, which is used again once that update is over.
        self._waiting: list[Any] = [np.zeros((rows, *row), kind) for kind in kinds]
        self._next = 0  # the index of the next update
        self._delivery_counts: dict[int, Ints] = {}  # by episode

    def add(self, deliveries: Iterable[Delivery]) -> None:
        rows = len(self._waiting[0])
        updates = self._updates[self._next : self._next + rows]
        for seat, (episode, start, pairs, visits), bids in deliveries:
            _add(
                start,
                pairs,
                visits,
                bids.amounts,
                bids.delay,
                _NO_DELAYS if bids.delays is None else np.require(bids.delays, np.uint32),
                episode.stop,
                NEVER if self._deadline is None else self._deadline,
                episode.next_stop - 1 if self._deadline is None else NEVER,
                *self._range,
                self._missing_is_zero,
                updates,
                self._next % rows,
                seat,
                self._waiting[0],
                self._waiting[1],
                self._waiting[2] if self._waiting[2:] else None,
                self._delivered(episode.number),
            )

    def add_totals(
        self, episode: PlannedEpisode, frames: Sequence[RoundCounts], bids: Iterable[BidTotals]
    ) -> None:
        """Add each bidder's answer to a frame of counts, which must not span one of `cuts`."""
        rows, delivered = len(self._waiting[0]), self._delivered(episode.number)
        due = episode.next_stop - 1 if self._deadline is None else frames[0].start + self._deadline
        later = _row_of(due, self._updates[self._next : self._next + rows])
        counts, sums, *squares = (table.reshape(rows, *self._shape) for table in self._waiting)
        for seat, (frame, answer) in enumerate(zip(frames, bids, strict=True)):
            _add_totals(
                frame.visits,
                answer.totals,
                answer.clipped,
                self._missing_is_zero,
                self._next % rows,
                (self._next + later) % rows,
                seat,
                counts,
                sums,
                squares[0] if squares else None,
                delivered,
            )

    def cuts(self) -> Ints:
        """The rounds from which a missed bid counts at a later update, and then `NEVER`."""
        return np.append(self._updates - self._deadline if self._deadline else self._updates, NEVER)

    def clip_reports(self, tables: Sequence[Floats]) -> Floats:
        """[n, S, A]: the tables that bidders report to an offline mechanism, within the range."""
        claimed = np.zeros(self._shape)
        for padded, table in zip(claimed, tables, strict=True):
            padded[:, : table.shape[1]] = table
        reports = np.clip(claimed, *self._range)
        self._delivered(1)[:, DELIVERY_KINDS.index("clipped")] += (reports != claimed).sum((1, 2))
        return reports

    def end_episode(self) -> None:
        """Count the bids that this update may use."""
        row = self._next % len(self._waiting[0])
        for total, waiting in zip(self._totals, self._waiting, strict=True):
            total += waiting[row]
            waiting[row] = 0
        self._next += 1

    def totals(self) -> list[Any]:
        """Copies [n, S, A] of the counted bids' counts, sums and, if they are kept, squares."""
        return [total.reshape(self._shape).copy() for total in self._totals]

    def take_delivery_counts(self) -> dict[int, Ints]:
        """By episode, [n, DELIVERY_KINDS]: what became of its bids since the last call."""
        taken, self._delivery_counts = self._delivery_counts, {}
        return taken

    def _delivered(self, episode: int) -> Ints:
        if episode not in self._delivery_counts:
            shape = self._shape[0], len(DELIVERY_KINDS)
            self._delivery_counts[episode] = np.zeros(shape, np.int64)
        return self._delivery_counts[episode]


@compiled
def _row_of(t: int, updates: Ints) -> int:
    """The first update after a round, or else the last. numba's searchsorted would load SciPy."""
    low, high = 0, len(updates) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if updates[middle] <= t else (low, middle)
    return low


@compiled
def _add_totals(
    visits: Ints,
    totals: Floats,
    clipped: int,
    missing_is_zero: bool,
    row: int,
    row_if_missed: int,
    bidder: int,
    counts: Ints,
    sums: Floats,
    squares: Floats | None,
    delivery_counts: Ints,
) -> None:
    on_time = lost = 0
    for s, a in np.ndindex(totals.shape[1:]):
        arrived = int(totals[0, s, a])
        missed = visits[0, s, a] + visits[1, s, a] - arrived
        counts[row, bidder, s, a] += arrived
        counts[row_if_missed, bidder, s, a] += missed * missing_is_zero
        sums[row, bidder, s, a] += totals[1, s, a]
        if squares is not None:
            squares[row, bidder, s, a] += totals[2, s, a]
        on_time, lost = on_time + arrived, lost + missed
    for kind, count in enumerate((on_time, 0, lost, clipped)):
        delivery_counts[bidder, kind] += count


@compiled
def _add(
    start: int,
    pairs: Ints,
    visits: Ints,
    amounts: Floats,
    delay: int,
    delays: Ints,
    episode_end: int,
    max_delay: int,
    last_arrival: int,
    low: float,
    high: float,
    missing_is_zero: bool,
    updates: Ints,
    first_row: int,
    bidder: int,
    counts: Ints,
    sums: Floats,
    squares: Floats | None,
    delivery_counts: Ints,
) -> None:
    """A bid may take up to `max_delay` rounds, and may arrive up to round `last_arrival`."""
    drawn, rounds = len(delays) > 0, len(pairs)
    counts_now, sums_now = counts[first_row, bidder], sums[first_row, bidder]
    for pair in range(len(visits)):
        counts_now[pair] += visits[pair]  # as if all were on time; the others are moved below
    known, kept, counted = np.empty(_CHUNK, np.int64), np.empty(_CHUNK), np.empty(_CHUNK, np.int64)
    cells = np.empty(_CHUNK, np.uint64)  # where each bid goes, in the flattened tables
    rows, bidders, size = counts.shape
    all_counts, all_sums = counts.reshape(-1), sums.reshape(-1)
    met = late = clipped = 0
    first, second = updates[0], updates[1]
    first_cell = (first_row * bidders + bidder) * size
    second_cell = ((first_row + 1) % rows * bidders + bidder) * size
    for at in range(0, rounds, _CHUNK):
        bids, where = amounts[at : at + _CHUNK], pairs[at : at + _CHUNK]
        if not drawn and delay <= max_delay and start + at + len(bids) + delay <= episode_end:
            inside = 0
            for j in range(len(bids)):
                inside += (low <= bids[j]) & (bids[j] <= high)
            if inside == len(bids):  # all on time and as they should be
                for j in range(len(bids)):
                    sums_now[where[j]] += bids[j]
                if squares is not None:
                    squares_now = squares[first_row, bidder]
                    for j in range(len(bids)):
                        squares_now[where[j]] += bids[j] * bids[j]
                met += inside
                continue
        # Which bids arrive is random, so this loop has no branches, and runs on vectors.
        beyond_second = 0
        extra = delays[at : at + _CHUNK] if drawn else np.zeros(len(bids), np.uint32)
        for j in range(len(bids)):
            bid, t = bids[j], start + at + j
            arrival, due = t + delay + extra[j], min(t + max_delay, last_arrival)
            meets = (bid == bid) & (arrival <= due)
            within = bid if bid > low else low
            within = within if within < high else high
            known[j] = arrival if meets else due
            cells[j] = (first_cell if known[j] < first else second_cell) + where[j]
            beyond_second += known[j] >= second
            kept[j] = within if meets else 0.0
            counted[j] = meets | missing_is_zero
            met += meets
            late += meets & (arrival >= episode_end)
            clipped += meets & (within != bid)
        if beyond_second and rows > 2:
            for j in range(len(bids)):
                row = first_row + _row_of(known[j], updates)
                cells[j] = ((row if row < rows else row - rows) * bidders + bidder) * size + where[
                    j
                ]
        for j in range(len(bids)):
            counts_now[where[j]] -= 1
            all_counts[cells[j]] += counted[j]
            all_sums[cells[j]] += kept[j]
        if squares is not None:
            all_squares = squares.reshape(-1)
            for j in range(len(bids)):
                all_squares[cells[j]] += kept[j] * kept[j]
    for kind, count in enumerate((met - late, late, rounds - met, clipped)):
        delivery_counts[bidder, kind] += count
