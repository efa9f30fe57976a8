"""An audit's verdicts, a sentence for each promise, with the case that decides it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import pandas as pd

from dynvcg.engine.setup import Setup
from dynvcg.study.audit.choosing import HARMFUL
from dynvcg.study.audit.verdicts import LEAST, LEAST_IF_ZERO, Measured
from dynvcg.study.common.reporting import interval
from dynvcg.wording import counted, listed, number


@dataclass(frozen=True)
class Gaps:
    """What keeps a promise from holding, although no deviation was seen to break it."""

    failed: int = 0  # matches
    doubtful: int = 0  # lies that the search could not rule out


@dataclass(frozen=True)
class Promise:
    name: str
    verdict: str
    limit: float
    figures: tuple[float, ...]  # the deciding case's mean and interval
    replicates: int  # of the deciding case
    bound: float  # the worst figure that any case's interval allows
    fact: str  # the deciding case in words, which end with its figure
    story: str  # what the liars do in that case, if any lie
    doubt: str  # why the verdict is unclear, if it is
    scope: str  # what a verdict of "holds" covers

    def summary(self) -> dict[str, Any]:
        value, *ci = self.figures
        found = {"verdict": self.verdict, "value": value, "ci": ci, "limit": self.limit}
        return found | {"replicates": self.replicates, "bound": self.bound}

    def sentence(self, rounds: int) -> str:
        is_it = "holds" if self.verdict == "holds" else f"is {self.verdict}"
        return (
            f"{self.name} {is_it} at {rounds:,} rounds: {self.fact} "
            f"({interval(*self.figures[1:])}; {counted(self.replicates, 'replicate')}; "
            f"limit {number(self.limit)}){self.doubt}.{self.story}"
            + self.scope.replace("{bound}", number(self.bound), 1)
            * (self.verdict != "broken")
        )


def findings(
    promises: Mapping[str, Promise], rounds: int, audited: list[str], bidders: int, negative: bool
) -> Iterator[str]:
    """A sentence for each promise, then caveats. `negative` is whether any value is below 0."""
    yield from (promise.sentence(rounds) for promise in promises.values())
    if negative and promises["rationality"].verdict != "holds":
        yield "VCG promises individual rationality only where no value is negative."
    if len(audited) < bidders:
        yield f"Of {bidders:,} bidders, this audit covers {listed(audited, 6)}."


def budgets(setup: Setup) -> Iterator[str]:
    players = zip(setup.model.auction.bidders, setup.players, strict=True)
    if names := [name for name, player in players if player.limits.budget < inf]:
        yield (
            f"VCG's promises don't cover budgets, which limit {listed(names)} here. A bidder who "
            "would run out can gain by bidding less, and efficiency is measured without budgets."
        )


def efficiency(table: pd.DataFrame, regrets: Measured, gaps: Gaps) -> Promise:
    lost, optimum = table["regret"].mean(), table["offline_welfare"].mean()
    share = f" That is {lost / optimum:z.1%} of offline VCG's welfare." if optimum > 0 else ""
    fact = f"with all bidders truthful, welfare regret is {number(lost)} per round"
    return _promise("Efficiency", regrets, [(fact, share)], gaps)


def rationality(table: pd.DataFrame, losses: Measured, gaps: Gaps) -> Promise:
    """The verdict on individual rationality. The table has a row for each of `losses`."""
    facts = [
        (
            f"{'the worst-off' if row['utility'] == table['utility'].min() else 'one'} truthful "
            f"bidder, {row['bidder']}, earns {number(row['utility'])} per round",
            f" In that case, {row['sentence'] or _rivals(row['rivals'])}.",
        )
        for _, row in table.iterrows()
    ]
    scope = (
        " The data allow no utility below {bound}. This covers "
        f"{listed(table['bidder'].unique().tolist(), 6)}, against these rivals: "
        f"{listed(table['rivals'].unique().tolist(), 6)}."
    )
    return _promise("Individual rationality", losses, facts, gaps, scope, sign=-1)


def truthfulness(table: pd.DataFrame, gains: Measured, gaps: Gaps, searched: str) -> Promise:
    """The verdict on truthfulness, from a row for each of `gains`. `searched` is its scope."""
    facts = [
        (
            f"on fresh seeds, {'the best' if row['gain'] == table['gain'].max() else 'one'} "
            f"deviation found gains {number(row['gain'])} per round",
            f" In it, {row['bidder']} {row['sentence'] or 'bids her value'}, while "
            f"{_rivals(row['rivals'])}.",
        )
        for _, row in table.iterrows()
    ]
    scope = " The data allow a gain of at most {bound} for the best deviations found. " + searched
    return _promise("Truthfulness", gains, facts, gaps, scope)


def searched(count: int, families: Sequence[str], ways: Sequence[str], notes: Sequence[str]) -> str:
    """What the audit tried: the `ways` in which lies varied, and `notes` on what it left out."""
    text = f"The audit tried {counted(count, 'deviation')}: {listed(families, 8)}"
    if not ways:
        return f"{text}. It did not search for other lies; --effort 1 does."
    text += f", and lies by {listed(ways, 8)}."
    return f"{text} To keep the search small, it took {listed(notes)}." if notes else text


def coalition_findings(table: pd.DataFrame, tolerance: float) -> Iterator[str]:
    for members, rows in table.groupby("members", sort=False):
        best = rows.iloc[0]
        figures = f"{number(best['gain'])} per round ({interval(best['low'], best['high'])})"
        if best["low"] > tolerance:
            yield (
                f"The coalition of {members!s} gains {figures} by a joint lie: {best['sentence']}. "
                "VCG does not promise to prevent that."
            )
        else:
            yield f"No joint lie of {members!s} was shown to gain. The best found gains {figures}."


def _rivals(name: str) -> str:
    return "her rivals are truthful" if name in ("truthful", HARMFUL) else f"her rivals play {name}"


def _promise(
    name: str,
    found: Measured,
    facts: list[tuple[str, str]],
    gaps: Gaps,
    scope: str = "",
    sign: int = 1,
) -> Promise:
    """A verdict, from each row's fact and story. A `sign` of -1 shows the figures negated."""
    verdict, row, intervals = found.verdict(), found.deciding(), found.intervals()
    mean, low, high = (float(column[row]) for column in intervals)
    if verdict == "broken":
        doubt = ""
    elif gaps.failed:
        doubt = f"; {gaps.failed:,} of the matches that test it failed, and one might break it"
    elif verdict == "unclear" and high <= found.limit:
        doubt = f"; that needs {LEAST} replicates, or {LEAST_IF_ZERO} if most give exactly 0"
    elif verdict == "unclear":
        chance = f"among {len(facts):,} cases that may be chance, so " * (low > found.limit)
        doubt = f"; {chance}more replicates are needed to decide (raise --effort or --replicates)"
    elif gaps.doubtful:
        doubt = (
            f"; but runs vary so much that the search could not rule out "
            f"{counted(gaps.doubtful, 'other lie')} (raise --effort or --rounds)"
        )
    else:
        doubt = ""
    figures = (sign * mean, *(sign * end for end in (low, high)[::sign]))
    return Promise(
        name=name,
        verdict="unclear" if doubt else verdict,
        limit=sign * found.limit,
        figures=figures,
        replicates=len(found.rows[row]),
        bound=sign * float(intervals.high.max()),
        fact=facts[row][0],
        story=facts[row][1],
        doubt=doubt,
        scope=scope,
    )
