"""Results on the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from dynvcg.cli.terminal import show_frame, show_table, show_text
from dynvcg.model.items import ItemAuction
from dynvcg.reports.crowds import MOST_ROWS, largest_and_rest
from dynvcg.reports.headings import replay_command, run_heading, study_heading

if TYPE_CHECKING:
    from dynvcg.mechanisms.offline import Solution
    from dynvcg.results.result import BaseResult

_STATE_COLUMNS = 4


def show_solution(solution: Solution) -> None:
    auction = solution.auction
    totals = ("welfare", solution.welfare), ("revenue", solution.revenue)
    show_table(
        ["offline VCG", "average per round"],
        [*totals, ("seller's utility", solution.seller_utility)],
    )
    bidders: dict[str, Any] = {
        "bidder": auction.bidders,
        "price": solution.prices,
        "utility": solution.utilities,
    }
    states: dict[str, Any] = {"state": auction.states}
    if isinstance(auction, ItemAuction):
        assert solution.menu is not None
        units = auction.items.units(solution.menu[:, 0]).sum(axis=2)
        for state, column in zip(auction.states[:_STATE_COLUMNS], units, strict=False):
            bidders[f"units in {state}" if len(units) > 1 else "units"] = column.tolist()
        states["units sold"] = units.sum(axis=1).tolist()
        states["unsold"] = (auction.items.supply.sum() - units.sum(axis=1)).tolist()
        states["winners"] = (units > 0).sum(axis=1).tolist()
    else:
        states["allocation"] = [auction.actions[a] for a in solution.policy.argmax(axis=1)]
    states["share of rounds"] = solution.occupancy.sum(axis=1)
    rows = list(zip(*bidders.values(), strict=True))
    show_table(list(bidders), largest_and_rest(rows, abs(solution.prices + solution.utilities)))
    show_table(list(states), zip(*states.values(), strict=True))
    if len(rows) > MOST_ROWS or isinstance(auction, ItemAuction):
        show_text("--json gives every bidder's figures, and the allocation in every state.")
    if solution.utilities.min(initial=0) < -1e-9 * max(abs(solution.welfare), 1):
        show_text(
            "A truthful bidder loses money here. VCG prevents that only if no value is negative."
        )


def show_result(result: BaseResult, as_json: bool) -> None:
    from dynvcg.results import result as results

    if as_json:
        print(results.as_json(result.summary), end="")
        return
    (_show_run if result.kind == "run" else _show_study)(result)
    print(f"Results are in {result.folder}")


def _show_run(result: BaseResult) -> None:
    from dynvcg.reports.run_tables import summary_tables

    (title, sizes), timings = run_heading(result.in_current_format()[0]), result.timings
    show_text(
        f"{title}: {sizes}, played in {timings['playing']:.1f} s after "
        f"{timings['start_up']:.1f} s of start-up\n"
    )
    for table in summary_tables(result.summary):
        show_frame(table.frame)
        if table.caption:
            show_text(table.caption + "\n")
    for finding in result.findings:
        show_text(finding + "\n")


def _show_study(result: BaseResult) -> None:
    from dynvcg.cli.study_display import main_table
    from dynvcg.reports.mechanisms import utility_table

    title, sizes = study_heading(result.summary)
    show_text(
        f"{title}: {sizes}, played in {result.timings['seconds']:.1f} s. Figures are averages per "
        "round, and ± gives the 95% interval.\n"
    )
    for finding in result.findings:
        show_text(finding + "\n")
    show_frame(main_table(result))
    if result.kind == "compare":
        show_frame(utility_table(result.tables["utilities"]))
    if command := replay_command(result.summary, f"{result.folder}/scenario.toml"):
        print(f"To replay the first lie:\n{command}\n")  # in one line, however long
