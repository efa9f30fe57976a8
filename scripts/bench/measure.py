"""What the benchmarks share: their market, timing a whole process, and printing a ratio."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

DYNVCG = [sys.executable, "-m", "dynvcg"]


def market(states=5, actions=5, bidders=4, seed=11, each=None, **keys):
    """A random market. `each` holds the keys of every bidder."""
    random = {"seed": seed, "states": states, "actions": actions}
    group = {"name": "b", "count": bidders, **(each or {})}
    return {"market": {"random": random}, "bidders": [group], **keys}


class Cost(NamedTuple):
    seconds: float
    mib: float  # the peak over all its processes, with shared pages counted once


def whole_process(command, cwd=None, memory=True):
    """Run a command to its end. Watching memory takes time, so leave it out of close races."""
    began, peak = time.perf_counter(), 0
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    process = psutil.Popen(list(map(str, command)), cwd=cwd, **quiet)
    while memory and process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
            process.wait(0.02 * len(family) ** 1.3)
    if process.wait():
        raise SystemExit(f"failed in {cwd or Path.cwd()}: {command}")
    return Cost(time.perf_counter() - began, peak / 2**20)


def show(what, ours, theirs, unit, at_least=None, at_most=None):
    ratio, verdict = ours / theirs, ""
    if at_least is not None:
        verdict = f">= {at_least}: {'ok' if ratio >= at_least else 'MISSED'}"
    if at_most is not None:
        verdict = f"<= {at_most}: {'ok' if ratio <= at_most else 'MISSED'}"
    print(f"{what:<58}{ours:>10.4g} /{theirs:>9.4g} {unit:<6}{ratio:>8.3g}x  {verdict}", flush=True)
