"""A sealed-bid auction and the bidders of `sealed.py`, as the users of Mesa would write them.

They collect no data, and use plain lists wherever those are faster than NumPy's arrays.
"""

import math
from bisect import bisect
from operator import attrgetter

import mesa
import numpy as np

LEVELS = 19
SHARES = np.linspace(0.05, 0.95, LEVELS).round(12)


class Auction(mesa.Model):
    """`values` is [bidders, S], and `kernel` is [S, S]."""

    def __init__(self, bidder, values, kernel, first_price, seed):
        super().__init__(seed=seed)
        self.kernel = np.cumsum(kernel, axis=1)[:, :-1].tolist()
        self.first_price, self.state, self.revenue = first_price, 0, 0.0
        for own in values:
            bidder(self, own)
        self.observed = hasattr(bidder, "observe")

    def step(self):
        self.agents.do("bid")
        self.ranked = ranked = sorted(self.agents, key=attrgetter("amount"), reverse=True)
        self.winner = ranked[0]
        if ranked[1].amount == ranked[0].amount:
            self.winner = self.random.choice([a for a in ranked if a.amount == ranked[0].amount])
        self.price = ranked[0 if self.first_price else 1].amount
        self.winner.utility += self.winner.values[self.state] - self.price
        self.revenue += self.price
        self.next_state = bisect(self.kernel[self.state], self.random.random())
        if self.observed:
            self.agents.do("observe")
        self.state = self.next_state


class Bidder(mesa.Agent):
    def __init__(self, model, values):
        super().__init__(model)
        self.values, self.utility = values, 0.0


class Shade(Bidder):
    def bid(self):
        self.amount = 0.8 * self.values[self.model.state]


class ShadeDraw(Bidder):
    """Her mean value is 0.5, and she sees her uniform draw before she bids."""

    def bid(self):
        self.amount = 0.8 * self.random.random()


class Adjust(Bidder):
    factor = 0.5

    def bid(self):
        self.amount = self.factor * self.values[self.model.state]

    def observe(self):
        self.factor += 0.01 * ((0.2 if self.model.winner is self else 0.9) - self.factor)


class Learner(Bidder):
    shares = SHARES.tolist()

    def __init__(self, model, values):
        super().__init__(model, values)
        self.scores = [self.first_scores() for _ in values]
        self.steps, self.scale = [0] * len(values), max(values)

    def first_scores(self):
        return np.zeros(LEVELS)

    def bid(self):
        state = self.model.state
        self.level = self.choose(self.scores[state], self.steps[state])
        self.steps[state] += 1
        self.amount = self.shares[self.level] * self.values[state]

    def payoff(self):
        model = self.model
        return (self.values[model.state] - model.price) / self.scale if model.winner is self else 0

    def draw(self, scores, rate, uniform):
        weights = np.exp(rate * (scores - scores.max()))
        self.chances = weights * ((1 - uniform) / weights.sum()) + uniform / LEVELS
        return int(self.chances[:-1].cumsum().searchsorted(self.random.random()))


class QLearner(Learner):
    def first_scores(self):
        return [100.0] * LEVELS

    def choose(self, scores, steps):
        if self.random.random() < 0.025 * math.exp(-0.0002 * steps):
            return self.random.randrange(LEVELS)
        return scores.index(max(scores))

    def observe(self):
        scores, future = self.scores[self.model.state], max(self.scores[self.model.next_state])
        scores[self.level] += 0.05 * (self.payoff() + 0.99 * future - scores[self.level])


class Hedge(Learner):
    def choose(self, scores, steps):
        return self.draw(scores, math.sqrt(8 * math.log(LEVELS) / (steps + 1)), 0.0)

    def observe(self):
        model, value = self.model, self.values[self.model.state]
        to_win, bids = model.ranked[model.ranked[0] is self].amount, SHARES * value
        gains = (value - (bids if model.first_price else to_win)) / self.scale
        self.scores[model.state] += np.heaviside(bids - to_win, 0.5) * gains


class Exp3(Learner):
    def choose(self, scores, steps):
        rate = math.sqrt(math.log(LEVELS) / (LEVELS * (steps + 1)))
        return self.draw(scores, rate, min(1.0, LEVELS * rate))

    def observe(self):
        self.scores[self.model.state][self.level] += self.payoff() / self.chances[self.level]
