"""How well `fast-vcg` learns markets whose allocations are too many to list."""

import time

import numpy as np
from lab import final, run

STATES = 3


def scenario(rng, items, bidders, high, by_units_sold=False):
    def matrix():
        return rng.dirichlet(np.ones(STATES), STATES)

    moves = {"unsold": matrix(), "sold": matrix()}
    if by_units_sold:  # the effect of sales grows with their square
        shares = np.linspace(0, 1, sum(items.values()) + 1) ** 2
        moves = {"by_units_sold": [(1 - x) * moves["unsold"] + x * moves["sold"] for x in shares]}
    return {
        "mechanism": "fast-vcg",
        "value_range": [0, high],
        "market": {"states": STATES, "items": items, "transitions": moves, "smoothing": 0.1},
        "bidders": [{"name": f"b{seat}", **entry} for seat, entry in enumerate(bidders)],
    }


def lots(rng, bidders, count, each=5, **moves):
    """Falling marginal values for `each` lots, uniform below a level that depends on the state."""
    values = -np.sort(-rng.random((bidders, each, STATES)), axis=1) * rng.uniform(0.5, 1, STATES)
    entries = [{"marginal_values": {"lot": own.tolist()}} for own in values]
    return scenario(rng, {"lot": count}, entries, float(values.sum(axis=1).max()), **moves)


def slots(rng, bidders, count):
    """Each slot gets 80% of the clicks of the one above, and each advertiser wants one."""
    clicks = 0.8 ** np.arange(count)[:, None] * rng.uniform(0.5, 1, STATES)
    values = clicks * rng.random((bidders, 1, STATES)) * rng.uniform(0.8, 1, (bidders, count, 1))
    names = [f"slot{k}" for k in range(count)]
    entries = [
        {"values": dict(zip(names, own.tolist(), strict=True)), "demand": 1} for own in values
    ]
    return scenario(rng, dict.fromkeys(names, 1), entries, 1)


def bundles(rng, bidders, bands, each=10):
    """Bundles of one to four bands, which are worth a little more together."""
    entries = []
    for level in rng.uniform(0.5, 1, (bidders, STATES)):
        wanted = {}
        while len(wanted) < each:
            size = int(rng.integers(1, 5))
            taken = tuple(sorted(rng.choice(bands, size, replace=False).tolist()))
            wanted[taken] = level * rng.uniform(0.6, 1) * (size / 4) ** 1.1
        listed = [
            {"items": {f"band{k}": 1 for k in taken}, "value": value.tolist()}
            for taken, value in wanted.items()
        ]
        entries.append({"bundles": listed})
    return scenario(rng, {f"band{k}": 1 for k in range(bands)}, entries, 1)


MARKETS = {
    "23 bidders, 20 lots": (10, lambda rng: lots(rng, 23, 20)),
    "the same, each wants all 20": (10, lambda rng: lots(rng, 23, 20, each=20)),
    "the same, `by_units_sold`": (10, lambda rng: lots(rng, 23, 20, by_units_sold=True)),
    "200 bidders, 100 lots": (5, lambda rng: lots(rng, 200, 100)),
    "100 advertisers, 10 slots": (5, lambda rng: slots(rng, 100, 10)),
    "30 bidders, 10 bundles each, 20 bands": (3, lambda rng: bundles(rng, 30, 20)),
    "200 bidders who each want all 100 lots": (2, lambda rng: lots(rng, 200, 100, each=100)),
}


def measure(source, seed, rounds):
    """Welfare and revenue in % of offline VCG's, the lowest utility, and CPU seconds."""
    began = time.process_time()
    card = run(source, {"seed": seed, "rounds": rounds})
    return (
        100 * final(card, "welfare") / card.benchmark.welfare,
        100 * final(card, "revenue") / card.benchmark.revenue,
        final(card, "utilities").min(),
        time.process_time() - began,
    )


def large_markets(lab):
    rounds, rows = 100 if lab.quick else 10**6, []
    bundled = {
        f"`{n}-large`": (3, lambda _, n=n: f"{n}-large") for n in ("carbon", "ads", "spectrum")
    }
    for name, (count, make) in list((MARKETS | bundled).items())[: 1 if lab.quick else None]:
        figures = [measure(make(np.random.default_rng(s)), s, rounds) for s in lab.seeds(count)]
        welfare, revenue, utility, seconds = np.transpose(figures)
        furthest = revenue[abs(revenue - 100).argmax()]
        shares = (
            f"{welfare.mean():.1f} ({welfare.min():.1f})",
            f"{revenue.mean():.1f} ({furthest:.1f})",
        )
        lowest = f"{utility.min():z.4f}".replace("-", "−")
        rows.append([name, count, *shares, lowest, f"{np.median(seconds):.1f}"])
    header = [
        "market",
        "runs",
        "welfare, % (worst)",
        "revenue, % (worst)",
        "lowest utility",
        "seconds",
    ]
    lab.table("fast-vcg in unlisted markets", header, rows)
