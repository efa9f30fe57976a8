"""Score a match period by period, so that the time spent learning can be left out."""

import numpy as np

from dynvcg.model.market import Floats
from dynvcg.results.scorecard import Scorecard

ENDS = 0.5 ** np.arange(6, -1, -1)  # of the periods, as shares of the run; the last is half of it
SHARES = np.diff(ENDS, prepend=0)
MEASURES = ("welfare", "revenue")
TOTALS = len(MEASURES) * len(ENDS)


def score_by_period(card: Scorecard, whole_run: bool) -> Floats:
    """Each measure in each period, and then each bidder's `measured` utility and payment.

    An episode that lies in two periods is divided between them by its rounds.
    """
    values, paid, ends = card.values, card.payments, np.cumsum([0, *card.lengths])

    def by_period(by_episode: Floats) -> Floats:
        totals = np.interp(ENDS * ends[-1], ends, np.cumsum([0, *by_episode]))
        averages: Floats = np.diff(totals, prepend=0) / (SHARES * ends[-1])
        return averages

    seats = np.hstack([values[:, 1:] - paid, paid]).T
    last = [measured(by_period(own), whole_run) for own in seats]
    return np.concatenate([by_period(values.sum(axis=1)), by_period(paid.sum(axis=1)), last])


def measured(by_period: Floats, whole_run: bool) -> Floats:
    """The figure that is compared: that of the last half, or else of the whole run."""
    return by_period @ SHARES if whole_run else by_period[..., -1]


def split(scores: Floats) -> tuple[Floats, Floats]:
    """From a row for each match: [matches, measures, periods], and the utilities."""
    totals, seats = np.split(scores, [TOTALS], axis=1)
    return totals.reshape(len(scores), len(MEASURES), len(ENDS)), np.split(seats, 2, axis=1)[0]
