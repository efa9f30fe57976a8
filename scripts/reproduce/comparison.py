"""The mechanisms side by side, and fast-vcg against its targets."""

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


def side_by_side(lab):
    rounds = lab.rounds(10**7)
    at, rows, found = decades(4, rounds, points=4), [], {}
    entrants = {
        "ihmdp-vcg": ("ihmdp-vcg", True),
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

    with lab.figure("mechanisms", *(f"{title.capitalize()} a round" for title in titles)) as panels:
        for k, panel in enumerate(panels):
            for (label, curves), dashes in zip(
                found.items(), ("-", "-", "--", ":", "--"), strict=True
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


def audits(lab):
    """The finalist that led the search has an unbiased gain. The best of the three has not."""
    rounds, rows = 10**4 if lab.quick else 10**6, []
    for name, receives, count in (("fast-vcg", True, 20), ("fast-vcg", False, 10)):
        leaders, best, broken = [], [], 0
        for seed in lab.seeds(count):
            scenario = market(seed, name, rounds, receives=receives)
            summary = dynvcg.audit(
                scenario,
                f"b{strongest(scenario)[seed % 3]}",
                rivals=["truthful"],
                replicates=2 if lab.quick else 10,
                backend="local",
                progress=False,
            ).summary
            deviations = summary["deviations"]
            leaders.append(max(deviations, key=lambda found: found["search_gain"])["gain"])
            best.append(deviations[0]["gain"])
            broken += summary["promises"]["truthfulness"]["verdict"] == "broken"
        label = name + ", no `receives`" * (not receives)
        figures = interval(leaders), interval(best), f"{max(best):.4f}"
        rows.append([label, *figures, f"{broken} of {len(best)}"])
    header = ["mechanism", "the search's leader", "best finalist", "in the worst market"]
    lab.table(f"Gains that audits find at {power(rounds)} rounds", [*header, '"broken"'], rows)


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
