"""What a bidder gains by lying to `fast-vcg`."""

import re

import numpy as np
from lab import final, interval, market, run

import dynvcg

SIMPLE_LIES = [
    {"name": "shade", "factor": [0.8, 0.95]},
    {"name": "sandbagger", "fraction": [0.002, 0.008]},
    {"name": "overbid", "factor": 1.05},
    {"name": "late-switching", "fraction": 0.8, "factor": 0.5},
]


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

    def utility(scenario, mechanism, seed, strategy):
        keys = {"mechanism": mechanism, "seed": seed, "bidders.liar.strategy": strategy}
        return final(run(scenario, keys), "utilities")[-1]

    def gain(scenario, lie, mechanism, count):
        return interval(
            [
                utility(scenario, mechanism, seed, lie)
                - utility(scenario, mechanism, seed, "truthful")
                for seed in lab.seeds(count)
            ]
        )

    rows = [[name, *(gain(*case, *m) for m in mechanisms.values())] for name, case in cases.items()]
    regrets = (
        [final(run(market(seed, mechanism, 10**4)), "regret_welfare") for seed in lab.seeds(100)]
        for mechanism, _ in mechanisms.values()
    )
    rows.append(["welfare regret in `uniform` markets at 10⁴", *map(interval, regrets)])
    lab.table("Lies that pay under the optimistic learner", ["lie", *mechanisms], rows)


def simple_lies(lab):
    """Search all three bidders' lies in each market, and measure the best one on fresh seeds."""
    rounds, rows = 10**3 if lab.quick else 10**5, []

    def audit(scenario, bidder, lies, searched, fresh):
        keys = {"audit.finalists": 1, "audit.search_replicates": 1 if lab.quick else searched}
        options = {"rivals": "truthful", "overrides": keys, "progress": False}
        options |= {"replicates": 2 if lab.quick else fresh, "backend": "local"}
        return dynvcg.audit(scenario, bidder, strategies=lies, **options)

    for receives, markets in ((True, 20), (False, 6)):
        found = []
        for seed in lab.seeds(markets):
            scenario = market(seed, "fast-vcg", rounds, receives=receives)
            best = audit(scenario, None, SIMPLE_LIES, 12, 2).search.iloc[0]
            settings = re.findall(r"(\w+)=([\d.]+)", best["strategy"])
            lie = {"name": best["family"], **{key: float(value) for key, value in settings}}
            again = audit(scenario | {"seed": 1000 + seed}, best["bidder"], [lie], 1, 150)
            found.append(again.deviations.iloc[0])
        gains = np.array([row["gain"] for row in found])
        worst = found[gains.argmax()]
        case = f"{worst['gain']:.4f} ± {worst['high'] - worst['gain']:.4f}, `{worst['strategy']}`"
        under = (f"{(gains < limit).sum()} of {len(gains)}" for limit in (0.002, 0.005))
        rows.append(["public" if receives else "not public", interval(gains), *under, case])
    header = ["`receives`", "mean gain", "under 0.002", "under 0.005", "largest gain"]
    lab.table("The best simple lie at 10⁵ rounds", header, rows)
