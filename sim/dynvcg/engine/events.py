"""Cut a run into stretches, wherever a bidder joins or leaves, or the market changes."""

import logging
from bisect import bisect_right
from itertools import pairwise

import numpy as np

from dynvcg.errors import InputError
from dynvcg.limits import MAX_EVENTS
from dynvcg.mechanisms.offline import solve
from dynvcg.mechanisms.stretches import Stretch, Stretches
from dynvcg.model.items import ItemModel
from dynvcg.model.market import Bools, Model
from dynvcg.model.presence import among, model_among
from dynvcg.plugins.plugin import blame
from dynvcg.scenario.scenario import Scenario


def stretches_of(scenario: Scenario) -> Stretches:
    """With offline VCG solved on each. Events after the last round don't happen."""
    joins, leaves, budgets = np.array([seat.limits for seat in scenario.seats], object).T
    changes = [0, *(at for at, _ in scenario.changes)]
    models = [scenario.model, *(model for _, model in scenario.changes)]
    starts = sorted(at for at in {*changes, *joins, *leaves} if at < scenario.rounds)
    if len(starts) > MAX_EVENTS + 1:
        raise InputError(
            f"bidders join or leave, or the market changes, at {len(starts) - 1:,} different "
            f"rounds, and the limit is {MAX_EVENTS:,}"
        )
    _require_receives(scenario)
    stretches = []
    for start, stop in pairwise([*starts, scenario.rounds]):
        model = models[bisect_right(changes, start) - 1]
        present = (joins <= start) & (start < leaves)
        try:
            _require_an_allocation(model, present & (budgets == np.inf))
            benchmark = solve(model_among(model, present))
        except InputError:
            if len(starts) == 1:
                raise
            with blame(f"from round {start:,}"):
                raise
        stretches.append(Stretch(start, stop, model, present, benchmark))
    return Stretches(stretches)


def warn_of_late_events(scenario: Scenario) -> None:
    rounds = [at for at, _ in scenario.changes] + [seat.limits.joins for seat in scenario.seats]
    if late := [at for at in rounds if at >= scenario.rounds]:
        logging.getLogger("dynvcg").warning(
            "The run ends after %s rounds, so what is set for round %s or later doesn't happen.",
            f"{scenario.rounds:,}",
            f"{min(late):,}",
        )


def _require_receives(scenario: Scenario) -> None:
    model = scenario.model
    if isinstance(model, ItemModel) or model.auction.receives is not None:
        return
    for name, seat in zip(model.auction.bidders, scenario.seats, strict=True):
        for key in seat.limits.given():
            raise InputError(
                f"bidders.{name}.{key}: the seller must know which allocations give her nothing, "
                "so this needs a public `market.receives`, or `market.items` without "
                "`externalities`"
            )


def _require_an_allocation(model: Model, certain: Bools) -> None:
    """`certain` marks the bidders who are present, and can't run out of budget."""
    possible = (among(model.auction, model.seller_rewards, certain)[1] > -np.inf).any(axis=1)
    if not possible.all():
        names = [model.auction.bidders[seat] for seat in np.flatnonzero(~certain)]
        raise InputError(
            f"in the state {model.auction.states[possible.argmin()]!r}, every possible allocation "
            f"gives something to a bidder who may be absent ({', '.join(names[:5])}). "
            "Add an action that sells nothing"
        )
