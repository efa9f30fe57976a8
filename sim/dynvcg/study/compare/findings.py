"""What a comparison found, in sentences."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from dynvcg.study.common.reporting import interval
from dynvcg.study.compare.periods import MEASURES
from dynvcg.study.compare.tables import MechanismScores
from dynvcg.wording import counted, listed, number

Row = Mapping[Any, Any]  # of the table `mechanisms`


def findings(
    samples: Sequence[MechanismScores], tables: Mapping[str, pd.DataFrame], limit: float
) -> Iterator[str]:
    """The sentences of a comparison. A change below `limit` counts as none."""
    *rows, offline = tables["mechanisms"].to_dict("records")
    first = rows[0]
    yield (
        f"{first['mechanism']} gives welfare of {number(first['welfare'])} and revenue of "
        f"{number(first['revenue'])} per round, where offline VCG gives "
        f"{number(offline['welfare'])} and {number(offline['revenue'])}."
    )
    for row in rows[1:]:
        gaps = " and ".join(_gap(row, measure) for measure in MEASURES)
        yield f"Compared with {first['mechanism']}, {row['mechanism']} gives {gaps}."
    yield " ".join(
        f"Under {names}, {text}."
        for text, names in _grouped(
            (_who(s, row), row) for s, row in zip(samples, rows, strict=True)
        )
    )
    if strategic := [row for row in rows if row["bidders"] != "truthful"]:
        honest = _grouped((number(row["truthful_welfare"]), row) for row in strategic)
        parts = listed([f"{welfare} under {names}" for welfare, names in honest], 9)
        text = f"Truthful bids would give welfare of {parts}"
        if all(row["truthful_welfare"] - row["welfare"] <= limit for row in strategic):
            text += ", so these bidders' strategies cost little welfare or none"
        yield text + "."
    if samples[0].whole_run:
        yield (
            "This market has events or budgets, so figures are from the whole of each run "
            f"({counted(first['rounds'], 'round')}), early learning included."
        )
    else:
        yield from _settling(rows, limit)
    utilities = tables["utilities"]
    for label, losers in utilities[utilities["utility_high"] < 0].groupby("mechanism", sort=False):
        yield f"Under {label!s}, these bidders lose money: {listed(losers['bidder'].tolist())}."
    if any(s.setups[0].sealed and s.setups[0].sealed.knows_draw for s in samples):
        yield "Bidders see their drawn values before they bid, so welfare can exceed offline VCG's."
    left_out = tables["left_out"].to_dict("records")
    for cause, names in _grouped(
        (re.sub(rf"^{re.escape(row['mechanism'])} ", "it ", row["cause"]), row) for row in left_out
    ):
        yield f"Left out: {names}. The cause: {cause}."


def _gap(row: Row, measure: str) -> str:
    gap, low, high = (row[f"{measure}_gap{end}"] for end in ("", "_low", "_high"))
    if low <= 0 <= high:
        return f"no clear difference in {measure} ({interval(low, high)})"
    ends = sorted((abs(low), abs(high)))
    return f"{number(abs(gap))} {'more' if gap > 0 else 'less'} {measure} ({interval(*ends)})"


def _who(sample: MechanismScores, row: Row) -> str:
    text = f"the bidders play {sample.bidders}, because {sample.reason}"
    return f"{text}. They are told the bid to win" if row["feedback"] == "bid-to-win" else text


def _settling(rows: Sequence[Row], limit: float) -> Iterator[str]:
    horizons = _grouped((counted(row["rounds"], "round"), row) for row in rows)
    lengths = "; ".join(text + f" for {names}" * (len(horizons) > 1) for text, names in horizons)
    text = f"Figures are from the last half of each run ({lengths}), to leave out early learning."
    verdicts = dict(_grouped((row["settled"], row) for row in rows))
    if "yes" in verdicts:
        text += (
            f" Under {verdicts['yes']}, play has settled: welfare and revenue differ by less than "
            f"{number(limit)} from those of the run's second quarter."
        )
    if "unclear" in verdicts:
        text += (
            f" More replicates are needed to tell if play has settled under {verdicts['unclear']}."
        )
    yield text
    for row in rows:
        if row["settled"] == "no":
            sealed = isinstance(row["feedback"], str)
            more = "compare.sealed_rounds with --set" if sealed else "--rounds"
            yield (
                f"Play has not settled under {row['mechanism']}, so don't rely on its figures. "
                f"From the second quarter to the last half, welfare changed by "
                f"{number(row['welfare_change'])} and revenue by {number(row['revenue_change'])}. "
                f"Raise {more}."
            )


def _grouped(pairs: Iterable[tuple[str, Row]]) -> list[tuple[str, str]]:
    """Each text once, with the mechanisms that share it."""
    groups = defaultdict(list)
    for text, row in pairs:
        groups[text].append(row["mechanism"])
    return [(text, listed(names, 9)) for text, names in groups.items()]
