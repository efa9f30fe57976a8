"""Choose bidders who suit a mechanism, from what it declares."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dynvcg.engine.setup import Setup
from dynvcg.plugins.base import Choice
from dynvcg.study.common.matches import Match, Replicate, switch
from dynvcg.study.common.runner import MatchRunner
from dynvcg.study.common.seats import largest_seats
from dynvcg.study.common.statistics import estimate
from dynvcg.study.compare.periods import split

TRUTHFUL = Choice("truthful")
_GRID = {"levels": 20, "highest": 1.0}  # so that a learner can bid her whole value
SHADES = [TRUTHFUL, *(Choice("shade", {"factor": tenths / 10}) for tenths in range(9, 0, -1))]
SEARCH_REPLICATES = 4
SEARCHED_SEATS = 3


def suited(setup: Setup, can_tell_bid_to_win: bool) -> tuple[list[Choice] | None, str]:
    """A strategy for each seat, or None if `best_shade` must find one; and the reason."""
    promises, seats = setup.promises, len(setup.players)
    if promises.truthful or promises.tends_to_vcg:
        return [TRUTHFUL] * seats, "truthful bidding is promised to be best in the long run"
    if not setup.sealed:  # a learner would get only one trial in each episode
        return None, "a search for the best share of their values chose that"
    honest = [promises.truthful_for_one_unit and len(own) <= 2 for own in setup.sealed.lots.alone]
    if all(honest):
        return [TRUTHFUL] * seats, "truthful bidding is best for a bidder who wants one unit"
    learner = Choice("hedge" if can_tell_bid_to_win else "exp3", _GRID)
    reason = "truthful bidding is not promised to be best"
    if promises.truthful_for_one_unit:
        reason = "truthful bidding is best only for a bidder who wants one unit"
    return [TRUTHFUL if one else learner for one in honest], reason


def best_shade(runner: MatchRunner, replicates: Sequence[Replicate], shades: Sequence[int]) -> int:
    """The first of these strategies that all can play, with no clear gain from the next one.

    The gain is the total of the largest bidders, who each switch alone.
    """
    setup = runner.plan.instances[replicates[0].instance]
    largest = largest_seats(setup, SEARCHED_SEATS)
    for shade, lower in pairwise(shades):
        common, gains = (shade,) * len(setup.players), np.zeros(len(replicates))
        profiles = [common, *(switch(common, seat, lower) for seat in largest)]
        matches = [[Match(*one, profile) for one in replicates] for profile in profiles]
        runner.play((match for row in matches for match in row), "matches of a search")
        before, *after = (split(runner.scores(row))[1] for row in matches)
        for seat, utilities in zip(largest, after, strict=True):
            gains += utilities[:, seat] - before[:, seat]
        if not estimate(gains).low > 0:
            return shade
    return shades[-1]
