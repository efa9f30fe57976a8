"""Sealed-bid auctions against their closed forms, and against Banchio and Skrzypacz's result."""

import numpy as np
from lab import band, curve, final, interval, power, run


def one_item(mechanism, values, strategy, rounds, seed, **keys):
    """A scenario with one state. `values` has each bidder's mean value."""
    bidders = [
        {"name": f"b{seat}", "values": {"lot": value}, "strategy": strategy}
        for seat, value in enumerate(values)
    ]
    rules = {"mechanism": mechanism, "noise": "none", "value_range": [0, 1]}
    rules |= {"market": {"items": {"lot": 1}}, "bidders": bidders}
    return {"rounds": rounds, "seed": seed, **rules, **keys}


def textbook(lab):
    rounds, rows = lab.rounds(10**7) // 10, []
    shading, reserve = {"name": "shade", "factor": 0.9}, {"name": "second-price", "reserve": 0.5}
    cases = {  # the closed forms of revenue and welfare come last
        "second price, ten truthful bidders": ("second-price", 10, "truthful", 9 / 11, 10 / 11),
        "first price, ten who bid 9/10 of the value": ("first-price", 10, shading, 9 / 11, 10 / 11),
        "second price, two truthful, reserve 1/2": (reserve, 2, "truthful", 5 / 12, 7 / 12),
    }
    drawn = {"noise": "uniform", "value_known": "before"}
    for label, (mechanism, bidders, strategy, *exact) in cases.items():
        facts = mechanism, [0.5] * bidders, strategy, rounds
        runs = [run(one_item(*facts, seed, **drawn)) for seed in lab.seeds(10)]
        rows.append([label])
        for key, answer in zip(("revenue", "welfare"), exact, strict=True):
            rows[-1] += [interval([final(each, key) for each in runs], 5), f"{answer:.5f}"]
    header = ["auction", "revenue", "closed form", "welfare", "closed form"]
    lab.table("Sealed bids against their closed forms", header, rows)


def q_learners(lab):
    rounds, rows = 10**4 if lab.quick else 10**6, []
    auctions = {
        "first price": "first-price",
        "first price, told the bid to win": {"name": "first-price", "feedback": "bid-to-win"},
        "second price": "second-price",
    }
    edges = np.linspace(0, rounds, 11)[1:]
    titles = "Revenue per round, in each tenth of the run", "Revenue in the last tenth, by seed"
    with lab.figure("q-learners", *titles) as (over_time, by_seed):
        for (label, mechanism), style in zip(auctions.items(), ("-", "--", ":"), strict=True):
            runs = (run(one_item(mechanism, [1, 1], "q-learner", rounds, s)) for s in lab.seeds(30))
            totals = [edges * curve(each, "revenue", edges) for each in runs]
            tenths = np.diff(totals, prepend=0) / edges[0]
            last = np.sort(tenths[:, -1])
            low = f"{(last < 0.5).sum()} of {len(last)}"
            rows.append([label, interval(last, 3), f"{last[0]:.3f}", f"{last[-1]:.3f}", low])
            band(over_time, edges, tenths, linestyle=style)
            by_seed.plot(range(1, len(last) + 1), last, label=label, linestyle=style)
        over_time.set(xlabel="rounds", ylim=(0, 1))
        by_seed.set(xlabel="seeds, sorted by revenue", ylim=(0, 1))
    header = ["auction", "revenue", "lowest", "highest", "seeds below 0.5"]
    lab.table(f"Two Q-learners, in the last tenth of {power(rounds)} rounds", header, rows)
