"""What late bids, lost bids and a ring do to each mechanism."""

import numpy as np
from lab import final, interval, market, power, run, strongest


def changes(first, second):
    """Overrides, by name, given the two strongest bidders."""
    link = f"bidders.b{first}.network"
    ring = {
        f"bidders.b{i}.{key}": "ring" for i in (first, second) for key in ("strategy", "coalition")
    }
    return {
        "delay 1,000": {link: {"delay": 1000}},
        "delay 1,000, deadline 2,000": {link: {"delay": 1000}, "seller.deadline": 2000},
        "delay 100,000": {link: {"delay": 100_000}},
        "loss 10%": {link: {"loss": 0.1}},
        "loss 30%": {link: {"loss": 0.3}},
        "loss 30%, ignored": {link: {"loss": 0.3}, "seller.missing": "ignore"},
        "ring of two": ring,
    }


def frictions(lab):
    rounds, rows = lab.rounds(10**7), []
    for name, horizon in (("ihmdp-vcg", rounds), ("fast-vcg", rounds // 10)):
        effects = {}
        for seed in lab.seeds(10):
            scenario = market(seed, name, horizon)
            first, second, _ = strongest(scenario)
            usual = run(scenario)
            for label, overrides in changes(first, second).items():
                changed = run(scenario, overrides)
                welfare, revenue, utilities = (
                    final(changed, key) - final(usual, key)
                    for key in ("welfare", "revenue", "utilities")
                )
                own = utilities[first] + utilities[second] * label.startswith("ring")
                effects.setdefault(label, []).append([welfare, revenue, own])
        run_name = f"{name}, {power(horizon)}"
        rows += [[run_name, k, *map(interval, np.transpose(v))] for k, v in effects.items()]
    header = ["run", "change", "welfare", "revenue", "her utility, or the ring's"]
    lab.table("Delay, loss and a ring", header, rows)
