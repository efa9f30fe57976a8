"""The mechanisms side by side, and fast-vcg against its targets."""

from itertools import product

import numpy as np
from lab import (
    REGRETS,
    band,
    curve,
    decades,
    final,
    interval,
    largest_regret,
    market,
    power,
    run,
    strongest,
)

import dynvcg

BUNDLED = ("carbon", "ads", "spectrum")
VERDICTS = ("holds", "unclear", "broken")
DEVIATIONS = [  # few, so that each can have enough seeds
    {"name": "sandbagger", "fraction": [0.002, 0.008]},
    {"name": "shade", "factor": [0.7, 0.9]},
    {"name": "overbid", "factor": 1.1},
]


def side_by_side(lab):
    rounds = lab.rounds(10**7)
    at, rows, found = decades(4, rounds, points=4), [], {}
    entrants = {
        "ihmdp-vcg": ("ihmdp-vcg", True),
        "ihmdp-vcg, pool = false": ({"pool": False}, True),
        "fast-vcg": ("fast-vcg", True),
        "fast-vcg, no receives": ("fast-vcg", False),
        "myopic-vcg": ("myopic-vcg", True),
        "pay-as-bid": ("pay-as-bid", True),
    }
    for label, (name, receives) in entrants.items():
        curves = []
        for seed in lab.seeds(20):
            scorecard = run(market(seed, name, rounds, receives=receives))
            regrets = np.array([curve(scorecard, key, at) for key in REGRETS])
            weakest = curve(scorecard, "utilities", at, scorecard.benchmark.utilities.argmin())
            curves.append([regrets[0], np.abs(regrets).max(axis=0), weakest])
        found[label] = np.array(curves)
        rows.append([label, *map(interval, found[label][..., -1].T)])
    titles = ["welfare regret", "largest regret", "weakest bidder's utility"]
    lab.table(f"The mechanisms after {power(rounds)} rounds", ["mechanism", *titles], rows)

    with lab.figure(
        "mechanisms", *(f"{title.capitalize()} per round" for title in titles)
    ) as panels:
        for k, panel in enumerate(panels):
            for (label, curves), dashes in zip(
                found.items(), ("-", "--", "-", "--", ":", "--"), strict=True
            ):
                band(panel, at, curves[:, k], label if k == 2 else None, linestyle=dashes)
            panel.set(xscale="log", xlabel="rounds", yscale="log" if k < 2 else "linear")
        panels[2].axhline(0, color="k", linewidth=0.8)
        panels[2].set_ylim(top=0.17)  # room for the legend

    known, unknown = found["fast-vcg"], found["fast-vcg, no receives"]
    columns = np.array([known[:, 0], unknown[:, 0], known[:, 2], unknown[:, 2]])
    rows = [[power(at[k]), *map(interval, columns[..., k])] for k in range(0, len(at), 4)]
    header = ["rounds", titles[0], "without `receives`", titles[2], "without `receives`"]
    lab.table("fast-vcg as the horizon grows", header, rows)


def hundredfold(lab):
    long = lab.rounds(10**7)
    families = {
        "uniform": (20, {}),
        "uniform, no `receives`": (20, {"receives": False}),
        "depletion": (20, {"family": "depletion"}),
        "contested": (20, {"family": "contested"}),
        "uniform, S=10 A=9 n=8": (5, {"states": 10, "bidders": 8}),
        "uniform, S=20 A=17 n=16": (5, {"states": 20, "bidders": 16}),
    }
    cases = {
        label: [market(seed, {}, long, **keys) for seed in lab.seeds(count)]
        for label, (count, keys) in families.items()
    }
    for name in BUNDLED:
        cases[f"`{name}`"] = [dynvcg.load(name, {"seed": seed}) for seed in lab.seeds(5)]
    rows = []
    for label, scenarios in cases.items():
        fast, slow = (
            [
                run(scenario, {"mechanism": {"name": name}, "rounds": rounds})
                for scenario in scenarios
            ]
            for name, rounds in (("fast-vcg", long // 100), ("ihmdp-vcg", long))
        )
        columns = (
            *([final(p, "regret_welfare") for p in played] for played in (fast, slow)),
            *([largest_regret(p) for p in played] for played in (fast, slow)),
            [curve(p, "utilities", 10**4, p.benchmark.utilities.argmin()) for p in fast],
        )
        rows.append([label, *map(interval, np.array(columns) / fast[0].auction.span)])
    fast, slow = f"fast-vcg at {power(long // 100)}", f"ihmdp-vcg at {power(long)}"
    header = ["markets", f"welfare regret, {fast}", slow, f"largest regret, {fast}", slow]
    lab.table("A hundredth of the rounds", [*header, "weakest bidder, fast-vcg at 10⁴"], rows)


def crowds(lab):
    """The winner's curse in prices, and what the default rule leaves of it."""
    rows = []
    sizes = (16, 10**4), (30, 10**4), (50, 10**4), (50, 10**5), (200, 5000)
    for family, (bidders, rounds) in product(("uniform", "contested"), sizes):
        rows.append([family, bidders, f"{rounds:,}"])
        for price in ("point", "shrunk"):
            mechanism = {"name": "fast-vcg", "price": price}
            played = [
                run(market(seed, mechanism, rounds, bidders, family=family))
                for seed in lab.seeds(20)
            ]
            totals = [final(scorecard, "utilities").sum() for scorecard in played]
            rows[-1] += [interval(totals, 3), f"{min(totals):z.3f}".replace("-", "−")]
        rows[-1].append(interval([scorecard.benchmark.utilities.sum() for scorecard in played], 3))
    header = ["n", "rounds", "`point`", "its worst run", "`shrunk`", "its worst run", "offline VCG"]
    lab.table("All bidders' utility together, under fast-vcg", ["family", *header], rows)


def audits(lab):
    """With one finalist, the gain on fresh seeds is unbiased."""
    rounds, rows = 10**4 if lab.quick else 10**6, []
    for receives in (True, False):
        found, verdicts = [], []
        for seed in lab.seeds(20):
            scenario = market(seed, "fast-vcg", rounds, receives=receives)
            summary = dynvcg.audit(
                scenario,
                f"b{strongest(scenario)[seed % 3]}",
                strategies=DEVIATIONS,
                rivals=["truthful"],
                replicates=2 if lab.quick else 60,
                overrides={"audit.finalists": 1, "audit.search_replicates": 1 if lab.quick else 12},
                backend="local",
                progress=False,
            ).summary
            found.append(summary["deviations"][0])
            verdicts.append(summary["promises"]["truthfulness"]["verdict"])
        gains = [deviation["gain"] for deviation in found]
        worst = found[seed := int(np.argmax(gains))]
        case = (
            f"{worst['gain']:.4f} ± {worst['ci'][1] - worst['gain']:.4f}: "
            f"`{worst['strategy']}` by {worst['bidder']} in market {seed}"
        )
        counts = map(verdicts.count, VERDICTS)
        rows.append(["declared" if receives else "not declared", interval(gains), *counts, case])
    header = ["`receives`", "mean gain", *VERDICTS, "largest gain"]
    lab.table(f"Gains that audits of fast-vcg find at {power(rounds)} rounds", header, rows)


def worst_market(lab):
    """A closer look at the bidder who gains most in `audits`, on other seeds."""
    deviations = dynvcg.audit(
        market(6, "fast-vcg", 10**4 if lab.quick else 10**6),
        "b1",
        strategies=[
            {"name": "sandbagger", "fraction": [0.001, 0.003, 0.01]},
            {"name": "shade", "factor": [0.7, 0.8]},
        ],
        rivals=["truthful"],
        replicates=2 if lab.quick else 150,
        seed=77,
        overrides={"audit.search_replicates": 1 if lab.quick else 20},
        backend="local",
        progress=False,
    ).deviations
    rows = [
        [f"`{row.strategy}`", f"{row.gain:.4f} ± {row.high - row.gain:.4f}"]
        for row in deviations.itertuples()
    ]
    lab.table("Bidder b1 in market 6", ["deviation", "gain"], rows)


def myopia(lab):
    """Welfare lost in the second half of a run, when the values have long been learned."""
    rounds = lab.rounds(4 * 10**6)
    horizons = (1, 1.5, 2, 5)
    mechanisms = [*({"name": "myopic-vcg", "horizon": h} for h in horizons), {"name": "fast-vcg"}]
    rows = []
    for name in BUNDLED:
        rows.append([f"`{name}`"])
        for mechanism in mechanisms:
            lost = []
            for seed in lab.seeds(5):
                played = run(name, {"mechanism": mechanism, "rounds": rounds, "seed": seed})
                half, whole = curve(played, "regret_welfare", np.array([rounds / 2, rounds]))
                lost.append(100 * (2 * whole - half) / played.benchmark.welfare)
            rows[-1].append(interval(lost, 1))
    header = ["scenario", *(f"H = {horizon}" for horizon in horizons), "fast-vcg"]
    lab.table("Welfare lost to myopia, in % of offline VCG's", header, rows)
