"""The same round as other tools' users would write it, under a fixed policy and with no planning.

In a round the seller allocates, each bidder draws a Bernoulli value and bids, the seller tallies
the bids and the transition, and the market moves.
"""

import time
from bisect import bisect
from itertools import accumulate

import numpy as np


def nearly_greedy(model):
    """A policy like a learned one: the best allocation, and a little of every other."""
    states, actions = model.auction.shape
    policy = np.full((states, actions), 0.01 / actions)
    policy[np.arange(states), model.rewards.sum(axis=0).argmax(axis=1)] += 0.99
    return policy


def mesa_seconds(model, rounds):
    import mesa

    states, actions = model.auction.shape

    class Bidder(mesa.Agent):
        def __init__(self, auction, means):
            super().__init__(auction)
            self.means, self.paid = means, 0.0
            self.bid_sums = [[0.0] * actions for _ in range(states)]

        def step(self, state, action):
            value = 1.0 if self.random.random() < self.means[state][action] else 0.0
            self.paid += self.model.price
            self.bid_sums[state][action] += value

    class Auction(mesa.Model):
        def __init__(self):
            super().__init__(seed=1)
            self.policy = [list(accumulate(row)) for row in nearly_greedy(model).tolist()]
            self.kernel = model.kernel.cumsum(axis=2).tolist()
            self.counts = np.zeros(model.kernel.shape, int).tolist()
            self.state, self.price = 0, 0.1
            for means in model.rewards.tolist():
                Bidder(self, means)

        def step(self):
            state = self.state
            action = bisect(self.policy[state], self.random.random(), hi=actions - 1)
            self.agents.do("step", state, action)
            self.state = bisect(self.kernel[state][action], self.random.random(), hi=states - 1)
            self.counts[state][action][self.state] += 1

    auction = Auction()
    began = time.perf_counter()
    for _ in range(rounds):
        auction.step()
    return time.perf_counter() - began


def fused_seconds(model, rounds, tuned=False):
    """One numba loop with no roles or messages. `tuned` swaps NumPy's generator for an inlined
    one, which few users would do but which shows the machine's limit."""
    import numba
    from numpy import uint64

    @numba.njit(inline="always")
    def draw(rng, number):
        if not tuned:
            return rng.random()
        z = uint64(number) * uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
        return np.int64(z >> uint64(11)) * 2.0**-53

    @numba.njit
    def loop(rounds, policy, kernel, means, rng):
        counts, sums = np.zeros(kernel.shape, np.int64), np.zeros(means.shape)
        state, bidders = 0, len(means)
        for t in range(0, rounds * (bidders + 2), bidders + 2):
            u, action = draw(rng, t), 0
            for a in range(policy.shape[1] - 1):
                action += u >= policy[state, a]
            for i in range(bidders):
                sums[i, state, action] += draw(rng, t + 2 + i) < means[i, state, action]
            u, following = draw(rng, t + 1), 0
            for s in range(len(kernel) - 1):
                following += u >= kernel[state, action, s]
            counts[state, action, following] += 1
            state = following
        return counts, sums

    tables = nearly_greedy(model).cumsum(axis=1), model.kernel.cumsum(axis=2), model.rewards
    rng = np.random.default_rng(1)
    loop(1, *tables, rng)
    began = time.perf_counter()
    loop(rounds, *tables, rng)
    return time.perf_counter() - began


def bare_ray_seconds(model, rounds):
    """Lockstep on plain Ray actors: a call to the market, then one to each bidder, a round."""
    import ray

    @ray.remote(num_cpus=0, enable_task_events=False)
    class Market:
        def __init__(self, kernel, policy):
            self.kernel, self.policy = kernel.cumsum(axis=2), policy.cumsum(axis=1)
            self.state, self.rng = 0, np.random.default_rng(1)

        def step(self):
            state = self.state
            action = int(self.policy[state, :-1].searchsorted(self.rng.random()))
            self.state = int(self.kernel[state, action, :-1].searchsorted(self.rng.random()))
            return state, action, self.state

    @ray.remote(num_cpus=0, enable_task_events=False)
    class Bidder:
        def __init__(self, means):
            self.means, self.rng = means, np.random.default_rng(2)

        def bid(self, state, action, price):
            return float(self.rng.random() < self.means[state, action])

    @ray.remote(num_cpus=0, enable_task_events=False)
    class Seller:
        def play(self, market, bidders, rounds):
            counts, sums = np.zeros(model.kernel.shape), np.zeros(model.rewards.shape)
            began = time.perf_counter()
            for _ in range(rounds):
                state, action, following = ray.get(market.step.remote())
                bids = ray.get([bidder.bid.remote(state, action, 0.1) for bidder in bidders])
                sums[:, state, action] += bids
                counts[state, action, following] += 1
            return time.perf_counter() - began

    market, seller = Market.remote(model.kernel, nearly_greedy(model)), Seller.remote()
    bidders = [Bidder.remote(means) for means in model.rewards]
    ray.get(seller.play.remote(market, bidders, 50))
    return ray.get(seller.play.remote(market, bidders, rounds))
