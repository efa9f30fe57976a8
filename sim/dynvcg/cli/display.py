"""Results on the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dynvcg.cli.terminal import show_frame, show_table, show_text

if TYPE_CHECKING:
    from dynvcg.mechanisms.offline import Solution
    from dynvcg.results.result import Result


def show_solution(solution: Solution) -> None:
    auction = solution.auction
    totals = ("welfare", solution.welfare), ("revenue", solution.revenue)
    show_table(
        ["offline VCG", "average per round"],
        [*totals, ("seller's utility", solution.seller_utility)],
    )
    show_table(
        ["bidder", "price", "utility"],
        zip(auction.bidders, solution.prices, solution.utilities, strict=True),
    )
    chosen = [auction.actions[action] for action in solution.policy.argmax(axis=1)]
    show_table(
        ["state", "allocation", "share of rounds"],
        zip(auction.states, chosen, solution.occupancy.sum(axis=1), strict=True),
    )
    if solution.utilities.min(initial=0) < -1e-9 * max(abs(solution.welfare), 1):
        show_text(
            "A truthful bidder loses money here. VCG prevents that only if no value is negative."
        )


def show_result(result: Result, as_json: bool) -> None:
    from dynvcg.results import result as results

    if as_json:
        print(results.as_json(result.summary), end="")
        return
    if result.kind == "run":
        _show_run(result)
        for finding in result.findings:
            show_text(finding + "\n")
    else:
        from dynvcg.cli.study_display import heading, main_table

        for paragraph in (heading(result), *result.findings):
            show_text(paragraph + "\n")
        show_frame(main_table(result))
    print(f"Results are in {result.folder}")


def _show_run(result: Result) -> None:
    from dynvcg.reports.run import summary_tables

    summary, timings = result.summary, result.timings
    show_text(
        f"{summary['scenario']} under {summary['mechanism']}: {summary['rounds']:,} rounds in "
        f"{summary['episodes']:,} episodes, played in {timings['playing']:.1f} s after "
        f"{timings['start_up']:.1f} s of start-up\n"
    )
    for table in summary_tables(summary):
        show_frame(table.frame)
