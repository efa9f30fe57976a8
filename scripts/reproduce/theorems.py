"""The poster's two theorems, and the orders of its regret bounds."""

from dataclasses import replace

import numpy as np
from lab import REGRETS, band, curve, decades, final, interval, market, power, run, strongest

import dynvcg
from dynvcg.mechanisms.ihmdp import IhmdpVcg
from dynvcg.mechanisms.offline import solve, welfare_tables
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


def lasting_regrets(scenario):
    """The three regrets per round of a seller who knows everything but keeps the floor δ."""
    model, best = dynvcg.load(scenario).model, dynvcg.solve(scenario)
    delta = IhmdpVcg.epsilon * model.alpha / len(model.auction.actions)
    lp = OccupancyLP(model.kernel, model.kernel, delta)
    tables = welfare_tables(model.seller_rewards, model.rewards)
    welfare, *without = (np.vdot(lp.maximise(table), table) for table in tables)
    bidders = best.utilities.sum() - (welfare - np.array(without)).sum()
    return np.array([best.welfare - welfare, best.welfare - welfare - bidders, bidders])


def theorem_2(lab):
    rounds = lab.rounds(10**9)
    at = decades(5, rounds, points=4)
    regrets, lasting, gains, weakest, beside_liar = [], [], [], [], []
    for seed in lab.seeds(5):
        scenario = market(seed, "ihmdp-vcg", rounds)
        first, *_, last = strongest(scenario)
        honest = run(scenario)
        shaded = run(scenario, {f"bidders.b{first}.strategy": {"name": "shade", "factor": 0.9}})
        regrets.append([curve(honest, key, at) for key in REGRETS])
        lasting.append(lasting_regrets(scenario))
        gains.append(curve(shaded, "utilities", at, first) - curve(honest, "utilities", at, first))
        weakest.append(curve(honest, "utilities", at, last))
        beside_liar.append(curve(shaded, "utilities", at, last))
    regrets, lasting = np.array(regrets), np.array(lasting)

    columns = np.array([regrets[:, 0], gains, weakest, beside_liar])
    worst = np.array([np.max(gains, axis=0), np.min([weakest, beside_liar], axis=(0, 1))])
    rows = [
        [
            power(at[k]),
            *map(interval, columns[..., k]),
            *(f"{x:z.4f}".replace("-", "−") for x in worst[:, k]),
        ]
        for k in range(4, len(at), 4)
    ]
    header = ["rounds", "welfare regret", "gain from shading by 0.9", "weakest bidder's utility"]
    lab.table(
        "Theorem 2", [*header, "hers, with a shading rival", "largest gain", "least utility"], rows
    )

    titles = "Efficiency: welfare regret", "Truthfulness: gain from shading", "The weakest bidder"
    with lab.figure("theorem-2", *titles) as (efficiency, truthfulness, rationality):
        band(efficiency, at, regrets[:, 0], "measured")
        efficiency.axhline(0.05, color="k", linestyle="--", label="ε")
        efficiency.axhline(lasting[:, 0].mean(), color="k", linestyle=":", label="the cost of δ")
        efficiency.set(xscale="log", yscale="log", xlabel="rounds", ylabel="per round")
        late = slice(4, None)  # before that, the free first episode is most of the run
        band(truthfulness, at[late], columns[1, :, late])
        band(rationality, at[late], columns[2, :, late], "utility among truthful rivals")
        band(rationality, at[late], columns[3, :, late], "with a shading rival")
        for panel in (truthfulness, rationality):
            panel.axhline(0, color="k", linewidth=0.8)
            panel.set(xscale="log", xlabel="rounds")
    exponents(lab, at, np.abs(regrets - lasting[..., None]) * at, lasting)


def exponents(lab, at, excess, lasting):
    """Fit `excess` [markets, regret, horizon] to T^x over the last two decades, in each market."""
    fitted, rows = at >= at[-1] / 101, []
    names = ("welfare", "seller", "bidders")
    with lab.figure("exponent", *(f"Regret beyond the ε term: {n}" for n in names)) as panels:
        for k, (name, panel) in enumerate(zip(names, panels, strict=True)):
            slopes = np.polyfit(np.log(at[fitted]), np.log(excess[:, k, fitted].T), 1)[0]
            rows.append([name, interval(lasting[:, k]), interval(slopes, 2), "0.67"])
            band(panel, at[4:], np.log10(excess[:, k, 4:]), "measured")
            start = np.log10(excess[:, k, fitted][:, 0]).mean()
            bound = start + 2 / 3 * np.log10(at[fitted] / at[fitted][0])
            panel.plot(at[fitted], bound, "k--", label="slope 2/3")
            panel.set(xscale="log", xlabel="rounds", ylabel="log₁₀ of its size")
    header = ["regret", "ε term, per round", "fitted exponent", "the paper's bound"]
    lab.table("Regret beyond the ε term", header, rows)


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
