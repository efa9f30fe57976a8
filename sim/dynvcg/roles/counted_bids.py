"""A stationary bidder's bids for a frame of counts.

Her strategy is asked about a few *sample rounds*. Each is repeated a random number of times, and
the bids are totalled with those repeats. docs/reference/counts.md states the errors.

- A value that has one or two outcomes gives a sample round for each, with binomial repeats.
- A uniform value gives a grid of rounds, with multinomial repeats by Simpson's weights. If her bid
  is a straight line in the value, its mean and variance are then exact.
- Any other rule, such as a random one, gives many rounds, drawn anew for each frame.
"""

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.binomials import binomial
from dynvcg.model.draws import Values, subkey
from dynvcg.model.market import Bools, Floats, Ints
from dynvcg.model.sample_rounds import Sample, grid, stratified
from dynvcg.protocol.messages import BLOCK, BidTotals, RoundCounts
from dynvcg.protocol.network import Network
from dynvcg.strategies.base import SampleOutcomes, can_report
from dynvcg.strategies.harness import Harness

_SAMPLE = 1 << 20  # rounds in all, times the frame's share of the run so far


class CountedBids:
    def __init__(
        self,
        harness: Harness,
        values: Values,
        rewards: Floats,
        value_range: tuple[float, float],
        network: Network,
        key: int,
    ) -> None:
        self._harness, self._values, self._network, self._key = harness, values, network, key
        self._rewards, self._shape = rewards, (len(rewards), len(rewards[0]))
        self._range = float(value_range[0]), float(value_range[1])
        self._straight = True  # whether her rule has been a straight line so far
        self._surplus = np.zeros((2, self._rewards.size))  # see `_centre`

    def __call__(self, frame: RoundCounts) -> BidTotals:
        key, visits = subkey(self._key, frame.start), frame.visits.ravel()
        sample, bids, clipped = self._on_grid(key, frame, visits) or self._at_random(
            subkey(key, 1), frame, visits
        )
        totals = np.zeros((3, self._rewards.size))
        loss = self._network.loss_at(frame.start)
        outside = _total(subkey(key, 2), sample.pairs, sample.repeats, bids, clipped, loss, totals)
        return BidTotals(totals.reshape(3, *self._shape), outside)

    def _on_grid(
        self, key: int, frame: RoundCounts, visits: Ints
    ) -> tuple[Sample, Floats, Bools] | None:
        """None if the grid can't stand for her rule."""
        if self._straight:
            sample = Sample(*grid(subkey(key, 0), visits, *self._values.tables))
            before = self._harness.rng_position()
            bids, clipped = self._ask(frame, sample)
            tolerance = 1e-9 * (self._range[1] - self._range[0])
            is_fixed = self._harness.rng_position() == before
            self._straight = is_fixed and _is_straight(bids, clipped, sample.marked, tolerance)
            if self._straight:
                return sample, bids, clipped
        return None

    def _at_random(
        self, key: int, frame: RoundCounts, visits: Ints
    ) -> tuple[Sample, Floats, Bools]:
        share = _SAMPLE / (frame.start + int(visits.sum()))
        sample = Sample(*stratified(key, visits, share))
        bids, clipped = self._ask(frame, sample)
        if can_report(self._harness.strategy):
            means = self._harness.report(self._rewards).ravel()
            span = self._range[1] - self._range[0]
            _centre(sample.pairs, sample.marked, bids, clipped, means, span, self._surplus)
        return sample, bids, clipped

    def _ask(self, frame: RoundCounts, sample: Sample) -> tuple[Floats, Bools]:
        """Her bids within the range, with NaN where withheld, and whether each was outside it."""
        values, bids = self._values.at(sample.pairs, sample.quantiles), np.empty(len(sample.pairs))
        for at in range(0, len(bids), BLOCK):
            block, free = slice(at, at + BLOCK), max(sample.mixing - at, 0)
            columns = sample.pairs[block], values[block]
            outcomes = SampleOutcomes(frame.start, *columns, self._shape, frame.price, free)
            self._harness.prompt_bids(outcomes, bids[block])
        return bids, _clip(bids, *self._range)


@compiled
def _clip(bids: Floats, low: float, high: float) -> Bools:
    clipped = np.zeros(len(bids), np.bool_)
    for j, bid in enumerate(bids):
        if bid < low or bid > high:
            bids[j], clipped[j] = min(max(bid, low), high), True
    return clipped


@compiled
def _is_straight(bids: Floats, clipped: Bools, between: Bools, tolerance: float) -> bool:
    for j in range(len(bids)):
        if between[j]:
            withheld = np.isnan(bids[j - 1]) and np.isnan(bids[j]) and np.isnan(bids[j + 1])
            bend = abs(bids[j - 1] - 2 * bids[j] + bids[j + 1])
            if not ((withheld or bend <= tolerance) and clipped[j - 1] == clipped[j + 1]):
                return False
    return True


@compiled
def _centre(
    pairs: Ints,
    repeated: Bools,
    bids: Floats,
    clipped: Bools,
    means: Floats,
    span: float,
    surplus: Floats,
) -> None:
    """Shift each pair's repeated bids so that their mean is her report, where that can be right.

    `surplus` holds, by pair, the number of all her sample bids and their total excess over her
    report. A pair is not shifted if that excess is too large for chance (Hoeffding's bound), or if
    one of its bids was ever withheld or outside the range.
    """
    first = 0
    for stop in range(1, len(bids) + 1):
        pair = pairs[first]
        if stop < len(bids) and pairs[stop] == pair and repeated[stop] == repeated[first]:
            continue
        excess = 0.0
        for j in range(first, stop):
            excess += np.nan if clipped[j] else bids[j] - means[pair]
        surplus[0, pair] += stop - first
        surplus[1, pair] += excess
        if repeated[first] and abs(surplus[1, pair]) <= 3 * span * np.sqrt(surplus[0, pair]):
            for j in range(first, stop):
                bids[j] -= excess / (stop - first)
        first = stop


@compiled
def _total(
    key: int, pairs: Ints, repeats: Ints, bids: Floats, clipped: Bools, loss: float, out: Floats
) -> int:
    """Add the bids that arrive to `out`, as in `BidTotals`. Returns how many were clipped."""
    outside = 0
    for j, bid in enumerate(bids):
        if not np.isnan(bid):
            arrived = binomial(subkey(key, j), repeats[j], 1 - loss, loss)
            out[0, pairs[j]] += arrived
            out[1, pairs[j]] += arrived * bid
            out[2, pairs[j]] += arrived * bid * bid
            outside += arrived * clipped[j]
    return outside
