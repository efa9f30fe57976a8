"""The timing model, against the manual's rules applied to one bid at a time."""

from bisect import bisect_right

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dynvcg.mechanisms.calendar import PlannedEpisode
from dynvcg.model.market import Auction
from dynvcg.protocol.messages import Bids
from dynvcg.roles.inbox import Inbox
from dynvcg.roles.records import Frame


def by_the_rules(ends, pairs, bids, delays, deadline, zero):
    """Counts and sums at each update, and the delivery counts."""
    (counts, sums, squares), delivered = np.zeros((3, len(ends) + 1, 3)), [0] * 4
    for t, (pair, bid, delay) in enumerate(zip(pairs, bids, delays, strict=True)):
        episode = bisect_right(ends, t)
        due = ends[episode + 1] - 1 if deadline is None else t + deadline
        if np.isnan(bid) or t + delay > due:
            delivered[2] += 1
            counts[bisect_right(ends, due) :, pair] += zero
        else:
            update = bisect_right(ends, t + delay)
            delivered[update > episode] += 1
            delivered[3] += not 0 <= bid <= 1
            counts[update:, pair] += 1
            sums[update:, pair] += min(max(bid, 0), 1)
            squares[update:, pair] += min(max(bid, 0), 1) ** 2
    return (counts, sums, squares), delivered


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    deadline=st.none() | st.integers(0, 80),
    zero=st.booleans(),
    delay=st.sampled_from([0, 1, 9, 40]),
    jitter=st.sampled_from([0, 5, 90]),
    window=st.sampled_from([1, 7, 100]),
)
def test_each_bid_counts_when_the_rules_say(seed, deadline, zero, delay, jitter, window):
    rng = np.random.default_rng(seed)
    ends = [*np.cumsum(rng.integers(1, 30, 9)).tolist(), 10**6]
    rounds = ends[7]
    pairs = rng.integers(3, size=rounds).astype(np.uint8)
    bids = rng.choice([np.nan, -np.inf, 0, 0.25, 0.5, 1, 1.5], rounds)
    drawn = rng.integers(jitter + 1, size=rounds).astype(np.uint32)
    totals, delivered = by_the_rules(ends, pairs, bids, (delay + drawn).tolist(), deadline, zero)

    inbox = Inbox(Auction(("s",), ("a", "b", "c"), ("x",)), np.array(ends), deadline, zero, True)
    for k, (begin, end) in enumerate(zip([0, *ends], ends[:8], strict=False)):
        episode = PlannedEpisode(k + 1, begin, begin, end, ends[k + 1])
        for start in range(begin, end, window):
            part = slice(start, min(start + window, end))
            frame = Frame(episode, start, pairs[part], np.bincount(pairs[part], minlength=3))
            inbox.add([(0, frame, Bids(bids[part], delay, drawn[part] if jitter else None))])
        inbox.end_episode()
        assert [t.ravel().tolist() for t in inbox.totals()] == [t[k].tolist() for t in totals]
    assert sum(inbox.take_delivery_counts().values())[0].tolist() == delivered
