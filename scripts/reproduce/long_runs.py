"""The limits in Theorem 2, measured with `sampling = "counts"` and set beside their closed form."""

import numpy as np
from closed_form import Limit
from lab import REGRETS, band, curve, decades, final, interval, market, power, run, strongest

LIES = {
    "shading by 0.9": {"name": "shade", "factor": 0.9},
    "overbidding by 1.25": {"name": "overbid", "factor": 1.25},
    "bidding 0 for 3% of the run": {"name": "sandbagger", "fraction": 0.03},
    "halving bids from mid-run": {"name": "late-switching", "fraction": 0.5, "factor": 0.5},
}
SHADING, OVERBIDDING, SANDBAGGING, _ = LIES
BRIEFLY = "bidding 0 for 10⁶ rounds"
NAMES = ("welfare", "seller", "bidders")


def counted(seed, settings, rounds):
    return market(seed, settings, rounds) | {"sampling": "counts"}


def lying(scenario, seat, lie):
    return run(scenario, {f"bidders.b{seat}.strategy": lie})


def signed(number, digits):
    return f"{number:z.{digits}f}".replace("-", "−")


def with_worst(samples, worst):
    return f"{interval(samples)} ({signed(worst(samples), 6)})"


def theorem_2(lab):
    """The default constants. The strongest bidder lies."""
    rounds = 10**8 if lab.quick else 10**12
    at = decades(6, rounds, points=4)
    lies = {name: LIES[name] for name in (SHADING, OVERBIDDING, SANDBAGGING)}
    lies[BRIEFLY] = {"name": "sandbagger", "fraction": 1 / (rounds // 10**6)}
    regrets, gains, utilities, limits, limit_gains = [], [], [], [], []
    for seed in lab.seeds(5):
        scenario = counted(seed, {}, rounds)
        liar, *_, weakest = strongest(scenario)
        played = [run(scenario), *(lying(scenario, liar, lie) for lie in lies.values())]
        honest, *lied = (curve(each, "utilities", at, liar) for each in played)
        regrets.append([curve(played[0], key, at) for key in REGRETS])
        gains.append(lied - honest)
        utilities.append([curve(each, "utilities", at, weakest) for each in played])
        limit = Limit(scenario)
        limits.append([*limit.regrets(), limit.utilities[weakest]])
        limit_gains.append([*(limit.gain(liar, LIES[name]) for name in list(lies)[:-1]), 0])
    regrets, utilities, limits = np.array(regrets), np.array(utilities), np.array(limits)
    gains = dict(zip(lies, np.swapaxes(gains, 0, 1), strict=True))
    truthfulness(lab, at, gains, np.transpose(limit_gains))
    rationality(lab, at, utilities, limits[:, 3])
    three_regrets(lab, at, regrets, limits[:, :3])
    promises_figure(lab, at, regrets[:, 0], limits[:, 0], gains, utilities)


def truthfulness(lab, at, gains, limits):
    """`gains` holds [markets, horizon] for each lie. A share of the run has one horizon only."""
    rows = [
        [
            power(at[k]),
            *(
                with_worst(gain[:, k], max) if name != SANDBAGGING or at[k] == at[-1] else ""
                for name, gain in gains.items()
            ),
        ]
        for k in range(0, len(at), 4)
    ]
    rows.append(["closed form", *(with_worst(limit, max) for limit in limits)])
    lab.table("Theorem 2: the gain from a lie", ["rounds", *gains], rows)


def rationality(lab, at, utilities, limits):
    """`utilities` is [markets, her rival's strategy, horizon], and truthful comes first."""
    rows = [
        [power(at[k]), *(with_worst(utilities[:, rival, k], min) for rival in range(3))]
        for k in range(0, len(at), 4)
    ]
    rows.append(["closed form", with_worst(limits, min), "", ""])
    header = ["rounds", "truthful rivals", "a rival who shades", "a rival who overbids"]
    lab.table("Theorem 2: the weakest bidder's utility", header, rows)


def exponent(at, averages, last):
    """Fit the size of the totals [markets, horizon] to T^x, in the two decades up to `last`."""
    fitted = (at > last / 101) & (at < last * 1.01)
    totals = np.abs(averages * at)[:, fitted]
    return interval(np.polyfit(np.log(at[fitted]), np.log(totals.T), 1)[0], 2)


def three_regrets(lab, at, regrets, limits):
    excess, rows = regrets - limits[..., None], []
    earlier = max(at[-1] / 1000, 10**8)
    titles = (f"Regret less its limit: {name}" for name in NAMES)
    with lab.figure("exponent", *titles) as panels:
        for k, (name, panel) in enumerate(zip(NAMES, panels, strict=True)):
            fits = (regrets, at[-1]), (excess, earlier), (excess, at[-1])
            ends = interval(regrets[:, k, -1], 5), interval(limits[:, k], 5)
            rows.append([name, *ends, *(exponent(at, r[:, k], last) for r, last in fits)])
            sizes = np.abs(excess[:, k])
            lines = panel.plot(at, sizes.T, color="C0", linewidth=0.9)
            lines[0].set_label("one market")
            for x, label, dashes in ((2 / 3, "2/3", "--"), (1 / 2, "1/2", ":")):
                guide = sizes[:, 4].mean() * (at[4:] / at[4]) ** (x - 1)
                panel.plot(at[4:], guide, "k", linestyle=dashes, label=f"a total of T^({label})")
            panel.set(xscale="log", yscale="log", xlabel="rounds", ylabel="size per round")
    header = ["regret", f"per round at {power(at[-1])}", "closed form", "exponent as it is"]
    spans = (f"less its limit, {power(t / 100)} to {power(t)}" for t in (earlier, at[-1]))
    lab.table("Theorem 2: the three regrets", [*header, *spans], rows)


def promises_figure(lab, at, regrets, limits, gains, utilities):
    titles = "Efficiency", "Truthfulness, in each market", "The weakest bidder, in each market"
    with lab.figure("theorem-2", *titles) as (efficiency, lies, weakest):
        band(efficiency, at, regrets, "measured")
        efficiency.axhline(0.05, color="k", linestyle="--", label="ε")
        efficiency.axhline(limits.mean(), color="k", linestyle=":", label="closed form")
        efficiency.set(xscale="log", yscale="log", xlabel="rounds")
        efficiency.set_ylabel("welfare regret per round")
        panels = {
            lies: ("gain", {name: gains[name] for name in (SHADING, OVERBIDDING, BRIEFLY)}),
            weakest: (
                "utility",
                {"truthful rivals": utilities[:, 0], "one shades": utilities[:, 1]},
            ),
        }
        for panel, (label, groups) in panels.items():
            for k, (name, curves) in enumerate(groups.items()):
                panel.plot(at, curves.T, color=f"C{k}", linewidth=0.9)[0].set_label(name)
            panel.axhline(0, color="k", linewidth=0.8)
            panel.set(xscale="log", xlabel="rounds", ylabel=f"{label} per round")
        lies.set_yscale("symlog", linthresh=1e-5)
        lies.set_ylim(-0.3, 30)  # room for the legend
        lies.set_yticks([-1e-1, -1e-3, -1e-5, 0, 1e-5, 1e-3, 1e-1])


def every_liar(lab):
    """Each bidder tries each lie. Episodes grow like k², not √k, so that there are few of them."""
    rounds = 10**9 if lab.quick else 10**15
    settings = {"episode_scale": 100, "schedule": {"name": "poster", "power": 2}}
    found, honest_least = {name: [] for name in LIES}, []
    for seed in lab.seeds(20):
        scenario = counted(seed, settings, rounds)
        limit, honest = Limit(scenario), final(run(scenario), "utilities")
        honest_least.append(honest.min())
        for name, lie in LIES.items():
            cases = []
            for seat, usual in enumerate(honest):
                utilities = final(lying(scenario, seat, lie), "utilities")
                rivals = np.delete(utilities, seat)
                cases.append([utilities[seat] - usual, limit.gain(seat, lie), rivals.min()])
            found[name].append(cases)
    rows = [["none", "", "", "", "", "", signed(min(honest_least), 5)]]
    for name, cases in found.items():
        gains, limits, rivals = np.moveaxis(cases, 2, 0)
        means = (interval(each.mean(axis=1), 5) for each in (gains, limits))
        largest = signed(gains.max(), 7), signed(np.abs(gains - limits).max(), 5)
        zeros = f"{(np.abs(limits) < 1e-9).sum()} of {limits.size}"
        rows.append([name, *means, *largest, zeros, signed(rivals.min(), 5)])
    header = ["lie", "mean gain", "closed form", "largest gain", "largest gap", "limit is 0"]
    lab.table(
        f"Every liar, after {power(rounds)} rounds", [*header, "least truthful utility"], rows
    )


CONSTANTS = {
    "none": {},
    "`episode_scale = 10000`": {"episode_scale": 10_000},
    "ε = 0.0125": {"epsilon": 0.0125},
    "ε = 0.2": {"epsilon": 0.2},
    '`bounds = "kl"`': {"bounds": "kl"},
    "`reward_term = 0.5`": {"bounds": {"name": "bernstein", "reward_term": 0.5}},
    "`pool = false`": {"pool": False},
}


def constants(lab):
    """Change one of our constants at a time. Averages over a decade leave out the first episode."""
    rounds, rows = 10**9 if lab.quick else 10**12, []
    at = rounds / np.array([100, 10, 1])

    def by_decade(scorecard, key):
        return np.diff(curve(scorecard, key, at) * at) / np.diff(at)

    for name, change in CONSTANTS.items():
        figures = []
        for seed in lab.seeds(5):
            scenario = counted(seed, {"episode_scale": 100} | change, rounds)
            liar = strongest(scenario)[0]
            honest, shaded = run(scenario), lying(scenario, liar, LIES[SHADING])
            gain = curve(shaded, "utilities", at, liar) - curve(honest, "utilities", at, liar)
            before, last = by_decade(honest, "regret_bidders") - Limit(scenario).regrets()[2]
            welfare = by_decade(honest, "regret_welfare")[-1]
            figures.append([welfare, last, 1 + np.log10(abs(last / before)), gain[0], gain[-1]])
        welfare, overcharge, exponents, *gains = np.transpose(figures)
        means = interval(welfare), interval(overcharge, 5), interval(exponents, 2)
        rows.append([name, *means, *(signed(max(each), 6) for each in gains)])
    header = ["change", "welfare regret", "overcharge", "its exponent"]
    shading = (f"largest gain by {power(horizon)}" for horizon in (at[0], at[-1]))
    lab.table("Our own constants", [*header, *shading], rows)
