"""Lines of text that a page and the terminal share."""

import shlex
from collections.abc import Mapping
from typing import Any

from dynvcg.wording import counted

SINCE_LAST_POINT = "Each point is an average over the rounds just before it."

Summary = Mapping[str, Any]


def seller_learns(summary: Summary) -> bool:
    """Whether a run's seller plans again after each episode. If not, episodes mean nothing."""
    return not ("sealed" in summary or summary["declared"]["offline"])


def run_heading(summary: Summary) -> tuple[str, str]:
    """The title, and the run's size."""
    rounds = counted(summary["rounds"], "round")
    rounds += f" in {counted(summary['episodes'], 'episode')}" * seller_learns(summary)
    sizes = f"{rounds}, {counted(len(summary['utilities']), 'bidder')}, seed {summary['seed']}"
    return f"{summary['scenario']} under {summary['mechanism']}", sizes


def study_heading(summary: Summary) -> tuple[str, str]:
    """The title, and the study's size. They leave out what the study varies."""
    kind, varied = summary["kind"], set(summary.get("grid", ()))
    title = f"{kind.capitalize()} of {summary['scenario']}"
    if kind == "compare":
        title, varied = f"Mechanisms compared in {summary['scenario']}", {"mechanism", "rounds"}
    if not {"mechanism", "mechanism.name"} & varied:
        title += f" under {summary['mechanism']}"
    sizes = f"{summary['matches']:,} match{'es' * (summary['matches'] != 1)}"
    if "rounds" not in varied:
        sizes += f" of {counted(summary['rounds'], 'round')}"
    if kind != "audit":  # its cases each have their own number
        sizes += f" in {counted(summary['replicates'], 'replicate')}"
    if summary["markets"] != "own":
        sizes += f", on {summary['markets']} markets"
    return title, f"{sizes}, seed {summary['seed']}"


def replay_command(summary: Summary, scenario_file: str) -> str:
    """A shell command that plays an audit's best lie. It is empty if the summary has none."""
    options = [word for setting in summary.get("replay", ()) for word in ("--set", str(setting))]
    return shlex.join(["dynvcg", "run", scenario_file, *options]) if options else ""
