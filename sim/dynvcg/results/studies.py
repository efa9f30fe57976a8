"""What a tournament, an audit and a sweep found.

Figures are averages a round. `low` and `high`, alone or after a column's name, bound its 95%
interval over independent replicates. What can't be measured is NaN in tables, None in summaries.

Every summary has `scenario`, `mechanism`, `rounds`, `seed`, `replicates`, `markets` ("own" or a
random family), `matches`, `missing` (the matches without a result) and `findings`, a list of
plain sentences. Every study has the table `failures`, with a row for each missing match: seed,
strategies (of all seats), culprit ("" if no strategy is to blame) and cause.
"""

from typing import Any, ClassVar

import pandas as pd

from dynvcg.results.folder import Folder
from dynvcg.results.result import Result

_FORMULA = r"^(\s*[=+\-@])"


class StudyResult(Result):
    """Its tables are attributes too, and are written as CSV beside the Parquet files."""

    summary_keys: ClassVar[dict[Any, str]] = {
        str: "scenario mechanism markets",
        int: "seed rounds replicates matches missing",
        list: "findings",
    }

    @property
    def findings(self) -> list[str]:
        return list(self.summary["findings"])

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in self.table_names:
            raise AttributeError(f"{type(self).__name__} has no attribute or table {name!r}")
        return self.tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.table_names]

    @classmethod
    def file_names(cls) -> list[str]:
        return [*super().file_names(), *(f"{name}.csv" for name in cls.table_names)]

    def write(self, folder: Folder) -> None:
        for name, table in self.tables.items():
            text = _without_formulas(table).to_csv(index=False, lineterminator="\n")
            folder.stage.write(f"{name}.csv", text)
        super().write(folder)


class TournamentResult(StudyResult):
    """A gain is over truthful bidding in the same seat, with the same rivals and random numbers.

    standings    best first: rank (NaN for an entrant that failed), strategy; utility, gain,
                 welfare_effect and revenue_effect, each with _low and _high; tied_with (the ranks
                 that it can't be told from, as "2, 3"), matches, missing
    comparisons  each pair of ranked strategies: better, worse, difference, low, high, p_value
    seats        strategy, bidder, utility, gain, low, high (of the gain)
    payoffs      the heat map, of one bidder whose rivals all play alike: strategy, rivals,
                 utility, gain, low, high (of the gain)
    profiles     most stable first: profile ("truthful | shade | ..." by seat), welfare, revenue;
                 its deciding deviation as bidder, deviation, gain, low, high; equilibrium
                 ("yes", "no" or "unclear")
    dynamics     replicator dynamics from equal shares: time, strategy, share
    matches      a row for each match and seat: match, replicate, seed, bidder, strategy, utility,
                 payment, welfare, revenue

    The summary adds `bidders`, `design` ("full" or "sample"), `tolerance`, `standings` (the
    table's rows), `equilibria` (each "yes", as {bidder: strategy}) and `population`: its last
    `shares` by strategy, and the `gain` that one member can still make by switching.
    """

    kind = "tournament"
    table_names = (
        "standings",
        "comparisons",
        "seats",
        "payoffs",
        "profiles",
        "dynamics",
        "matches",
        "failures",
    )


class AuditResult(StudyResult):
    """`rivals` is the strategy that all the other bidders play.

    deviations   the search's winners on fresh seeds, best first: bidder, rivals, strategy, family,
                 gain, low, high, search_gain, changes_allocation (share of replicates)
    search       all that was tried, on the search's seeds: bidder, rivals, strategy, family, gain
    rationality  truthful bidders, worst first: bidder, rivals, utility, low, high
    efficiency   all truthful: replicate, seed, welfare, offline_welfare, regret
    matches      a row for each match and seat: match, stage ("search" or "fresh"), replicate,
                 seed, bidder, strategy, utility, payment, welfare, revenue

    The summary adds `bidders` (those audited), `tolerance`, `deviations` (the table's rows, with
    `ci` for low and high) and `promises`. That maps `efficiency`, `rationality` and
    `truthfulness` to a `verdict` ("holds", "broken" or "unclear"), the deciding case's `value`
    (regret, utility or gain), its `ci`, and the `limit` that it is held to. The first three
    findings are about the promises, in that order.
    """

    kind = "audit"
    table_names = ("deviations", "search", "rationality", "efficiency", "matches", "failures")


class SweepResult(StudyResult):
    """Each table starts with a column for each varied key: numbers, or else text.

    runs     the tidy table: keys..., replicate, run_seed, and a column for each measure: welfare,
             revenue, seller_utility, bidders_utility, worst_utility, regret_welfare,
             regret_seller, regret_bidders, episodes
    means    a row for each cell and measure: keys..., measure, mean, low, high, replicates
    bidders  a row for each run and bidder: keys..., replicate, run_seed, bidder, strategy,
             utility, payment

    The summary adds `grid` (each key's values, as in the tables), `measures` and `means` (the
    table's rows). Its `mechanism` and `rounds` are the scenario's, before any key is varied.
    """

    kind = "sweep"
    table_names = ("runs", "means", "bidders", "failures")


STUDIES = (TournamentResult, AuditResult, SweepResult)


def _without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """A leading apostrophe keeps a spreadsheet from evaluating text."""
    texts = table.select_dtypes(exclude=["number", "bool"]).astype("string")
    return table.assign(
        **{name: texts[name].replace(_FORMULA, r"'\1", regex=True) for name in texts.columns}
    )
