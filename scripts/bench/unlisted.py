"""Offline VCG and the oracles in unlisted markets: python scripts/bench/unlisted.py [PART...]

All times are CPU times.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tomli_w
from measure import DYNVCG
from threadpoolctl import threadpool_limits

from dynvcg.mechanisms.offline import solve
from dynvcg.model.items import ItemAuction, ItemModel, Items
from dynvcg.model.moves import Blend
from dynvcg.planning.items import fold, optimise_items
from dynvcg.planning.oracles.choosing import exact_oracle, quick_oracle
from dynvcg.planning.oracles.milp import Milp
from planning import report, timed


def market(rng, supply, lists, values, groups=1):
    """Sold units follow one rule for each group of buyers."""
    bidders, states = values.shape[:2]
    moves = Blend(tuple(map(str, range(1 + groups))), sum(supply), 1 + np.arange(bidders) % groups)
    items = Items.of([f"item{i}" for i in range(len(supply))], supply, lists, moves)
    names = tuple(f"s{s}" for s in range(states)), (), tuple(f"b{i}" for i in range(bidders))
    kernel = rng.dirichlet(np.ones(states), (states, 1 + groups))
    values = np.pad(values, [(0, 0), (0, 0), (1, 0)])
    reserve = np.full((states, len(supply)), 0.05)
    return ItemModel(ItemAuction(*names, items=items), kernel, reserve, values)


def lots(bidders, units, demand=5, states=3, groups=1, falling=True):
    rng = np.random.default_rng(1)
    marginal = rng.random((bidders, states, demand))
    if falling:
        marginal = np.sort(marginal)[..., ::-1]
    lists = [[(k + 1,) for k in range(demand)]] * bidders
    return market(rng, (units,), lists, marginal.cumsum(axis=2), groups)


def slots(bidders=1000, count=10):
    rng = np.random.default_rng(1)
    lists = [list(map(tuple, np.eye(count, dtype=int).tolist()))] * bidders
    return market(rng, (1,) * count, lists, rng.random((bidders, 3, 1)) * 0.8 ** np.arange(count))


def bands(bidders=30, wishes=10, count=20):
    """Bundles of 2 to 5 bands, whose value grows a little faster than their size."""
    rng = np.random.default_rng(1)
    lists = [{} for _ in range(bidders)]
    for own in lists:
        while len(own) < wishes:
            own[tuple((rng.permutation(count) < rng.integers(2, 6)).astype(int).tolist())] = None
    lists = list(map(list, lists))
    sizes = np.sum(lists, axis=2)[:, None]
    return market(rng, (1,) * count, lists, sizes**1.1 * rng.uniform(0.5, 1, (bidders, 3, wishes)))


def one_milp(model, sample=3):
    """The mean time of a cold MILP without one bidder, over the states and a sample of bidders."""
    items = model.auction.items
    bias = optimise_items(exact_oracle(items), model).bias
    start = time.process_time()
    for seat in range(sample):
        values = model.rewards.swapaxes(0, 1).copy()
        values[:, seat] = 0
        Milp(items).best(*fold(items, values, model.seller_rewards, model.kernel @ bias))
    return (time.process_time() - start) / sample / len(model.kernel)


def seconds(model):
    solve(model)
    return timed(lambda _: solve(model), seconds=0.2)[0]


def offline():
    """The peer solves n + 1 MILPs for each state, and is given the bias for free."""
    for what, model, target in [
        ("23 x 20, up to 5 each", lots(23, 20), 1000),
        ("23 x 20, up to all", lots(23, 20, 20), 1000),
        ("200 x 100, up to 5 each", lots(200, 100), 1000),
        ("200 x 100, up to all", lots(200, 100, 100), 1000),
        ("200 x 100, up to 5, sold_to", lots(200, 100, groups=2), 1000),
        ("30 x 10 bundles, 20 bands", bands(), 2),
    ]:
        milps = (len(model.rewards) + 1) * len(model.kernel)
        sample = 1 if model.rewards.size > 10_000 else 3
        report(what, seconds(model), "cold HiGHS MILPs", milps * one_milp(model, sample), target)


def growth():
    for what, model in [
        ("200 x 100", lots(200, 100)),
        ("  10x bidders", lots(2000, 100)),
        ("  10x units", lots(200, 1000)),
        ("  10x states", lots(200, 100, states=30)),
        ("1,000 x 500", lots(1000, 500)),
        ("  up to all", lots(1000, 500, 500)),
        ("  sold_to", lots(1000, 500, groups=2)),
        ("  values that rise and fall", lots(1000, 500, falling=False)),
        ("  the same with sold_to", lots(1000, 500, groups=2, falling=False)),
        ("10 slots x 1,000", slots()),
        ("  10x bidders", slots(10_000)),
    ]:
        print(f"{what:<36}{seconds(model) * 1e3:>10.1f} ms", flush=True)


def process():
    """The whole `dynvcg solve` command, on scenario files."""
    rng = np.random.default_rng(1)
    rules = {key: rng.dirichlet([1, 1, 1], 3).tolist() for key in ("unsold", "sold")}
    weights = {f"slot{k}": 0.8**k for k in range(10)}

    def buyer():
        marginal = np.sort(rng.random((5, 3)), axis=0)[::-1] / 5
        return {"marginal_values": {"lot": marginal.tolist()}}

    def advertiser():
        click = rng.random(3)
        return {"demand": 1, "values": {k: (click * w).tolist() for k, w in weights.items()}}

    for what, items, bidder in [
        ("1,000 x 500", {"lot": 500}, buyer),
        ("10 slots x 1,000", dict.fromkeys(weights, 1), advertiser),
    ]:
        scenario = {
            "market": {"states": ["a", "b", "c"], "items": items, "transitions": rules},
            "bidders": [{"name": f"b{seat}", **bidder()} for seat in range(1000)],
        }
        with tempfile.TemporaryDirectory() as folder:
            path, clock = Path(folder, "market.toml"), []
            path.write_text(tomli_w.dumps(scenario))
            for _ in range(2):  # the first run may compile
                subprocess.run([*DYNVCG, "solve", path], check=True, stdout=subprocess.DEVNULL)
                clock.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
        print(f"{what:<36}{clock[1] - clock[0]:>10.2f} s   target 2 s", flush=True)


def learner():
    """100 episodes of the learner's questions, estimated from two."""
    for what, model in [
        ("200 x 100, up to 5 each", lots(200, 100)),
        ("200 x 100, up to all", lots(200, 100, 100)),
        ("10 slots x 1,000", slots()),
        ("30 x 10 bundles, 20 bands", bands()),
    ]:
        items, rng = model.auction.items, np.random.default_rng(1)
        oracle = quick_oracle(items)
        values = model.rewards[:, 0] * rng.uniform(0.9, 1.1, (200, *items.wanted.shape))
        by_total = np.zeros((200, items.moves.units + 1))
        found = oracle.best(values[:20], by_total[:20]), oracle.given(values[0], by_total[0])
        optimise_items(oracle, model)
        start = time.process_time()
        for _ in range(2):
            oracle.best(values, by_total)
            for state in range(3):
                oracle.given(values[state], by_total[state])
            optimise_items(oracle, model)
        spent = 50 * (time.process_time() - start)
        quick, exact = (
            np.take_along_axis(values[:20], rows[..., None], 2).sum()
            for rows in (found[0], exact_oracle(items).best(values[:20], by_total[:20]))
        )
        print(f"{what:<36}{spent:>10.1f} s   {quick / exact:.2%} of the best total", flush=True)


PARTS = {"offline": offline, "process": process, "growth": growth, "learner": learner}

if __name__ == "__main__":
    with threadpool_limits(1):
        for name in sys.argv[1:] or PARTS:
            PARTS[name]()
