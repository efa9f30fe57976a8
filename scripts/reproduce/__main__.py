"""Measure everything in docs/evidence.md, and write its tables and figures to a folder."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

import changing
import collusion
import comparison
import fast_vcg
import frictions
import large_markets
import lie_panel
import lies
import long_runs
import sealed_bids
import theorems
from lab import Lab

PROCESSES = 2
SECTIONS = {  # the slowest first, so that the processes finish at about the same time
    "audits": lies.audits,
    "theorem-2": long_runs.theorem_2,
    "lie-panel": lie_panel.panel,
    "false-alarms": lie_panel.false_alarms,
    "known-lies": lies.known_lies,
    "regret": fast_vcg.regret,
    "large-markets": large_markets.large_markets,
    "changing": changing.changing,
    "rationality": fast_vcg.rationality,
    "every-liar": long_runs.every_liar,
    "constants": long_runs.constants,
    "within-a-run": collusion.within_a_run,
    "run-to-run": collusion.from_run_to_run,
    "q-learners": sealed_bids.q_learners,
    "epsilon-and-n": theorems.epsilon_and_n,
    "horizons": fast_vcg.horizons,
    "mechanisms": comparison.side_by_side,
    "frictions": frictions.frictions,
    "lies-by-horizon": lies.by_horizon,
    "theorem-1": theorems.theorem_1,
    "myopia": comparison.myopia,
    "textbook": sealed_bids.textbook,
    "sandbagging": theorems.sandbagging,
}
AUDITS = ("audits", "lie-panel", "false-alarms")  # slow, so they are a command of their own


def main():
    parser = argparse.ArgumentParser("python scripts/reproduce", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few markets and short runs, for CI")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, help="sections")
    parser.add_argument("--audits", action="store_true", help="the sections that audit")
    new = Path("runs", time.strftime("evidence-%Y%m%d-%H%M%S"))
    parser.add_argument("--out", type=Path, default=new, help="a new or empty folder")
    options = parser.parse_args()
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"can't use {options.out}: {error.strerror}")
    if any(options.out.iterdir()):
        parser.error(f"{options.out} is not empty")
    chosen = [name for name in SECTIONS if options.quick or (name in AUDITS) == options.audits]
    lab = Lab(options.out, options.quick)
    with ProcessPoolExecutor(PROCESSES, get_context("spawn")) as pool:
        for section in as_completed(
            pool.submit(SECTIONS[name], lab) for name in options.only or chosen
        ):
            section.result()
    print(f"The tables and figures are in {options.out}")


main()
