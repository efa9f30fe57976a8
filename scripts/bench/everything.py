"""Whole-process time and peak memory of every command and function, at several sizes.

python scripts/bench/everything.py [PART...]

A tiny, usual or Python row stands beside a process that only imports the same libraries. Any other
row stands beside the usual one above it.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w
from measure import DYNVCG, market, whole_process

import dynvcg
from dynvcg.plugins.catalogue import built_ins

USUAL = {"states": 6, "actions": 7, "bidders": 4, "rounds": 3 * 10**7}
TINY = {"states": 2, "actions": 2, "bidders": 2, "rounds": 10**4}
SEALED_TINY = {"states": 2, "bidders": 2, "rounds": 10**4}
LOCAL = ["--backend", "local"]
IMPORTS = "import numpy, pydantic, numba, pandas, pyarrow.parquet, matplotlib.figure"
_numbers = itertools.count()


def scenario(**keys):
    """A file with a market that nothing was tuned on."""
    path = f"market-{next(_numbers)}.toml"
    keys.setdefault("actions", keys["bidders"] + 1)  # as sealed bids need
    Path(path).write_text(tomli_w.dumps(market(seed=2027, **keys)))
    return path


def row(what, command, beside):
    cost = whole_process(command)
    print(
        f"{what:<52}{cost.seconds:>8.2f} s {cost.mib:>6.0f} MiB"
        f"{cost.seconds / beside.seconds:>8.2f}x {cost.mib / beside.mib:>6.2f}x",
        flush=True,
    )
    return cost


def python(code):
    return [sys.executable, "-c", f"import dynvcg; {code}"]


def floor(imports=IMPORTS):
    return min(whole_process([sys.executable, "-c", imports]) for _ in range(3))


def sizes(what, arguments, function, usual, tiny=TINY, baseline=None, **keys):
    """Tiny, usual, the usual from Python, and ten times each dimension."""
    baseline = baseline or floor()

    def command(size):
        return [*DYNVCG, arguments[0], scenario(**size, **keys), *arguments[1:]]

    row(f"{what}, tiny", command(tiny), baseline)
    cost = row(f"{what}, usual", command(usual), baseline)
    row("  from Python", python(function.format(repr(scenario(**usual, **keys)))), baseline)
    for key, value in usual.items():
        row(f"  10x {key}", command({**usual, key: 10 * value}), cost)
    return cost


def solve():
    usual = {"states": 100, "actions": 17, "bidders": 16}
    baseline = floor("import numpy, scipy.sparse, pydantic")
    sizes("solve", ["solve", "--json"], "dynvcg.solve({})", usual, baseline=baseline)


def runs():
    call = "dynvcg.run({}, backend='local')"
    for name in ("ihmdp-vcg", "fast-vcg"):
        sizes(f"run {name}, local", ["run", *LOCAL], call, USUAL, mechanism=name)
    long = {**USUAL, "rounds": 10**10}
    sizes("run by counts", ["run", *LOCAL], call, long, sampling="counts", mechanism="fast-vcg")
    learners = {"mechanism": "first-price", "each": {"strategy": "q-learner"}}
    sales = {"states": 6, "bidders": 4, "rounds": 10**6}
    sizes("run with Q-learners", ["run", *LOCAL], call, sales, SEALED_TINY, **learners)
    sizes("run, Ray", ["run"], "dynvcg.run({})", USUAL)


def features():
    def run(*options, **keys):
        return [*DYNVCG, "run", scenario(**{**USUAL, **keys}), *options]

    plain = row("run, local, usual", run(*LOCAL), floor())
    for name in sorted(built_ins(dynvcg.Strategy).keys() - {"hedge"}):
        table = (
            {"table": [[0.5] * USUAL["actions"]] * USUAL["states"]} if name == "misreport" else {}
        )
        each = {"strategy": {"name": name, **table}, "coalition": "all"}
        row(f"  {name}", run(*LOCAL, each=each), plain)
    for noise in ("none", "uniform"):
        row(f"  noise {noise}", run(*LOCAL, noise=noise), plain)
    lossy = {"network": {"delay": 50, "jitter": 500, "loss": 0.1}}
    row("  budgets", run(*LOCAL, each={"budget": 10**6}), plain)
    row("  delay and loss", run(*LOCAL, each=lossy), plain)
    row("  checkpoints as often as allowed", run(*LOCAL, "--checkpoint-every", 0), plain)
    row("  a trace of 10^5 rounds", run(*LOCAL, "--trace", "0:1e5"), plain)
    row("  a trace of 10^6 rounds", run(*LOCAL, "--trace", "0:1e6"), plain)
    row("  a trace of 10^7 rounds", run(*LOCAL, "--trace", "0:1e7"), plain)
    for scale in (1e-3, 1e-4):
        short = {"episode_scale": scale}
        row(f"  episode_scale {scale:g}", run(*LOCAL, mechanism=short, rounds=10**7), plain)
    for out, function in (("cut-1", None), ("cut-2", "dynvcg.resume('cut-2')")):
        with subprocess.Popen(map(str, run(*LOCAL, "--out", out, "--checkpoint-every", 0))) as cut:
            while len(list(Path(out).glob("checkpoints/0*"))) < 2 and cut.poll() is None:
                time.sleep(0.01)
            cut.kill()
        command = python(function) if function else [*DYNVCG, "resume", out]
        row(f"  resume{', from Python' * bool(function)}", command, plain)
    live = run("--realtime", 10**5, "--out", "live", rounds=3 * 10**5, mechanism="fast-vcg")
    row("  3 s of real time, on Ray", live, plain)
    row("  its replay", [*DYNVCG, "replay", "live"], plain)
    row("  its replay, from Python", python("dynvcg.replay('live')"), plain)


def studies():
    usual = {"states": 4, "actions": 4, "bidders": 3, "rounds": 10**5}
    for study, replicates, extra in (
        ("tournament", 4, {"strategies": ["shade"], "profiles": 8}),
        ("audit", 4, {"bidders": ["b-1"], "strategies": ["shade"], "rivals": ["truthful"]}),
        ("sweep", 8, {"grid": {"seller.deadline": [10, 100, 1000, 10000]}}),
    ):
        keys = {"mechanism": "fast-vcg", study: {"replicates": replicates, **extra}}
        call = f"dynvcg.{study}({{}}, backend='local')"
        cost = sizes(f"{study}, local", [study, *LOCAL], call, usual, **keys)
        more = [*DYNVCG, study, scenario(**usual, **keys), "--replicates", 10 * replicates]
        row("  10x replicates", [*more, *LOCAL], cost)
        row("  10x replicates, on Ray", more, cost)
    sales, call = (
        {"states": 4, "bidders": 3, "rounds": 10**4},
        "dynvcg.compare({}, backend='local')",
    )
    sizes("compare, local", ["compare", *LOCAL], call, sales, SEALED_TINY, mechanism="fast-vcg")


def reports():
    baseline = floor()
    for name, size in (("tiny", TINY), ("usual", USUAL), ("10x bidders", {**USUAL, "bidders": 40})):
        dynvcg.run(scenario(**size, mechanism="fast-vcg"), backend="local", out=name)
        row(f"report, {name}", [*DYNVCG, "report", name], baseline)
    row("report, from Python", python("dynvcg.report('usual')"), baseline)
    row("report, with PDF figures", [*DYNVCG, "report", "usual", "--figures", "pdf"], baseline)
    row("report, comparing three", [*DYNVCG, "report", "tiny", "usual", "10x bidders"], baseline)


def fits():
    baseline, rng = floor("import numpy, pydantic, pandas"), np.random.default_rng(0)
    for rows in (100, 10**4, 10**5):
        dates = pd.date_range("2000-01-01", periods=rows, freq="h")
        prices = 50 + 10 * np.sin(np.arange(rows) / 7) + rng.normal(0, 3, rows)
        table = pd.DataFrame({"Date": dates, "Price": prices.round(2)})
        table.to_csv(f"{rows}.csv", index=False)
        table.to_excel(f"{rows}.xlsx", index=False)
        for file in (f"{rows}.csv", f"{rows}.xlsx"):
            command = [*DYNVCG, "fit", file, "--price", "Price", "--out", f"{file}.toml"]
            row(f"fit {file}", command, baseline)
    row("fit 10000.csv, from Python", python("dynvcg.fit('10000.csv', 'Price')"), baseline)


def learning():
    baseline = floor("import numpy, pydantic, numba, gymnasium")
    steps = (
        "env = dynvcg.BidderEnv({!r}); env.reset()\n"
        "for _ in range({}):\n    if env.step(-0.1)[2]: env.reset()"
    )
    file = scenario(**{**USUAL, "rounds": 10**5}, mechanism="fast-vcg")
    for count in (10, 1000, 10_000):
        row(f"BidderEnv, {count:,} steps", python(steps.format(file, count)), baseline)


def small():
    baseline = floor("import numpy, pydantic, typer")
    for command in ("--help", "strategies", "scenarios", "schema", "new new.toml", "check noisy"):
        row(command, [*DYNVCG, *command.split()], baseline)
    row("check, from Python", python("dynvcg.check('noisy')"), baseline)


PARTS = (solve, runs, features, studies, reports, fits, learning, small)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in PARTS:
            if part.__name__ in sys.argv or not sys.argv[1:]:
                part()
