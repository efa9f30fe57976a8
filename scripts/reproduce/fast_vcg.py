"""How fast `fast-vcg` learns, and whether truthful bidders lose under it."""

import numpy as np
from lab import curve, decades, final, interval, largest_regret, market, power, run

import dynvcg
from dynvcg.study.common.statistics import estimate


def with_worst(samples):
    return f"{interval(samples)} ({max(samples):.3f})"


def regret(lab):
    rows = []
    for bidders, rounds in ((3, 10**4), (50, 10**5), (200, 10**6)):
        bidders, rounds = (min(bidders, 8), 200) if lab.quick else (bidders, rounds)
        cases = [(family, "fast-vcg", True) for family in ("uniform", "contested", "depletion")]
        cases += [("uniform", "fast-vcg", False), ("uniform", "optimistic-vcg", True)]
        for family, name, receives in cases:
            count = (
                100
                if bidders == 3
                else 30
                if (receives and name == "fast-vcg") or bidders < 200
                else 5
            )
            played = [
                run(market(seed, name, rounds, bidders, family=family, receives=receives))
                for seed in lab.seeds(count)
            ]
            label = family + ", no `receives`" * (not receives) + f", `{name}`" * (name[0] == "o")
            welfare = [final(scorecard, "regret_welfare") for scorecard in played]
            largest = [largest_regret(scorecard) for scorecard in played]
            rows.append([bidders, power(rounds), label, with_worst(welfare), with_worst(largest)])
    for name in ("carbon", "ads", "spectrum"):
        keys = ({"mechanism": "fast-vcg", "rounds": 10**4, "seed": s} for s in lab.seeds(100))
        played = [run(name, overrides) for overrides in keys]
        span = played[0].auction.span
        welfare = [final(scorecard, "regret_welfare") / span for scorecard in played]
        largest = [largest_regret(scorecard) / span for scorecard in played]
        rows.append([3, power(10**4), f"`{name}`", with_worst(welfare), with_worst(largest)])
    header = ["bidders", "rounds", "markets", "welfare regret (worst)", "largest regret (worst)"]
    lab.table("fast-vcg's regret", header, rows)


def river_swim(states=6):
    """Swimming right is slow and earns nothing until the last state. Left earns a little."""
    kernel = np.zeros((states, 2, states))
    for state in range(states):
        kernel[state, 0, max(state - 1, 0)] = 1
        for step, chance in ((-1, 0.05), (0, 0.6), (1, 0.35)):
            kernel[state, 1, min(max(state + step, 0), states - 1)] += chance
    kernel[0, 1, :2], kernel[-1, 1, -2:] = (0.4, 0.6), (0.4, 0.6)
    values = np.zeros((states, 2))
    values[0, 0], values[-1, 1] = 0.005, 1
    return {
        "mechanism": "fast-vcg",
        "market": {"transitions": kernel, "smoothing": 0.01},
        "bidders": [{"name": "swimmer", "rewards": values}],
    }


def horizons(lab):
    rounds = lab.rounds(10**7)
    at, seeds = decades(4, rounds), lab.seeds(30)
    quiet = {"noise": {"relative": 0.2}, "value_range": [0, 100]}
    cases = {
        "uniform": [market(seed, "fast-vcg", rounds) for seed in seeds],
        "no `receives`": [market(seed, "fast-vcg", rounds, receives=False) for seed in seeds],
        "quiet, wide range": [market(seed, "fast-vcg", rounds) | quiet for seed in seeds],
        "RiverSwim": [river_swim() | {"seed": seed, "rounds": rounds} for seed in seeds],
    }
    columns = [
        np.transpose([curve(run(dynvcg.load(each)), "regret_welfare", at) for each in scenarios])
        for scenarios in cases.values()
    ]
    rows = [[power(t), *(with_worst(column[k]) for column in columns)] for k, t in enumerate(at)]
    lab.table("fast-vcg's welfare regret as the horizon grows", ["rounds", *cases], rows)


def rationality(lab):
    """Each bidder's mean utility over seeds, in each market."""
    rows = []
    for bidders, rounds, receives in ((3, 10**4, True), (3, 10**4, False), (50, 10**4, True)):
        rounds = 200 if lab.quick else rounds
        utilities = np.hstack(
            [
                [
                    final(run(scenario, {"seed": seed}), "utilities")
                    for seed in lab.seeds(20 if bidders == 3 else 10)
                ]
                for k in lab.seeds(30)
                for scenario in [market(k, "fast-vcg", rounds, bidders, receives=receives)]
            ]
        )
        mean, _, high = estimate(utilities, level=0.05 / utilities.shape[1])
        lowest = (f"{x:z.4f}".replace("-", "−") for x in (mean.min(), utilities.min()))
        below = f"{(high < 0).sum()} of {len(mean):,}"
        rows.append([bidders, "public" if receives else "not public", *lowest, below])
    header = ["bidders", "`receives`", "lowest mean utility", "lowest in one run"]
    lab.table("Truthful bidders at 10⁴ rounds", [*header, "significantly below 0"], rows)
