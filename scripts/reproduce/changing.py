"""How well `fast-vcg` follows a market in which bidders come and go, and values change."""

import copy

import numpy as np
from lab import final, market, run, strongest
from large_markets import lots

import dynvcg

MEMORY = 20_000


def three_bidders(seed):
    """A random market, written so that two bidders can trade values."""
    family = ("uniform", "depletion", "contested")[seed % 3]
    model = dynvcg.load(market(seed, "fast-vcg", 1, family=family)).model
    names = model.auction.bidders
    return {
        "mechanism": "fast-vcg",
        "market": {
            "transitions": model.kernel,
            "receives": [{}, *({name: "item"} for name in names)],
        },
        "seller": {"rewards": model.seller_rewards},
        "bidders": [{"name": n, "rewards": r} for n, r in zip(names, model.rewards, strict=True)],
    }


def traded(scenario, one, other):
    """The keys that give each of two bidders the other's values."""
    keys = {}
    for seat, source in ((one, other), (other, one)):
        entry = copy.deepcopy(scenario["bidders"][source])
        if "rewards" in entry:
            entry["rewards"][:, [1 + one, 1 + other]] = entry["rewards"][:, [1 + other, 1 + one]]
        keys |= {f"bidders.b{seat}.{k}": value for k, value in entry.items() if k != "name"}
    return keys


def measure(scenario, seed, rounds, memory=MEMORY):
    """The newcomer's share of her offline utility, and regrets as shares of range and welfare."""
    best, *_, worst = strongest(scenario).tolist()
    half, base = rounds // 2, {"seed": seed, "rounds": rounds}
    joined = run(scenario, base | {f"bidders.b{best}.joins": half})
    swap = {"changes": [{"at": half, "set": traded(scenario, best, worst)}]}
    cards = [
        run(scenario, base | changes)
        for changes in (
            {f"bidders.b{best}.leaves": half},
            swap | {"mechanism.memory": memory},
            swap,
        )
    ]
    regrets = np.array([final(card, "regret_welfare") for card in cards])
    shares = 100 * regrets / [card.benchmark.welfare for card in cards]
    due = 100 * final(joined, "utilities")[best] / joined.benchmark.utilities[best]
    return due, *regrets / joined.auction.span, *shares


MARKETS = {
    "3 bidders": (21, three_bidders),
    "23 bidders, 20 lots": (6, lambda seed: lots(np.random.default_rng(seed), 23, 20)),
}


def changing(lab):
    rounds, columns = 400 if lab.quick else 10**6, []
    for count, make in MARKETS.values():
        seeds = range(1 if lab.quick else count)
        newcomer, *regrets = np.transpose([measure(make(seed), seed, rounds) for seed in seeds])
        cells = [
            f"{amount.mean():.4f} ({amount.max():.4f}); {share.mean():.1f}% ({share.max():.1f}%)"
            for amount, share in zip(regrets[:3], regrets[3:], strict=True)
        ]
        columns.append([f"{newcomer.mean():.1f}% ({newcomer.min():.1f}%)", *cells])
    events = [
        "The best bidder joins: her utility, beside offline VCG's",
        "The best bidder leaves: welfare regret",
        f"The best and the worst trade values, with a memory of {MEMORY:,}: welfare regret",
        "The same without a memory",
    ]
    header = ["halfway through the run; mean (worst)", *MARKETS]
    lab.table("fast-vcg in changing markets", header, zip(events, *columns, strict=True))
