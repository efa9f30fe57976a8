"""Measure everything in docs/evidence.md, and write its tables and figures to a folder."""

import argparse
import time
from pathlib import Path

import comparison
import fast_vcg
import frictions
import large_markets
import lies
import theorems
from lab import Lab

SECTIONS = {
    "theorem-1": theorems.theorem_1,
    "theorem-2": theorems.theorem_2,
    "sandbagging": theorems.sandbagging,
    "epsilon-and-n": theorems.epsilon_and_n,
    "mechanisms": comparison.side_by_side,
    "regret": fast_vcg.regret,
    "horizons": fast_vcg.horizons,
    "rationality": fast_vcg.rationality,
    "known-lies": lies.known_lies,
    "simple-lies": lies.simple_lies,
    "large-markets": large_markets.large_markets,
    "myopia": comparison.myopia,
    "frictions": frictions.frictions,
}


def main():
    parser = argparse.ArgumentParser("python scripts/reproduce", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="few markets and short runs, for CI")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="sections")
    new = Path("runs", time.strftime("evidence-%Y%m%d-%H%M%S"))
    parser.add_argument("--out", type=Path, default=new, help="a new or empty folder")
    options = parser.parse_args()
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"can't use {options.out}: {error.strerror}")
    if any(options.out.iterdir()):
        parser.error(f"{options.out} is not empty")
    lab = Lab(options.out, options.quick)
    for name in options.only:
        SECTIONS[name](lab)
    print(f"The tables and figures are in {options.out}")


main()
