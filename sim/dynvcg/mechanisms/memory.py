"""Let a seller forget: her evidence fades by 1/e over `memory` rounds."""

import math
from dataclasses import replace
from typing import Any

from dynvcg.mechanisms.base import Evidence, Phases, UnlistedCounts

EPISODE_SHARE = 1 / 8  # of the memory: no phase of an episode is longer


def within_memory(phases: Phases, memory: float | None) -> Phases:
    if memory is None:
        return phases
    return Phases(*(min(rounds, math.ceil(EPISODE_SHARE * memory)) for rounds in phases))


class Fading:
    """Turns totals since the first round into faded ones. Counts then are not whole numbers."""

    def __init__(self, memory: float | None) -> None:
        self._memory, self._round = memory, 0
        self._totals: dict[str, Any] = {}  # as they were last given
        self._faded: dict[str, Any] = {}
        self.kept = 1.0  # the share of the earlier evidence that the last call kept

    def __call__(self, evidence: Evidence) -> Evidence:
        if self._memory is None:
            return evidence
        self.kept = math.exp((self._round - evidence.rounds) / self._memory)
        self._round, unlisted = evidence.rounds, evidence.unlisted
        names = "transitions", "bid_counts", "bid_sums", "bid_squares", "paid"
        faded = {name: self._fade(name, getattr(evidence, name)) for name in names}
        if unlisted:
            unlisted = UnlistedCounts(*map(self._fade, unlisted._fields, unlisted))
        return replace(evidence, **faded, unlisted=unlisted)

    def _fade(self, name: str, total: Any) -> Any:
        if total is None:
            return None
        new = total - self._totals.get(name, 0)
        self._totals[name], self._faded[name] = total, self.kept * self._faded.get(name, 0) + new
        return self._faded[name]
