"""The mechanisms side by side, and what myopia costs."""

import numpy as np
from lab import (
    REGRETS,
    band,
    curve,
    decades,
    interval,
    market,
    power,
    run,
)

BUNDLED = ("carbon", "ads", "spectrum")


def side_by_side(lab):
    rounds = lab.rounds(10**7)
    at, rows, found = decades(4, rounds, points=4), [], {}
    entrants = {
        "ihmdp-vcg": ("ihmdp-vcg", True),
        "ihmdp-vcg, pool = false": ({"pool": False}, True),
        "fast-vcg": ("fast-vcg", True),
        "optimistic-vcg": ("optimistic-vcg", True),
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


def myopia(lab):
    """Welfare lost in the second half of a run, when the values have long been learned."""
    rounds = 200 if lab.quick else 4 * 10**6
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
