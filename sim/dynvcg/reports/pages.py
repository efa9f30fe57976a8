"""Choose the page that suits the results."""

from collections.abc import Sequence

from dynvcg.reports.comparison import comparison_page
from dynvcg.reports.page import Contents, Page
from dynvcg.reports.run import run_page
from dynvcg.reports.studies import audit_page, sweep_page, tournament_page

_PAGES = {"run": run_page, "tournament": tournament_page, "audit": audit_page, "sweep": sweep_page}


def page_for(results: Sequence[Contents]) -> Page:
    return comparison_page(results) if results[1:] else _PAGES[results[0].kind](results[0])
