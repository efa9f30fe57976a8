"""What a bidder gains by lying to `fast-vcg`."""

import numpy as np
from lab import final, interval, market, power, run, strongest

import dynvcg

AUDITED = {  # the number of markets, their bidders, and whether `receives` is public
    "3 bidders": (8, 3, True),
    "3 bidders, no `receives`": (6, 3, False),
    "20 bidders": (4, 20, True),
    "50 bidders": (2, 50, True),
}
FAMILIES = ("uniform", "contested", "depletion")
VERDICTS = ("broken", "unclear", "holds")


class BacksTheLeader(dynvcg.Strategy):
    """From round 2,000, she claims to value the allocation in which the best rival wins."""

    def bid_many(self, outcomes):
        return np.where((outcomes.allocation == 0) & (outcomes.round >= 2000), 0.3, outcomes.value)


class HidesEarly(dynvcg.Strategy):
    """She bids 0 in the second state, for the first 1% of the run."""

    def bid_many(self, outcomes):
        early = outcomes.round < self.horizon / 100
        return np.where(early & (outcomes.state == 1), 0, outcomes.value)


class OverbidsLate(dynvcg.Strategy):
    """In the second half of the run she bids 1 for the lot in the second state."""

    def bid_many(self, outcomes):
        late = (outcomes.round >= self.horizon / 2) & (outcomes.state == 1)
        return np.where(late & outcomes.lookup(self.stakes), 1, outcomes.value)


SURE_LOSER = {
    "rounds": 100_000,
    "market": {"states": 1, "actions": 4},
    "bidders": [
        {"name": name, "rewards": row[None]}
        for name, row in zip(["a", "b", "c", "liar"], np.diag([0.6, 0.57, 0.56, 0.1]), strict=True)
    ],
}
TIED_RIVALS = {
    "rounds": 300_000,
    "market": {"states": 2, "items": {"lot": 1}, "transitions": np.full((2, 2), 0.5)},
    "bidders": [
        {"name": "big", "values": {"lot": [0.75, 0]}, "noise": "none"},
        {"name": "small", "count": 6, "values": {"lot": [0, 0.25]}},
        {"name": "liar", "values": {"lot": [1, 0.42]}},
    ],
}
SECOND_BEST = {
    "market": {"states": 1, "items": "lot", "transitions": [[1]]},
    "bidders": [
        {"name": "best", "values": {"lot": 0.6}},
        {"name": "liar", "values": {"lot": 0.55}},
    ],
}
OVERBIDS_AND_DELAYS = {  # the lie with the largest gain in `audits`, which is in market 7
    "name": "lie",
    "rules": [{"states": ["s1"], "bid": 1}, {"states": ["s0"], "delay": 3000}],
}


def gain(scenario, lie, keys, seeds):
    """The gain of the last bidder."""
    key = f"bidders.{scenario['bidders'][-1]['name']}.strategy"

    def utility(strategy, seed):
        return final(run(scenario, keys | {"seed": seed, key: strategy}), "utilities")[-1]

    return interval([utility(lie, seed) - utility("truthful", seed) for seed in seeds])


def by_horizon(lab):
    half, most = ({"name": "shade", "factor": factor} for factor in (0.5, 0.8))
    cases = {
        "the audits' best lie, on new seeds": (audit_market(7, 3, True), OVERBIDS_AND_DELAYS, 100),
        "the second best, 0.55 against 0.6, shades by 0.5": (SECOND_BEST, half, 20),
        "the winner against six tied rivals shades by 0.8": (TIED_RIVALS, most, 60),
    }
    horizons = [100] if lab.quick else [10**4, 10**5, 10**6]
    settings = [{"mechanism": "fast-vcg", "rounds": rounds} for rounds in horizons]
    rows = [
        [name, *(gain(scenario, lie, keys, lab.seeds(count)) for keys in settings)]
        for name, (scenario, lie, count) in cases.items()
    ]
    lab.table("Lies by horizon", ["lie", *map(power, horizons)], rows)


def known_lies(lab):
    cases = {
        "a sure loser backs the leader": (SURE_LOSER, BacksTheLeader),
        "against six tied rivals, she hides early": (TIED_RIVALS, HidesEarly),
        "the same, shading by 0.8": (TIED_RIVALS, "shade"),
        "the same, overbidding late": (TIED_RIVALS, OverbidsLate),
    }
    mechanisms = {
        "`fast-vcg`": ({"name": "fast-vcg"}, 300),
        "with `explore = 0.2`": ({"name": "fast-vcg", "explore": 0.2}, 100),
        "with `pool = false`": ({"name": "fast-vcg", "pool": False}, 100),
        "`optimistic-vcg`": ({"name": "optimistic-vcg"}, 100),
    }
    short = {"rounds": 100} if lab.quick else {}
    settings = [({"mechanism": each} | short, lab.seeds(n)) for each, n in mechanisms.values()]
    rows = [[name, *(gain(*case, *each) for each in settings)] for name, case in cases.items()]
    regrets = (
        [
            final(run(market(seed, mechanism, 10**4), short), "regret_welfare")
            for seed in lab.seeds(100)
        ]
        for mechanism, _ in mechanisms.values()
    )
    rows.append(["welfare regret in `uniform` markets at 10⁴", *map(interval, regrets)])
    lab.table("Lies that pay under the optimistic learner", ["lie", *mechanisms], rows)


def audit_market(seed, bidders, receives):
    shape = {"states": 2, "family": FAMILIES[seed % 3], "receives": receives}
    return market(seed, "fast-vcg", 10**4, bidders, **shape)


def audited(lab, seed, bidders, receives):
    """The summary of one audit: of the strongest bidder or, for an odd seed, the second."""
    scenario = audit_market(seed, bidders, receives) | ({"rounds": 200} if lab.quick else {})
    return dynvcg.audit(
        scenario,
        f"b{strongest(scenario)[seed % 2]}",
        strategies=[{"name": "shade", "factor": 0.8}],
        rivals="truthful",
        effort=0 if lab.quick else 0.1,
        overrides={"audit.replicates": 2, "audit.most_replicates": 2} if lab.quick else {},
        backend="local",
        progress=False,
    ).summary


def with_interval(row, key):
    return f"{row[key]:z.4f} ± {row['ci'][1] - row[key]:.4f}".replace("-", "−")


def audit_row(summaries):
    lies = [summary["deviations"][0] for summary in summaries]
    best = max(lies, key=lambda lie: lie["gain"])
    harmed = min((each["rationality"][0] for each in summaries), key=lambda row: row["utility"])
    verdicts = [summary["promises"]["truthfulness"]["verdict"] for summary in summaries]
    return [
        ", ".join(str(verdicts.count(verdict)) for verdict in VERDICTS),
        interval([lie["gain"] for lie in lies]),
        with_interval(best, "gain"),
        best["sentence"],
        with_interval(harmed, "utility"),
    ]


def audits(lab):
    rows, everything = [], []
    for name, (count, *kind) in list(AUDITED.items())[: 2 if lab.quick else None]:
        found = [audited(lab, len(everything) + k, *kind) for k in lab.seeds(count)]
        rows.append([name, *audit_row(found)])
        everything += found
    header = ["markets", ", ".join(VERDICTS), "mean gain", "largest gain", "that lie"]
    rows.append(["all", *audit_row(everything)])
    lab.table("Audits of fast-vcg", [*header, "lowest truthful utility"], rows)
