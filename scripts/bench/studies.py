"""How studies scale with workers and matches: python scripts/bench/studies.py [PART...]"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

from measure import DYNVCG, market, show, whole_process

import dynvcg
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.study.common.matches import replicate_seeds
from dynvcg_actors.session import connect

SHORT = market(4, 4, 3, rounds=10**5, mechanism={"episode_scale": 0.01})
LONG = market(4, 4, 3, rounds=10**7)


def pooled(scenario, matches, workers):
    """Matches a second, from the call to its tables, in a Ray that is running."""
    began = time.perf_counter()
    dynvcg.sweep(scenario, {"seed": [0]}, replicates=matches, workers=workers)
    return matches / (time.perf_counter() - began)


def looped(scenario, matches):
    """The same matches in a plain loop, which keeps nothing."""
    setup = prepare(dynvcg.load(scenario))
    Run(setup).finish()
    began = time.perf_counter()
    for seed in replicate_seeds(0, matches):
        Run(replace(setup, seed=seed)).finish()
    return matches / (time.perf_counter() - began)


def workers():
    with connect():
        pooled(LONG, 30, workers=2)  # each process loads its compiled code
        for name, scenario, matches in (("10^5", SHORT, 600), ("10^7", LONG, 40)):
            rates = [
                (looped(scenario, matches), *(pooled(scenario, matches, n) for n in (1, 2)))
                for _ in range(3)
            ]
            loop, one, two = map(max, zip(*rates, strict=True))
            show(f"matches of {name} rounds: 2 workers / 1", two, one, "a s", at_least=1.7)
            show("  1 worker / a plain loop", one, loop, "a s", at_least=0.9)


def drivers_peak(matches):
    """MiB, for a tournament of eight profiles with its folder and report."""
    with tempfile.TemporaryDirectory() as out:
        dynvcg.tournament(SHORT, ["shade"], replicates=matches // 8, rounds=10**4, out=out)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def memory():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        few, many = fresh.map(drivers_peak, (1_000, 10_000))
    show("the driver's memory: 10,000 matches / 1,000", many, few, "MiB", at_most=1.2)


def crowd():
    """A tournament beside a plain loop over as many matches, with 3 bidders and with 30."""
    for bidders in (3, 30):
        scenario = market(4, 4, bidders, rounds=10**5, mechanism="fast-vcg")
        loop, began = looped(scenario, 20), time.perf_counter()
        result = dynvcg.tournament(scenario, ["shade"], replicates=4, profiles=8, backend="local")
        seconds, matches = time.perf_counter() - began, result.matches["match"].nunique()
        what = f"{bidders} bidders, {matches} matches: tournament / loop"
        show(what, seconds, matches / loop, "s", at_most=1.2)


def commands():
    for study in ("tournament", "audit"):
        with tempfile.TemporaryDirectory() as folder:
            cost = whole_process([*DYNVCG, study, "carbon"], cwd=folder, memory=False)
        print(f"dynvcg {study} carbon: {cost.seconds:.0f} s", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (workers, memory, crowd, commands)}
    for name in sys.argv[1:] or parts:
        parts[name]()
