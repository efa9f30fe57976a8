"""Theorem 1, and IHMDP-VCG in runs of up to 10⁷ rounds."""

from dataclasses import replace

import numpy as np
from lab import REGRETS, band, final, interval, market, power, run, strongest

from dynvcg.mechanisms.offline import solve
from dynvcg.model.random_markets import FAMILIES, random_model
from dynvcg.planning.highs import OccupancyLP


def theorem_1(lab):
    rows = []
    for family in FAMILIES:
        errors, gains, utilities, moved = [], [], [], []
        for seed in lab.seeds(100):
            model, rng = random_model(seed, family=family), np.random.default_rng(seed)
            total = model.rewards.sum(axis=0)
            best = np.vdot(OccupancyLP(model.kernel, model.kernel, 0).maximise(total), total)
            errors.append(abs(solve(model).welfare - best))
            values, *truthful = model.rewards
            for rivals in (truthful, rng.random((2, 4, 4))):
                lies = values * rng.uniform(0, 2, (10, 4, 4)), rng.random((10, 4, 4))
                reports = (values, *np.concatenate(lies))
                outcomes = [solve(replace(model, rewards=np.array([r, *rivals]))) for r in reports]
                honest, *lying = (np.vdot(o.occupancy, values) - o.prices[0] for o in outcomes)
                utilities.append(honest)
                gains.append(max(lying) - honest)
                moved += [(o.policy != outcomes[0].policy).any() for o in outcomes[1:]]
        figures = (f"{x:z.0e}" for x in (max(errors), max(gains), min(utilities)))
        rows.append([family, *figures, f"{sum(moved):,} of {len(moved):,}"])
    header = ["family", "largest gap to HiGHS's welfare", "largest gain from a misreport"]
    lab.table("Theorem 1", [*header, "least truthful utility", "misreports that moved π"], rows)


def sandbagging(lab):
    rows = []
    for rounds in sorted({lab.rounds(10**6), lab.rounds(10**7)}):
        gains = []
        for seed in lab.seeds(20):
            scenario = market(seed, "ihmdp-vcg", rounds)
            seat = strongest(scenario)[0]
            strategies = ("truthful", {"name": "sandbagger", "fraction": 0.03})
            played = (run(scenario, {f"bidders.b{seat}.strategy": s}) for s in strategies)
            honest, sandbagged = (final(scorecard, "utilities")[seat] for scorecard in played)
            gains.append(sandbagged - honest)
        pays = f"{sum(gain > 0 for gain in gains)} of {len(gains)}"
        rows.append([power(rounds), interval(gains), f"{max(gains):.4f}", pays])
    lab.table("Sandbagging", ["rounds", "mean gain", "largest gain", "markets where it paid"], rows)


def epsilon_and_n(lab):
    rounds = lab.rounds(10**7)
    cases = {
        "ε": {e: ({"epsilon": e}, 3) for e in (0.0125, 0.025, 0.05, 0.1, 0.2, 0.4)},
        "n": {n: ({}, n) for n in (2, 4, 8, 16)},
        "`pool = false`, n": {n: ({"pool": False}, n) for n in (2, 4, 8, 16)},
    }
    rows = []
    titles = "Regret per round against ε", "Against n", "Against n, with pool = false"
    with lab.figure("epsilon-and-n", *titles) as panels:
        for panel, (symbol, grid) in zip(panels, cases.items(), strict=True):
            found = np.empty((len(lab.seeds(10)), len(grid), 3))
            for k, (value, (settings, bidders)) in enumerate(grid.items()):
                for seed in lab.seeds(10):
                    scorecard = run(market(seed, settings, rounds, bidders))
                    found[seed, k] = [final(scorecard, key) for key in REGRETS]
                rows.append([f"{symbol} = {value}", *map(interval, found[:, k].T)])
            for column, name in ((0, "welfare"), (2, "bidders")):
                band(panel, list(grid), found[..., column], name, marker="o")
            panel.set(xscale="log", yscale="log", xlabel=symbol[-1])
            panel.set_xticks(list(grid), map(str, grid))
            panel.set_xticks([], minor=True)
    header = ["setting", "welfare regret", "seller's", "bidders'"]
    lab.table(f"ε and n, after {power(rounds)} rounds", header, rows)
