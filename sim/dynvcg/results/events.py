"""A run's events and budgets, for its summary. A run without them has none of these keys."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from dynvcg.mechanisms.calendar import NEVER
from dynvcg.model.market import Floats, Limits
from dynvcg.results.scorecard import Scorecard


def events_summary(
    card: Scorecard, limits: Sequence[Limits], memory: float | None
) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    if events := sorted(_events(card), key=lambda event: event["round"]):
        summary["events"] = events
    if len(card.stretches) > 1:
        summary["stretches"] = [
            {"start": one.start, "stop": one.stop, "offline_welfare": one.benchmark.welfare}
            for one in card.stretches
        ]
        if memory is not None:
            summary["memory"] = memory if memory < np.inf else None
    budgets = np.array([own.budget for own in limits])
    if limited := np.flatnonzero(np.isfinite(budgets)).tolist():
        values, spent, names = card.values.sum(axis=0), card.learned.spent, card.auction.bidders
        liquid = values[0] + np.minimum(values[1:], budgets).sum()
        summary["liquid_welfare"] = float(liquid / sum(card.lengths))
        summary["payments"] = dict(zip(names, _payments(card, budgets).tolist(), strict=True))
        summary["budgets"] = {
            names[seat]: {"budget": float(budgets[seat]), "spent": float(spent[seat])}
            for seat in limited
        }
    return summary


def _payments(card: Scorecard, budgets: Floats) -> Floats:
    """Per round. They are rounded so that, times the rounds, they are within the budgets too."""
    rounds = sum(card.lengths)
    most = budgets / rounds
    most = np.where(most * rounds > budgets, np.nextafter(most, 0), most)
    return np.asarray(np.minimum(card.running()["payments"][-1], most))


def _events(card: Scorecard) -> Iterator[dict[str, Any]]:
    def event(round: int, kind: str, who: Any = ()) -> dict[str, Any]:
        bidders = [card.auction.bidders[seat] for seat in np.flatnonzero(who)]
        return {"round": round, "kind": kind, "bidders": bidders}

    for before, after in pairwise(card.stretches):
        old, new = before.model, after.model
        for kind, who in (
            ("joins", after.present & ~before.present),
            ("leaves", before.present & ~after.present),
            ("values", old is not new and (old.rewards != new.rewards).any(axis=(1, 2))),
        ):
            if np.any(who):
                yield event(after.start, kind, who)
        for kind, table in (("transitions", "kernel"), ("reserve", "seller_rewards")):
            if old is not new and (getattr(old, table) != getattr(new, table)).any():
                yield event(after.start, kind)
    out_from = card.learned.out_from
    for round in np.unique(out_from[out_from < NEVER]).tolist():
        yield event(round, "out of budget", out_from == round)
