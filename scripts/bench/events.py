"""A run with ten events beside the same run with none, locally: python scripts/bench/events.py"""

import time

from measure import show

import dynvcg

ROUNDS = 10**6


def ten_events(name):
    """Two bidders join late, two leave early, and the transitions change six times."""
    bidders = dynvcg.load(name).model.auction.bidders
    at = [round(ROUNDS * k / 11) for k in range(1, 11)]
    stays = {(0, "joins"): at[0], (1, "joins"): at[2], (1, "leaves"): at[6], (2, "leaves"): at[8]}
    changes = [
        {"at": t, "set": {"market.transitions.sold.0": [0.6 - k / 50, 0.3, 0.1 + k / 50]}}
        for k, t in enumerate((t for t in at if t not in stays.values()), 1)
    ]
    return {f"bidders.{bidders[seat]}.{key}": t for (seat, key), t in stays.items()} | {
        "changes": changes
    }


def seconds(name, overrides):
    """Of the whole call, with loading, offline VCG on each stretch, and the tables."""
    began = time.perf_counter()
    dynvcg.run(
        name, rounds=ROUNDS, overrides={"mechanism": "fast-vcg", **overrides}, backend="local"
    )
    return time.perf_counter() - began


for name in ("carbon", "carbon-large"):
    pairs = [(seconds(name, {}), seconds(name, ten_events(name))) for _ in range(8)]
    none, ten = map(min, zip(*pairs, strict=True))
    show(f"{name}, fast-vcg: seconds with no event / with ten", none, ten, "s", 0.8)
