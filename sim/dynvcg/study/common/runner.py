"""Hand matches to a pool, and keep their results.

A match is played once, however often it is asked for. So a study that is begun again with the
scores in its journal takes the same steps, and plays only what is left.
"""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dynvcg.engine.progress import progress_bar
from dynvcg.errors import DynvcgError
from dynvcg.model.market import Floats
from dynvcg.study.common import journal
from dynvcg.study.common.matches import Failure, Match, Plan, Played
from dynvcg.study.common.pools import Pool

log = logging.getLogger("dynvcg")
ATTEMPTS = 3  # at a match whose worker dies
MAX_COSTLY_FAILURES = 3  # time-outs or dead workers, after which an entrant is withdrawn
MAX_UNEXPLAINED_FAILURES = 10  # the same with no entrant to blame, after which the study stops
_MAX_BATCH = 128


class _Forecast:
    """Says once how long the matches will take, if that is long."""

    MEASURED = 15.0  # seconds of play, in which the cost of starting fades
    LONG = 120.0  # seconds

    def __init__(self, total: int, unit: str) -> None:
        self._total, self._unit = total, unit
        self._said = False
        self._first: tuple[float, int] | None = None  # the first match may have had to compile code

    def update(self, played: int) -> None:
        if self._said or not played:
            return
        self._first = began, before = self._first or (time.monotonic(), played)
        seconds, left = time.monotonic() - began, self._total - played
        if seconds < self.MEASURED or played == before:
            return
        if (needed := seconds * left / (played - before)) >= self.LONG:
            self._said = True
            log.warning(
                "At this speed, the remaining %s %s take about %s minutes. "
                "Fewer --rounds or --replicates shorten a study.",
                f"{left:,}",
                self._unit,
                f"{needed / 60:,.0f}",
            )


class MatchRunner:
    def __init__(self, plan: Plan, pool: Pool, path: Path | None, progress: bool | None) -> None:
        self.plan, self._pool, self._journal, self._progress = plan, pool, path, progress
        self._scores = journal.read(path) if path else {}
        self.resumed = len(self._scores)
        self.forecasts = True  # whether it says how long slow matches will take
        self.asked: dict[Match, None] = {}  # in order
        self._failures: dict[Match, Failure] = {}
        self._withdrawn: dict[int, Failure] = {}
        self._costly_failures: Counter[int | None] = Counter()
        self._deaths: dict[Match, int] = {}  # each of these is sent alone, to find the cause
        self._advance: Callable[[int], None] | None = None  # of the open progress bar
        self._reported: set[str] = set()

    def result(self, match: Match) -> Played:
        """All matches of a withdrawn entrant fail, so that results don't depend on their order."""
        if out := self._withdrawn.keys() & match.entrants:
            return self._withdrawn[min(out)]
        return self._failures.get(match) or self._scores[match]

    def scores(self, matches: Iterable[Match]) -> Floats:
        """A row for each match, of NaN if it failed. All must have the same number of seats."""
        rows = []
        for match in matches:
            result, width = self.result(match), self.plan.totals + 2 * len(match.entrants)
            rows.append(np.full(width, np.nan) if isinstance(result, Failure) else result)
        return np.array(rows)

    def failures(self) -> dict[Match, Failure]:
        results = ((match, self.result(match)) for match in self.asked)
        return {match: result for match, result in results if isinstance(result, Failure)}

    @contextmanager
    def stage(self, total: int, unit: str) -> Iterator[Callable[[int], None]]:
        """One progress bar for about this many matches, however many calls of `play` they take."""
        if self._advance:
            yield self._advance
            return
        forecast, played = _Forecast(total, unit), 0
        with progress_bar(total, unit, self._progress) as show:

            def advance(matches: int) -> None:
                nonlocal played
                played = min(played + matches, total)
                show(played)
                if self.forecasts:
                    forecast.update(played)

            self._advance = advance
            try:
                yield advance
            finally:
                self._advance = None

    def play(self, matches: Iterable[Match], unit: str = "matches") -> None:
        """Play those that have no result yet. `unit` names them in the progress bar."""
        wanted = dict.fromkeys(matches)
        self.asked |= wanted
        queue = deque(m for m in wanted if m not in self._scores and m not in self._failures)
        if not queue:
            return
        pool, batches = self._pool, 0
        with self.stage(len(queue), unit) as advance:
            while queue or batches:
                while batches < pool.size and (batch := self._next_batch(queue)):
                    pool.submit(self.plan.batch(batch))
                    batches += 1
                if batches:
                    (done, _), results = pool.collect()
                    batches, again = batches - 1, self._record(done, results)
                    queue.extendleft(reversed(again))
                    advance(len(done) - len(again))

    def _next_batch(self, queue: deque[Match]) -> list[Match]:
        """Batches shrink towards the end, so that all workers stop together."""
        size = min(len(queue) // (2 * self._pool.size) + 1, _MAX_BATCH)
        batch: list[Match] = []
        while queue and len(batch) < size:
            if batch and (queue[0] in self._deaths or batch[0] in self._deaths):
                break
            if self._withdrawn.keys().isdisjoint((match := queue.popleft()).entrants):
                batch.append(match)
        return batch

    def _record(self, batch: Sequence[Match], results: list[Played | None] | None) -> list[Match]:
        """Store a batch's results. Returns its matches that are still to be played."""
        if results is None and len(batch) > 1:
            self._deaths |= dict.fromkeys(batch, 0)
            return list(batch)
        results = results or [None]
        again, scores = [], {}
        for match, result in zip(batch, results, strict=False):
            result = self._count_death(match) if result is None else result
            if result is None:
                again.append(match)
            elif isinstance(result, Failure):
                self._fail(match, result)
            else:
                scores[match] = result
        self._scores |= scores
        if self._journal:
            journal.append(self._journal, scores)
        return [*again, *batch[len(results) :]]

    def _count_death(self, match: Match) -> Failure | None:
        """The failure of a match whose worker died, or None if it gets another attempt."""
        self._deaths[match] = self._deaths.get(match, 0) + 1
        if self._deaths[match] < ATTEMPTS:
            return None
        suspects = {e for e in match.entrants if not self.plan.entrant(e).built_in}
        culprit = suspects.pop() if len(suspects) == 1 else None
        cause = f"the process died {ATTEMPTS} times: a crash, too little memory or a hang"
        return Failure(cause, culprit, costly=True)

    def _fail(self, match: Match, failure: Failure) -> None:
        self._failures[match] = failure
        culprit = failure.culprit
        who = "A match" if culprit is None else self.plan.entrant(culprit).label
        if who not in self._reported:
            self._reported.add(who)
            log.warning("%s failed; the others go on. %s", who, failure.details or failure.cause)
        self._costly_failures[culprit] += failure.costly
        if culprit is None and self._costly_failures[None] == MAX_UNEXPLAINED_FAILURES:
            raise DynvcgError(
                f"Workers keep dying or hanging, in {MAX_UNEXPLAINED_FAILURES} matches now. "
                f"The last: {failure.cause}."
            )
        if (
            culprit is not None
            and failure.costly
            and self._costly_failures[culprit] == MAX_COSTLY_FAILURES
        ):
            cause = f"withdrawn after {MAX_COSTLY_FAILURES} matches like this: {failure.cause}"
            self._withdrawn[culprit] = Failure(cause, culprit)
