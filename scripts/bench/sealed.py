"""Sealed bids, locally, beside Mesa: python scripts/bench/sealed.py [PART...]"""

import sys
import time

import mesa_auction as peer
import numpy as np
from measure import show

import dynvcg

SEEDS, TRIES = 10, 3
KERNEL = np.random.default_rng(11).dirichlet(np.ones(5), 5)


class Adjust(dynvcg.Strategy):
    """Bids a little less after a win, and a little more after a loss."""

    factor = 0.5

    def bid(self, outcome):
        return self.factor * outcome.value

    def observe(self, result):
        self.factor += 0.01 * ((0.2 if result.won else 0.9) - self.factor)


def varied(bidders):
    return np.random.default_rng(11).uniform(0.5, 1, (bidders, len(KERNEL)))


def race(label, strategy, agent, values, mechanism, rounds, target, **keys):
    """Mesa plays `rounds`. We play as many to compare revenue, and more to measure speed."""
    values = values.tolist()
    kernel = KERNEL.tolist() if len(values[0]) > 1 else [[1.0]]
    scenario = {
        "market": {"states": len(kernel), "items": {"lot": 1}, "transitions": kernel},
        "mechanism": mechanism,
        "bidders": [
            {"name": f"b{seat}", "values": {"lot": own}, "strategy": strategy}
            for seat, own in enumerate(values)
        ],
        "noise": "none",
        **keys,
    }

    def ours(rounds, seed):
        return dynvcg.run(scenario, rounds=rounds, seed=seed, backend="local").summary["revenue"]

    def theirs(rounds, seed):
        auction = peer.Auction(agent, values, kernel, mechanism == "first-price", seed)
        for _ in range(rounds):
            auction.step()
        return auction.revenue / rounds

    revenues = [ours(rounds, seed) for seed in range(SEEDS)]
    tries = [(timed(ours, rounds * target, s), timed(theirs, rounds, s)) for s in range(TRIES)]
    (our_rates, _), (their_rates, their_revenues) = np.transpose(tries, (1, 2, 0))
    show(f"{len(values)} x {label} / Mesa", our_rates.max(), their_rates.max(), "M/s", target)
    mean, spread = np.mean(revenues), np.std(revenues, ddof=1)
    print(f"  revenue {mean:.4f}, and {their_revenues.mean():.4f} in Mesa; sd {spread:.4f} by seed")
    if abs(mean - their_revenues.mean()) > 5 * spread * (1 / SEEDS + 1 / TRIES) ** 0.5:
        raise SystemExit("The revenues differ by more than five standard errors.")


def timed(play, rounds, seed):
    """Millions of rounds in a second of CPU time, and the revenue."""
    began = time.process_time()
    revenue = play(rounds, seed)
    return rounds / (time.process_time() - began) / 1e6, revenue


def learners():
    """Under second price, as revenue under first price varies too much by seed to be compared."""
    told = {"name": "second-price", "feedback": "bid-to-win"}
    for bidders in (2, 10):
        ones, rounds = np.ones((bidders, 1)), 100_000 // bidders
        race("q-learner", "q-learner", peer.QLearner, ones, "second-price", 4 * rounds, 30)
        race("hedge", "hedge", peer.Hedge, ones, told, rounds, 30)
        race("exp3", "exp3", peer.Exp3, ones, "second-price", rounds, 30)


def own():
    for bidders in (2, 10):
        facts = varied(bidders), "first-price", 400_000 // bidders, 2
        race("`bid` and `observe` in Python", Adjust, peer.Adjust, *facts)


def unobserved():
    drawn = {"noise": "uniform", "value_known": "before"}
    for bidders in (2, 10):
        facts = "first-price", 400_000 // bidders, 50
        race("shade", "shade", peer.Shade, varied(bidders), *facts)
        halves = np.full((bidders, 1), 0.5)
        race("shade, on drawn values", "shade", peer.ShadeDraw, halves, *facts, **drawn)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (learners, own, unobserved)}
    for name in sys.argv[1:] or parts:
        parts[name]()
