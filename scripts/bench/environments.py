"""Steps a second of `AuctionEnv`, beside the same sealed-bid auction in plain Python.

python scripts/bench/environments.py
"""

import random
import time

import numpy as np

import dynvcg

STEPS = 5000


class PlainAuction:
    """One state and one unit at the first price, with observations of the same size."""

    def __init__(self, bidders):
        self.agents = [f"b{seat}" for seat in range(bidders)]

    def reset(self):
        self.round = 0

    def step(self, actions):
        bids = {name: min(max(float(actions[name][0]), 0.0), 1.0) for name in self.agents}
        winner = max(bids, key=lambda name: (bids[name], random.random()))
        self.round += 1
        observations, rewards, infos = {}, {}, {}
        for name, bid in bids.items():
            won = name == winner
            observations[name] = np.array([0.5, 1, self.round / STEPS, bid, won, won * bid, 0])
            rewards[name], infos[name] = won * (0.5 - bid), {"won": won, "price": won * bid}
        ended = dict.fromkeys(bids, self.round == STEPS)
        return observations, rewards, ended, dict.fromkeys(bids, False), infos


def auction(bidders, agents=None, **keys):
    seat = {"values": {"lot": 0.5}, "strategy": "q-learner"}
    seats = [{"name": f"b{number}", **seat} for number in range(bidders)]
    scenario = {"rounds": 10**5, "market": {"items": {"lot": 1}}, "bidders": seats, **keys}
    return dynvcg.AuctionEnv({**scenario, "mechanism": "first-price"}, agents)


def rate(env):
    """The best of five tries, by processor time."""
    seconds = []
    for _ in range(5):
        env.reset()
        actions, began = dict.fromkeys(env.agents, np.array([0.3])), time.process_time()
        for _ in range(STEPS):
            env.step(actions)
        seconds.append(time.process_time() - began)
    return STEPS / min(seconds)


def main():
    for bidders in (2, 10):
        ours, plain = rate(auction(bidders)), rate(PlainAuction(bidders))
        print(f"{bidders} agents: {ours:,.0f}, and in plain Python {plain:,.0f}")
    print(f"10 agents who know their draws: {rate(auction(10, value_known='before')):,.0f}")
    print(f"1 agent and 9 Q-learners: {rate(auction(10, 'b0')):,.0f}")


if __name__ == "__main__":
    main()
