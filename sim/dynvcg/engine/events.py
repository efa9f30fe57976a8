"""Cut a run into stretches, wherever a bidder joins or leaves, or the market changes."""

from bisect import bisect_right
from itertools import pairwise

import numpy as np

from dynvcg.engine.refusals import check_absences
from dynvcg.errors import InputError
from dynvcg.limits import MAX_EVENTS
from dynvcg.mechanisms.offline import solve
from dynvcg.mechanisms.stretches import Stretch, Stretches
from dynvcg.model.presence import model_among
from dynvcg.plugins.plugin import blame
from dynvcg.scenario.scenario import Scenario


def stretches_of(scenario: Scenario) -> Stretches:
    """The stretches, with offline VCG solved on each. Events after the last round are ignored."""
    joins, leaves, budgets = np.array([seat.limits for seat in scenario.seats], object).T
    changes = [0, *(at for at, _ in scenario.changes)]
    models = [scenario.model, *(model for _, model in scenario.changes)]
    starts = sorted(at for at in {*changes, *joins, *leaves} if at < scenario.rounds)
    if len(starts) > MAX_EVENTS + 1:
        raise InputError(
            f"bidders join or leave, or the market changes, at {len(starts) - 1:,} different "
            f"rounds, and the limit is {MAX_EVENTS:,}"
        )
    stretches = []
    for start, stop in pairwise([*starts, scenario.rounds]):
        model = models[bisect_right(changes, start) - 1]
        present = (joins <= start) & (start < leaves)
        try:
            check_absences(model, present & (budgets == np.inf))
            benchmark = solve(model_among(model, present))
        except InputError:
            if len(starts) == 1:
                raise
            with blame(f"from round {start:,}"):
                raise
        stretches.append(Stretch(start, stop, model, present, benchmark))
    return Stretches(stretches)
