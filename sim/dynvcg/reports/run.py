"""The page of one run."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats, Ints
from dynvcg.reports.charts import Chart, HeatMap, Lines, Series, Shares
from dynvcg.reports.crowds import MOST_ROWS, largest_and_rest
from dynvcg.reports.events import budget_table, event_charts, event_table, marked
from dynvcg.reports.page import Contents, Page, Table
from dynvcg.reports.units import unit_charts
from dynvcg.wording import counted

REGRETS = {"welfare": "Welfare regret", "seller": "Seller's regret", "bidders": "Bidders' regret"}
_POINTS = 250  # on a line
_CELLS = 12  # along a side of the policy's heat map
_LINES = 6  # bidders that get a line of their own
_HEADERS = ["bidder", "strategy", "payment", "offline payment", "utility", "offline utility"]
_CROWD = (
    "Named are the bidders who are not truthful, and then those who receive the most value. "
    "summary.json and bidders.parquet have them all."
)


def run_page(result: Contents) -> Page:
    summary, policy = result.summary, result.tables["policy"]
    sizes = (
        counted(summary["rounds"], "round"),
        counted(summary["episodes"], "episode"),
        counted(len(summary["utilities"]), "bidder"),
    )
    charts = [
        *event_charts(result),
        _regret(result),
        *_mean_bids(result),
        *_bidders(result),
        *(unit_charts(policy) if "item" in policy else [_policy(policy)]),
        *_confidence(result),
        *_bids(summary),
    ]
    tables = [*summary_tables(summary), *event_table(result.events)]
    if len(rows := _bidder_rows(summary)) > MOST_ROWS:
        tables.append(Table("Every bidder", pd.DataFrame(rows, columns=_HEADERS)))
    return Page(
        f"{summary['scenario']} under {summary['mechanism']}",
        f"{', '.join(sizes)}, seed {summary['seed']}. Figures are averages per round.",
        result.findings,
        marked(charts, result.events),
        tables,
    )


def summary_tables(summary: dict[str, Any]) -> Iterator[Table]:
    """A run's figures beside offline VCG's, as the terminal and the report show them."""
    offline = summary["offline"]

    def totals(side: dict[str, Any]) -> list[float]:
        kept = sum(side["utilities"].values())
        return [side["welfare"], side["seller_utility"], kept, side["revenue"]]

    overall = {
        "average per round": ["welfare", "seller's utility", "bidders' utility", "revenue"],
        "this run": totals(summary),
        "offline VCG": totals(offline),
        "regret": [*_regrets(summary, max(map(abs, totals(offline)))), np.nan],
    }
    yield Table("Totals", pd.DataFrame(overall))
    rows = _bidder_rows(summary)
    truthful = set(summary.get("truthful", ()))
    untruthful = [name not in truthful for name in summary["strategies"]]
    caption = _CROWD * (len(rows) > MOST_ROWS)
    rows = largest_and_rest(rows, untruthful, _received(summary))
    for name, joint in summary["coalitions"].items():
        rows.append([name, "(coalition)", None, None, joint["utility"], joint["offline_utility"]])
    yield Table("Bidders", pd.DataFrame(rows, columns=_HEADERS), caption)
    yield from budget_table(summary)
    bids = _bid_counts(summary)
    if bids.drop(columns="on time").any(axis=None):
        rows = largest_and_rest(list(bids.itertuples()), -bids["on time"], bids["clipped"])
        yield Table("Number of bids", pd.DataFrame(rows, columns=["bidder", *bids]))


def _regrets(summary: dict[str, Any], largest: float) -> Sequence[float | str]:
    """As text with their own digits, if they are too small for the table's decimal places."""
    regrets = [summary["regret"][side] for side in REGRETS]
    smallest = min((abs(regret) for regret in regrets if abs(regret) > 1e-14 * largest), default=0)
    return [f"{regret: .2e}" for regret in regrets] if 0 < smallest < 1e-4 * largest else regrets


def _bidder_rows(summary: dict[str, Any]) -> list[Sequence[Any]]:
    offline = summary["offline"]
    sides = summary["payments"], offline["payments"], summary["utilities"], offline["utilities"]
    return [
        [name, strategy, *(side[name] for side in sides)]
        for name, strategy in summary["strategies"].items()
    ]


def regret_chart(name: str, title: str, caption: str, series: list[Series]) -> Chart:
    return Lines(
        name=name,
        title=title,
        caption=caption,
        x_label="rounds",
        y_label="regret per round",
        series=series,
        log_x=True,
        log_y=True,
    )


def by_episode(result: Contents, column: str, label: str) -> Series:
    """A column of the episode table against the rounds played."""
    episodes = result.tables["episodes"]
    shown = _spread_out(result)
    x, y = (episodes[key].to_numpy()[shown].astype(float) for key in ("end", column))
    return Series(label, x, y)


def _spread_out(result: Contents) -> Ints:
    """The episodes whose ends are evenly spaced on the time axis, with the first and the last."""
    ends = result.tables["episodes"]["end"].to_numpy(float)
    spacing: Any = np.linspace if result.events else np.geomspace
    if len(ends) <= _POINTS:
        return np.arange(len(ends))
    return np.unique(np.searchsorted(ends, spacing(ends[0], ends[-1], _POINTS)))


def _regret(result: Contents) -> Chart:
    caption = (
        "Offline VCG's average minus this run's average so far. The seller's and the bidders' "
        "regrets add up to the welfare regret. A regret below zero is a gain."
    )
    series = [by_episode(result, f"regret_{side}", side) for side in REGRETS]
    return regret_chart("regret", "Regret against offline VCG", caption, series)


def _mean_bids(result: Contents) -> Iterator[Chart]:
    summary, ends = result.summary, result.tables["episodes"]["end"].to_numpy(float)
    if not (learners := set(summary.get("learners", ()))):
        return
    names, shown = list(summary["utilities"]), _spread_out(result)
    others = np.array([name not in learners for name in names])
    seats = sorted(np.lexsort((-_received(summary), others))[:_LINES])
    table = result.tables["bidders"]["mean_bid"].to_numpy().reshape(len(ends), -1)
    what = "for a unit" if "sealed" in summary else "for what she received"
    few = f" Shown are {_LINES} of {len(names):,} bidders: learners first, and then by value."
    yield Lines(
        name="mean-bids",
        title="Bids over time",
        caption=f"Each bidder's mean bid {what}, in each episode." + few * (len(names) > _LINES),
        x_label="rounds",
        y_label="mean bid",
        series=[Series(names[i], ends[shown], table[shown, i]) for i in seats],
        log_x=True,
    )


def _bidders(result: Contents) -> Iterator[Chart]:
    """Prices and utilities over time for a few bidders. If there are more, every average too."""
    summary, ends = result.summary, result.tables["episodes"]["end"].to_numpy(float)
    names, offline, shown = list(summary["utilities"]), summary["offline"], _spread_out(result)
    seats = sorted(np.argsort(-_received(summary), kind="stable")[:_LINES].tolist())
    few = f" These {_LINES} of {len(names):,} bidders receive the most value, here and offline."
    for name, column, key, y_label, caption in (
        ("prices", "price", "payments", "price", "The price per round in each episode."),
        ("utilities", "utility_so_far", "utilities", "utility", "The average of the run so far."),
    ):
        table = result.tables["bidders"][column].to_numpy().reshape(len(ends), -1)
        # Across events, offline VCG's average is no level to approach.
        levels = [None] * len(names) if "stretches" in summary else list(offline[key].values())
        yield Lines(
            name=name,
            title=f"Bidders' {name}",
            caption=caption + few * (len(names) > _LINES),
            x_label="rounds",
            y_label=f"{y_label} per round",
            series=[Series(names[i], ends[shown], table[shown, i], level=levels[i]) for i in seats],
            log_x=True,
            level_label="offline VCG" * ("stretches" not in summary),
        )
    if len(names) > _LINES:
        for key, noun in (("payments", "payment"), ("utilities", "utility")):
            here, there = _values(summary[key]), _values(offline[key])
            order, ranks = np.lexsort((-here, -there)), np.arange(1.0, len(names) + 1)
            yield Lines(
                name=f"all-{key}",
                title=f"Every bidder's {noun}",
                caption="The whole run's average.",
                x_label=f"bidders, from the highest offline {noun} to the lowest",
                y_label=f"{noun} per round",
                series=[
                    Series("this run", ranks, here[order]),
                    Series("offline VCG", ranks, there[order]),
                ],
            )


def _policy(policy: pd.DataFrame) -> Chart:
    states = policy["state"].unique().tolist()
    learned, optimal, visits = (
        policy[key].to_numpy().reshape(len(states), -1) for key in ("learned", "as_good", "visits")
    )
    allocations = policy["allocation"][: learned.shape[1]].tolist()
    rows = _largest(visits.sum(axis=1))
    columns = _largest((learned + optimal)[rows].sum(axis=0))
    caption = "How often the last policy chooses each allocation, from never (white) to always."
    if (len(rows), len(columns)) != learned.shape:
        caption += (
            f" Shown are the most used {len(rows)} of {counted(len(states), 'state')} and "
            f"{len(columns)} of {counted(len(allocations), 'allocation')}."
        )
    return HeatMap(
        name="policy",
        title="The last policy and the optimal one",
        caption=caption,
        x_label="allocation",
        y_label="state",
        rows=[states[row] for row in rows],
        columns=[allocations[column] for column in columns],
        cells=learned[np.ix_(rows, columns)],
        boxed=optimal[np.ix_(rows, columns)] > 0,
        boxed_label="optimal",
    )


def _largest(weights: Floats) -> Ints:
    """The indices to show: all if they fit, or else those with the largest weights."""
    if len(weights) <= _CELLS:
        return np.arange(len(weights))
    heaviest = np.argsort(-weights, kind="stable")[:_CELLS]
    return np.sort(heaviest[weights[heaviest] >= weights.max() / 100])


def _confidence(result: Contents) -> Iterator[Chart]:
    episodes = result.tables["episodes"]
    widths = {"kernel_width": "transition probabilities", "reward_width": "mean bids"}
    series = [by_episode(result, key, label) for key, label in widths.items() if key in episodes]
    if any((line.y > 0).any() for line in series):
        yield Lines(
            name="confidence",
            title="The seller's confidence intervals",
            caption="The mean width of the intervals that the seller used to plan each episode.",
            x_label="rounds",
            y_label="mean width",
            series=series,
            log_x=True,
            log_y=True,
        )


def _bids(summary: dict[str, Any]) -> Iterator[Chart]:
    bids = _bid_counts(summary).drop(columns="clipped")
    bids = bids.div(bids.sum(axis=1), axis=0).dropna()
    if (bids["on time"] < 1).any():
        bids = bids.sort_values(["lost", "late"], ascending=False, kind="stable")
        yield Shares(
            name="bids",
            title="Late and lost bids",
            caption="A late bid counts at a later update. "
            * ("sealed" not in summary)
            + "A lost bid was withheld, dropped or past its deadline. The bidders with the most "
            "lost bids come first.",
            x_label="share of bids",
            rows=bids.index.tolist(),
            parts={kind: bids[kind].to_numpy() for kind in ("on time", "late", "lost")},
        )


def _bid_counts(summary: dict[str, Any]) -> pd.DataFrame:
    counts = pd.DataFrame.from_dict(summary["bids"], orient="index")
    return counts.rename(columns={"on_time": "on time"})


def _received(summary: dict[str, Any]) -> Floats:
    """[n]: the size of each bidder's value, in this run and under offline VCG together."""
    sides = summary, summary["offline"]
    here, there = (abs(_values(s["utilities"]) + _values(s["payments"])) for s in sides)
    return here + there


def _values(by_name: dict[str, float]) -> Floats:
    return np.fromiter(by_name.values(), float)
