"""Refuse a run whose episodes would not fit in memory."""

import numpy as np

from dynvcg.engine.setup import Setup
from dynvcg.errors import InputError
from dynvcg.mechanisms.base import Mechanism
from dynvcg.roles.calendar import span_after

MAX_EPISODES = 10**6
MAX_ROWS = 2 * 10**7  # episodes × bidders
MAX_WAITING = 10**8  # sums of bids that wait for later updates


def check_episodes(mechanism: Mechanism, setup: Setup) -> None:
    most = min(MAX_EPISODES, MAX_ROWS // len(setup.players))
    span = span_after(mechanism, None)
    ends = [span.stop]
    while span.stop < setup.rounds:
        if span.number == most:
            raise InputError(
                f"the run would have over {most:,} episodes, the limit with this many bidders. "
                f"Lower `rounds` to {span.stop:,}, or raise `episode_scale`"
            )
        span = span_after(mechanism, span)
        ends.append(span.stop)
    if setup.deadline:
        reached = np.searchsorted(ends, np.add(ends, setup.deadline)) - np.arange(len(ends))
        if (updates := int(reached.max())) * setup.model.rewards.size > MAX_WAITING:
            raise InputError(
                f"`seller.deadline` spans {updates:,} episodes, and in a market this large the "
                f"seller can keep bids for {MAX_WAITING // setup.model.rewards.size:,}. "
                "Shorten it, or raise `episode_scale`"
            )
