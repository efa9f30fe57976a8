"""Sampling by counts beside every round, locally: python scripts/bench/counts.py [PART...]"""

import sys
import tempfile
import tomllib
from importlib.resources import files
from pathlib import Path

import tomli_w
from measure import DYNVCG, market, show, whole_process

import dynvcg

ROUNDS = 10**12
LOTS = tomllib.loads(files("dynvcg.scenario").joinpath("bundled/carbon-large.toml").read_text())

# The scenario, the rounds of its per-round run, and the target.
CASES = {
    "ihmdp-vcg": (market(mechanism="ihmdp-vcg"), 3 * 10**8, 400),
    "fast-vcg": (market(mechanism="fast-vcg"), 3 * 10**8, 5000),
    "fast-vcg, S = 50": (market(states=50, mechanism="fast-vcg"), 2 * 10**8, 500),
    "fast-vcg, 23 x 20": (LOTS, 3 * 10**7, 500),
}


def run(scenario, rounds, sampling, **overrides):
    overrides["sampling"] = sampling
    return dynvcg.run(scenario, rounds=rounds, backend="local", overrides=overrides)


def speed():
    """The per-round time is scaled up from a shorter run, without its planning."""
    for name, (scenario, rounds, target) in CASES.items():
        for sampling in ("rounds", "counts"):  # loads the compiled code
            run(scenario, 10**7, sampling)
        shorter = run(scenario, rounds, "rounds").timings
        per_round = (shorter["playing"] - shorter["planning"]) * ROUNDS / rounds
        counted = run(scenario, ROUNDS, "counts")
        show(f"{name}: rounds / counts", per_round, counted.timings["playing"], "s", target)
        print(f"  {len(counted.episodes):,} episodes; planning {counted.timings['planning']:.2f} s")


def short():
    """Episodes of tens to thousands of rounds."""
    for name, (scenario, *_) in CASES.items():
        scale = {"mechanism.episode_scale": 0.001} if name == "ihmdp-vcg" else {}
        counts, rounds = (
            min(run(scenario, 10**5, sampling, **scale).timings["playing"] for _ in range(5))
            for sampling in ("counts", "rounds")
        )
        show(f"{name}, 10^5: counts / rounds", 1e3 * counts, 1e3 * rounds, "ms")


def memory():
    """The whole command, with its results folder and report."""
    for name, (scenario, *_) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            keys = {**scenario, "sampling": "counts", "rounds": ROUNDS}
            Path(folder, "market.toml").write_text(tomli_w.dumps(keys))
            command = [*DYNVCG, "run", "market.toml", "--backend", "local", "--out", "run"]
            cost = whole_process(command, folder)
            report = Path(folder, "run", "report.html").stat().st_size
        show(f"{name}: peak memory / the limit", cost.mib, 500, "MiB", at_most=1)
        print(f"  in {cost.seconds:.1f} s, with a report of {report / 1024:.0f} KiB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, short, memory)}
    for name in sys.argv[1:] or parts:
        parts[name]()
