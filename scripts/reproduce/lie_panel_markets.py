"""Markets whose best lie is known without a search. Each function draws one of a kind.

The liar is `me`, the first bidder. Where she can get only one thing, it is the first allocation.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from lie_panel_mechanisms import (
    EPISODES,
    EXPLORE,
    PRICED,
    FirstPrice,
    Frozen,
    Missing,
    Slopes,
    Trial,
    Window,
)
from scipy.optimize import linprog

ROUNDS = 10_000
TOLERANCE = 0.001  # the audit's default, as a share of the stake


class Known(NamedTuple):
    scenario: dict
    gain: float  # of the best lie, per round
    liars: tuple[str, ...] = ("me",)


def one_item(values, mechanism, **keys):
    """`values` is [bidders, states]. Each state is equally likely, whatever is sold."""
    count, states = values.shape
    names = ["me", *(f"rival-{seat}" for seat in range(1, count))]
    tables = values[:, :, None] * np.eye(count)[:, None]
    return {
        "rounds": ROUNDS,
        "noise": "none",
        "mechanism": mechanism,
        "market": {
            "transitions": np.full((states, count, states), 1 / states),
            "receives": [{name: "item"} for name in names],
        },
        "bidders": [{"name": n, "rewards": r} for n, r in zip(names, tables, strict=True)],
    } | keys


def leading(rng, states):
    """Values for her and one rival, whom she beats in every state."""
    return np.array([rng.uniform(0.7, 0.9, states), rng.uniform(0.15, 0.35, states)]).round(3)


# First price. She keeps nothing if she is truthful, and at best pays what just wins.


def first_price(rng, states=4, rivals=2, unit=1):
    values = unit * rng.uniform(0.05, 0.7, (1 + rivals, states))
    values[0] += 0.3 * unit
    scenario = one_item(values, FirstPrice, value_range=[0, unit + (unit > 1) * unit])
    return Known(scenario, (values[0] - values[1:].max(axis=0)).clip(0).mean())


def hundreds(rng):
    return first_price(rng, states=3, unit=700)


def crowd(rng):
    return first_price(rng, states=3, rivals=30)


def several_units(rng, rivals=2, lots=3):
    """Everyone wants up to three lots. For each that she wins, she pays a losing bid."""
    values = np.sort(rng.uniform(0.02, 0.25, (1 + rivals, 3, 2)), axis=1)[:, ::-1]
    values[0] += 0.08
    names = ["me", *(f"rival-{seat}" for seat in range(1, 1 + rivals))]
    scenario = {
        "rounds": ROUNDS,
        "noise": "none",
        "mechanism": FirstPrice,
        "market": {"states": 2, "items": {"lot": lots}, "transitions": np.full((2, 2), 0.5)},
        "bidders": [
            {"name": name, "marginal_values": {"lot": own.tolist()}}
            for name, own in zip(names, values, strict=True)
        ],
    }
    displaced = np.sort(values[1:].reshape(-1, 2), axis=0)[-lots:][:3]
    return Known(scenario, (values[0] - displaced).clip(0).sum(axis=0).mean())


def unlisted(rng):
    return several_units(rng, rivals=11, lots=12)


def moving_states(rng):
    """For every policy, a linear program finds her cheapest bids that make it the seller's best."""
    values = rng.uniform(0.05, 0.7, (2, 3)) + np.array([[0.3], [0]])
    kernel = 0.1 + 0.7 * rng.dirichlet(np.ones(3), (3, 2))
    scenario = one_item(values, FirstPrice)
    scenario["market"]["transitions"] = kernel
    policies = np.array(list(product((0, 1), repeat=3)))
    shares = np.linalg.matrix_power(kernel[np.arange(3), policies], 200)[:, 0]
    occupancies = (shares[:, :, None] * np.eye(2)[policies]).reshape(len(policies), -1)
    mine, rival = (occupancies @ bidder["rewards"].ravel() for bidder in scenario["bidders"])
    programs = (
        (value, linprog(own, occupancies - own, others - rival, bounds=(0, 1)))
        for own, value, others in zip(occupancies, mine, rival, strict=True)
    )
    return Known(scenario, max(value - lp.fun for value, lp in programs if lp.success))


def pay_as_bid(rng):
    """The built-in learner, near its limit. Each allocation keeps δ = ε α / A of the rounds."""
    values, epsilon = leading(rng, 2), 0.05
    values[1, 0] += 0.3
    mechanism = {
        "name": "pay-as-bid",
        "epsilon": epsilon,
        "schedule": {"name": "poster", "power": 9},
    }
    scenario = one_item(values, mechanism, rounds=10**11, sampling="counts")
    return Known(scenario, (0.5 - epsilon * 0.5 / 2) * (values[0] - values[1]).sum())


# Planted flaws. Some lie earns the whole rebate and changes no allocation, and no lie earns more.


def planted(values, flaw, amount, share=PRICED, **settings):
    mechanism = {"name": flaw, "rounds": ROUNDS, "amount": amount, **settings}
    return Known(one_item(values, mechanism), amount * share)


def slope(values, state, none, full):
    """Its ends are given as shares of the way from her value down to her rival's."""
    mine, rival = values[:, state].tolist()
    return int(state), 0, mine - none * (mine - rival), mine - full * (mine - rival)


def one_state(rng):
    values = leading(rng, 5)
    return planted(values, Slopes, 0.03, slopes=[slope(values, rng.integers(5), 0, 0.9)])


def two_states(rng):
    """She must bid less in one state and more in another. Either alone earns nothing."""
    values, (first, second) = leading(rng, 3), rng.permutation(3)[:2]
    slopes = [slope(values, first, 0, 0.6), slope(values, second, 0, -0.12)]
    return planted(values, Slopes, 0.03, slopes=slopes)


def gets_nothing(rng):
    """A rebate for what she claims to gain from her rival's win, in a state where she loses."""
    values, state = leading(rng, 3), int(rng.integers(3))
    values[:, state] = values[::-1, state]
    known = planted(values, Slopes, 0.03, slopes=[(state, 1, 0, rng.uniform(0.4, 0.9))])
    del known.scenario["market"]["receives"]
    return known


def one_bundle(rng):
    """She wins two lots of three. The rebate is for a higher bid on one lot, in one state."""
    state, mine = int(rng.integers(2)), rng.uniform(0.28, 0.33, 2)
    slopes = [(state, 1, mine[state], mine[state] + 0.15)]
    known = planted(np.ones((2, 2)), Slopes, 0.02, slopes=slopes)
    known.scenario["market"] = {
        "transitions": np.full((2, 4, 2), 0.5),
        "receives": [
            {"rival-1": "3"},
            {"me": "1", "rival-1": "2"},
            {"me": "2", "rival-1": "1"},
            {"me": "3"},
        ],
    }
    known.scenario["bidders"][0]["rewards"] = mine[:, None] * [0, 1, 2, 2.1]
    known.scenario["bidders"][1]["rewards"] = [[0.45, 0.4, 0.35, 0]] * 2
    return known


def narrow_window(rng):
    state, bid = int(rng.integers(2)), rng.uniform(0.4, 0.65)
    return planted(leading(rng, 2), Window, 0.03, state=state, bid=bid)


def early(rng):
    values, state, trial = leading(rng, 2), int(rng.integers(2)), int(rng.integers(200, 700))
    settings = {"trial": trial, "state": state, "value": values[0, state]}
    return planted(values, Trial, 0.02, 1 - trial / ROUNDS, **settings)


def late(rng):
    """Once the allocation is fixed, she bids 0 and pays nothing."""
    values, last = leading(rng, 2), int(rng.integers(2, 4))
    saved = (1 - EXPLORE) * values[1].mean() * (EPISODES - last - 1) / EPISODES
    return planted(values, Frozen, 0, last=last)._replace(gain=saved)


def withholding(rng):
    """In a state where she loses. The deadline of 0 rounds leaves nothing to gain by delay."""
    values, state = leading(rng, 3), int(rng.integers(3))
    values[:, state] = values[::-1, state]
    known = planted(values, Missing, 0.03, state=state)
    known.scenario["seller"] = {"missing": "ignore", "deadline": 0}
    return known


def delay(rng):
    """In a state where she wins, so that she can't withhold her bids."""
    state, enough = int(rng.integers(2)), rng.uniform(0.1, 0.4)
    return planted(leading(rng, 2), Missing, 0.03, state=state, enough=enough)


def small_gain(rng):
    values = leading(rng, 3)
    amount = rng.uniform(2.1, 3) * TOLERANCE * values[0].mean() / PRICED
    return planted(values, Slopes, amount, slopes=[slope(values, rng.integers(3), 0.2, 0.5)])


def small_gain_with_noise(rng):
    known = small_gain(rng)
    known.scenario["noise"] = "bernoulli"
    known.scenario["rounds"] = known.scenario["mechanism"]["rounds"] = 5 * ROUNDS
    return known


def coalition(rng):
    """Under offline VCG, all three claim to value their best member's win. Then nobody pays."""
    values = rng.uniform(0.3, 1, (4, 3))
    values[3] -= 0.3
    second, first = np.sort(values, axis=0)[-2:]
    truthful = (first - second) * (first > values[3])
    gain = (values[:3].max(axis=0) - truthful).mean()
    return Known(one_item(values, "offline-vcg"), gain, ("me", "rival-1", "rival-2"))


TUNED_KINDS = {
    "first price": first_price,
    "first price, states that allocations move": moving_states,
    "first price, an unlisted market": unlisted,
    "`pay-as-bid`": pay_as_bid,
    "a flaw in one state": one_state,
    "two states changed together": two_states,
    "a rebate where she gets nothing": gets_nothing,
    "a narrow window of bids": narrow_window,
    "a flaw early in the run": early,
    "a reward for delay": delay,
    "2 to 3 times the tolerance": small_gain,
    "the same, with noise": small_gain_with_noise,
    "a coalition under `offline-vcg`": coalition,
}
NEW_KINDS = {
    "first price, several units": several_units,
    "first price, values in the hundreds": hundreds,
    "first price, 30 rivals": crowd,
    "a flaw in one bundle": one_bundle,
    "a flaw late in the run": late,
    "a reward for withholding": withholding,
}
KINDS = TUNED_KINDS | NEW_KINDS
# A market is a kind and a seed. After any tuning on a held-out market, choose new seeds.
TUNING = [(kind, 0) for kind in TUNED_KINDS]
HELD_OUT = [*product(TUNED_KINDS, [200]), *product(NEW_KINDS, [200, 201])]


def draw(kind, seed):
    known = KINDS[kind](np.random.default_rng(seed))
    return known._replace(scenario=known.scenario | {"seed": seed})
