"""Where bids wait until they count.

A bid that meets its deadline counts at the first update after it arrives. One that doesn't counts
as 0, or not at all, at the first update after the deadline, when the seller can first know. So
each bid is added, in round order, to the row of the update that will use it.
"""

from typing import NamedTuple

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.market import Auction, Floats, Ints
from dynvcg.protocol.messages import Bids
from dynvcg.roles.calendar import NEVER
from dynvcg.roles.records import FATES

_CHUNK = 1024
_NO_DELAYS = np.zeros(0, np.uint32)


class Frame(NamedTuple):
    """Rounds that the bidders were asked about."""

    episode: int
    start: int
    pairs: Ints
    visits: Ints  # [S·A]: how often each pair is among them
    episode_end: int  # a bid that arrives before this round is on time
    cutoff: int  # the next episode's end: the default deadline


class Mailbox:
    def __init__(self, auction: Auction, deadline: int | None, missing_is_zero: bool) -> None:
        self._range = float(auction.value_range[0]), float(auction.value_range[1])
        self._deadline, self._missing_is_zero = deadline, missing_is_zero
        shape = len(auction.bidders), len(auction.states) * len(auction.actions)
        self.counts, self.sums = np.zeros(shape, np.int64), np.zeros(shape)  # of past updates
        self._fates: dict[int, Ints] = {}
        self._updates = np.zeros(0, np.int64)  # the rounds of those to come, a row each
        self._counts, self._sums = np.zeros((0, *shape), np.int64), np.zeros((0, *shape))

    def expect(self, updates: list[int]) -> None:
        """Make room for further updates."""
        self._updates = np.concatenate([self._updates, np.array(updates, np.int64)])
        if (needed := len(self._updates)) > len(self._sums):
            room = np.zeros((needed, *self.sums.shape))
            self._counts = np.concatenate([self._counts, room.astype(np.int64)])
            self._sums = np.concatenate([self._sums, room])

    def overdue(self, frame: Frame, now: int) -> int:
        """How many of a frame's first rounds have their deadline before `now`."""
        if self._deadline is None:
            return len(frame.pairs) if frame.cutoff <= now else 0
        return min(max(now - self._deadline - frame.start, 0), len(frame.pairs))

    def book(self, bidder: int, frame: Frame, bids: Bids) -> None:
        _book(
            frame.start,
            frame.pairs,
            frame.visits,
            bids.amounts,
            bids.delay,
            _NO_DELAYS if bids.delays is None else np.require(bids.delays, np.uint32),
            frame.episode_end,
            NEVER if self._deadline is None else self._deadline,
            frame.cutoff - 1 if self._deadline is None else NEVER,
            *self._range,
            self._missing_is_zero,
            self._updates,
            bidder,
            self._counts,
            self._sums,
            self.fates(frame.episode),
        )

    def fates(self, episode: int) -> Ints:
        """[n, FATES]: what became of an episode's bids, since `take_fates`."""
        if episode not in self._fates:
            self._fates[episode] = np.zeros((len(self.sums), len(FATES)), np.int64)
        return self._fates[episode]

    def take_fates(self) -> dict[int, Ints]:
        fates, self._fates = self._fates, {}
        return fates

    def close_episode(self) -> None:
        """Count the bids that this update may use."""
        self.counts += self._counts[0]
        self.sums += self._sums[0]
        self._updates, self._counts, self._sums = (
            self._updates[1:],
            self._counts[1:],
            self._sums[1:],
        )


@compiled
def _row_of(t: int, updates: Ints) -> int:
    """The first update after a round, or else the last. numba's searchsorted would load SciPy."""
    low, high = 0, len(updates) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if updates[middle] <= t else (low, middle)
    return low


@compiled
def _book(
    start: int,
    pairs: Ints,
    visits: Ints,
    amounts: Floats,
    delay: int,
    delays: Ints,
    episode_end: int,
    longest: int,
    latest: int,
    low: float,
    high: float,
    missing_is_zero: bool,
    updates: Ints,
    bidder: int,
    counts: Ints,
    sums: Floats,
    fates: Ints,
) -> None:
    drawn, rounds = len(delays) > 0, len(pairs)
    counts_now, sums_now = counts[0, bidder], sums[0, bidder]
    for pair in range(len(visits)):
        counts_now[pair] += visits[pair]  # as if all were on time; the others are moved below
    known, kept, counted = np.empty(_CHUNK, np.int64), np.empty(_CHUNK), np.empty(_CHUNK, np.int64)
    met = late = clipped = 0
    first, second = updates[0], updates[1]
    for at in range(0, rounds, _CHUNK):
        bids, where = amounts[at : at + _CHUNK], pairs[at : at + _CHUNK]
        if not drawn and delay <= longest and start + at + len(bids) + delay <= episode_end:
            inside = 0
            for j in range(len(bids)):
                inside += (low <= bids[j]) & (bids[j] <= high)
            if inside == len(bids):  # all on time and as they should be
                for j in range(len(bids)):
                    sums_now[where[j]] += bids[j]
                met += inside
                continue
        # Fates are a matter of chance, so they are computed without branches, a vector at a time.
        extra = delays[at : at + _CHUNK] if drawn else np.zeros(len(bids), np.uint32)
        for j in range(len(bids)):
            bid, t = bids[j], start + at + j
            arrival, due = t + delay + extra[j], min(t + longest, latest)
            meets = (bid == bid) & (arrival <= due)
            within = bid if bid > low else low
            within = within if within < high else high
            known[j] = arrival if meets else due
            kept[j] = within if meets else 0.0
            counted[j] = meets | missing_is_zero
            met += meets
            late += meets & (arrival >= episode_end)
            clipped += meets & (within != bid)
        for j in range(len(bids)):
            row = np.uint64(known[j] >= first)
            if known[j] >= second:
                row = np.uint64(_row_of(known[j], updates))
            counts_now[where[j]] -= 1
            counts[row, bidder, where[j]] += counted[j]
            sums[row, bidder, where[j]] += kept[j]
    for fate, count in enumerate((met - late, late, rounds - met, clipped)):
        fates[bidder, fate] += count
