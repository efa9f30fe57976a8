"""Whether two learning bidders collude against dynamic VCG: within one run, and from run to run."""

from itertools import product

import numpy as np
from lab import curve, final, interval, run
from sealed_bids import one_item

from dynvcg.jit import compiled
from dynvcg.mechanisms.sealed import SaleTerms
from dynvcg.strategies.compiled_learners import learner_at, lend_generators, shared_memory
from dynvcg.strategies.learners import QLearner

# The second bidder's wins make the poor state likely, and she deserves to win only there.
CLEAN, DIRTY = [[0.8, 0.2], [0.6, 0.4]], [[0.4, 0.6], [0.3, 0.7]]
MOVES = {"unsold": CLEAN, "sold": CLEAN, "sold_to": {"b1": DIRTY}}
MOVING = {"market": {"states": 2, "items": {"lot": 1}, "transitions": MOVES}}
MARKETS = {
    "equal": ([1, 1], {}),
    "unequal": ([1, 0.6], {}),
    "moving": ([[1, 0.3], [0.7, 0.8]], MOVING),
}
# With its defaults, a Q-learner needs some 10^5 choices. This one needs a few hundred.
QUICK_LEARNER = {"name": "q-learner", "levels": 10, "rate": 0.2, "discount": 0.5, "initial": 2}
QUICK_LEARNER |= {"explore": 0.3, "decay": 0.005}
RANDOM = {"name": "q-learner", "levels": 10, "explore": 1, "decay": 0}
DOUBLING = {"name": "geometric", "growth": 1, "shortest": 1000}


def play(market, name, strategy, rounds, seed, overrides=None):
    values, keys = MARKETS[market]
    return run(one_item({"name": name}, values, strategy, rounds, seed, **keys), overrides)


def with_lowest(samples):
    return f"{interval(samples, 2)} ({min(samples):.2f})"


def late(played, key="revenue", seat=None):
    """Per round, in the last quarter of the run."""
    rounds = sum(played.lengths)
    most, whole = curve(played, key, np.array([0.75 * rounds, rounds]), seat)
    return 4 * whole - 3 * most


def within_a_run(lab):
    """Each learner chooses once for each episode. All episodes have the same length."""
    episodes, rows = 20 if lab.quick else 1000, []
    schedule = {"name": "geometric", "growth": 1e-9, "shortest": 10**4}
    equal = {"mechanism.schedule": schedule, "mechanism.episode_scale": 1, "sampling": "counts"}
    settings = {"second-price": (episodes, {})}
    settings |= dict.fromkeys(("fast-vcg", "ihmdp-vcg"), (episodes * 10**4, equal))
    for market, (name, (rounds, keys)) in product(MARKETS, settings.items()):
        truthful = play(market, name, "truthful", rounds, 0, keys)
        rows.append([market, f"`{name}`", f"{late(truthful):.2f}"])
        for strategy, seeds in ((RANDOM, 3), (QUICK_LEARNER, 8)):
            runs = (play(market, name, strategy, rounds, seed, keys) for seed in lab.seeds(seeds))
            rows[-1].append(with_lowest([late(each) for each in runs]))
        alone = keys | {"bidders.b1.strategy": "truthful"}
        runs = (play(market, name, QUICK_LEARNER, rounds, seed, alone) for seed in lab.seeds(3))
        own = np.mean([late(each, "utilities", 0) for each in runs])
        rows[-1].append(f"{own:z.2f} of {late(truthful, 'utilities', 0):z.2f}".replace("-", "−"))
    header = ["market", "mechanism", "truthful", "random shares", "Q-learners", "a lone learner"]
    lab.table("Revenue from bidders who learn within one run", header, rows)


def from_run_to_run(lab):
    """Every pair of shares is played in real runs. The learners then draw from those results."""
    levels, repeats, rows = *((2, 10**3) if lab.quick else (10, 10**6)), []
    shares = np.linspace(0.05, 0.95, levels)
    settings = {  # the rounds of a run, and the runs of each pair of shares
        "first-price": (10**4, 1, {}),
        "second-price": (10**4, 1, {}),
        "offline-vcg": (10**4, 1, {}),
        "fast-vcg": (10**4, 2, {}),
        "ihmdp-vcg": (10**8, 1, {"sampling": "counts", "mechanism.schedule": DOUBLING}),
    }
    for market, (name, (rounds, seeds, keys)) in product(MARKETS, settings.items()):
        results = np.empty((levels, levels, seeds, 3))  # both utilities, and the revenue
        for *pair, seed in np.ndindex(results.shape[:3]):
            bids = {
                f"bidders.b{seat}.strategy": {"name": "shade", "factor": shares[level]}
                for seat, level in enumerate(pair)
            }
            played = play(market, name, "truthful", 100 if lab.quick else rounds, seed, keys | bids)
            results[*pair, seed] = *final(played, "utilities"), final(played, "revenue")
        means = results.mean(axis=2)
        ends = [late_choices(results, repeats, seed) for seed in lab.seeds(20)]
        revenues = [(end * means[..., 2]).sum() for end in ends]
        gains = [gain_from_leaving(end, means) for end in ends]
        rows.append([market, f"`{name}`", f"{means[-1, -1, 2]:.2f}", f"{means[..., 2].mean():.2f}"])
        colluding = f"{sum(gain > 0.02 for gain in gains)} of {len(gains)}"
        rows[-1] += [with_lowest(revenues), f"{interval(gains, 2)} ({max(gains):.2f})", colluding]
    header = ["market", "mechanism", "highest shares", "random shares", "Q-learners"]
    header += ["gain from leaving", "seeds that collude"]
    lab.table("Revenue from bidders who learn from run to run", header, rows)


def gain_from_leaving(chosen, means):
    """The most that either bidder would gain with one fixed share, if the other kept her play."""
    first, second = means[..., 0], means[..., 1]
    best = (first @ chosen.sum(axis=0)).max(), (chosen.sum(axis=1) @ second).max()
    return max(best[0] - (chosen * first).sum(), best[1] - (chosen * second).sum())


def late_choices(results, repeats, seed):
    """[levels, levels]: how often two Q-learners choose each pair, in the last tenth of runs."""
    *streams, rng = (np.random.Generator(np.random.SFC64([seed, k])) for k in range(3))
    terms = SaleTerms(1, np.zeros(1), False, False, (0.0, 0.0, 0.0))
    learners = [QLearner(levels=len(results)) for _ in streams]
    for learner, stream in zip(learners, streams, strict=True):
        learner.rewards, learner.sale_terms, learner.rng = np.ones((1, 1)), terms, stream
        learner.start()
        learner.scores += stream.random(len(results))  # or both would try the levels in step
    memory, counts = shared_memory(learners, terms), np.zeros(results.shape[:2])
    lend_generators(learners, memory)
    repeat_runs(memory, results, rng.integers(results.shape[2], size=repeats), counts)
    return counts / counts.sum()


def _repeat_runs(memory, results, drawn, counts):
    for t in range(len(drawn)):
        for seat in range(2):
            learner_at(memory, seat).decide(0)
        first, second = memory.chosen[0, 0], memory.chosen[1, 0]
        for seat in range(2):
            for level in range(len(results)):
                memory.payoffs[seat, level] = np.nan
            memory.payoffs[seat, memory.chosen[seat, 0]] = results[first, second, drawn[t], seat]
            learner_at(memory, seat).learn(0, 0)
        counts[first, second] += t >= 0.9 * len(drawn)


repeat_runs = compiled(_repeat_runs, _nrt=False)
