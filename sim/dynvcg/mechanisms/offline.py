"""Offline dynamic VCG: the mechanism for a market whose kernel and values are known.

q* maximises ⟨q, R⟩ and q*_−i maximises ⟨q, R_−i⟩ over Δ(P)
π* is the policy that q* induces, and bidder i pays p_i = ⟨q*_−i − q*, R_−i⟩ per round
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dynvcg.errors import InputError
from dynvcg.model.items import ItemAuction, ItemModel
from dynvcg.model.market import Auction, Bools, Floats, Ints, Model
from dynvcg.model.possible import Possible
from dynvcg.planning.items import optimise_items
from dynvcg.planning.known import advantages, as_kernel, optimise
from dynvcg.planning.oracles.choosing import exact_oracle

_ROUNDING = 1e-12  # as a share of the largest welfare in a round
_TOO_SLOW = (
    "some states in market.transitions take so long to reach that long-run averages can't be "
    "computed. Set market.smoothing (1e-6, say)"
)


@dataclass(frozen=True, eq=False)
class Solution:
    """Offline VCG's policy and prices, and their long-run averages per round."""

    auction: Auction
    welfare: float
    policy: Floats  # [S, A]
    occupancy: Floats  # [S, A], from the first state
    prices: Floats  # [n]
    utilities: Floats  # [n]
    seller_utility: float
    revenue: float
    menu: Ints | None = None  # [S, 1, n] in an unlisted market, whose policy is [S, 1]

    def as_dict(self) -> dict[str, Any]:
        """Plain numbers and lists, with prices and utilities by bidder name."""
        return {
            "welfare": self.welfare,
            **self._choices(),
            "prices": dict(zip(self.auction.bidders, self.prices.tolist(), strict=True)),
            "utilities": dict(zip(self.auction.bidders, self.utilities.tolist(), strict=True)),
            "seller_utility": self.seller_utility,
            "revenue": self.revenue,
        }

    def _choices(self) -> dict[str, Any]:
        """The policy or, in an unlisted market, the winners' units by state, bidder and item."""
        auction = self.auction
        if self.menu is None or not isinstance(auction, ItemAuction):
            return {"policy": self.policy.tolist()}
        units = auction.items.units(self.menu[:, 0])
        won: dict[str, dict[str, dict[str, int]]] = {state: {} for state in auction.states}
        for state, seat, item in np.argwhere(units):
            own = won[auction.states[state]].setdefault(auction.bidders[seat], {})
            own[auction.items.names[item]] = int(units[state, seat, item])
        return {"allocations": won}


def welfare_tables(seller_rewards: Floats, rewards: Floats) -> Floats:
    """[n + 1, S, A]: R, then R_−i for each bidder."""
    tables = np.empty((len(rewards) + 1, *seller_rewards.shape))
    np.add(seller_rewards, rewards.sum(axis=0), out=tables[0])
    np.subtract(tables[0], rewards, out=tables[1:])
    return tables


def solve(model: Model) -> Solution:
    """Compute offline VCG. Raises InputError if the best welfare depends on the start state."""
    try:
        return _solve_unlisted(model) if isinstance(model, ItemModel) else _solve_listed(model)
    except np.linalg.LinAlgError:
        raise InputError(_TOO_SLOW) from None


def _solve_listed(model: Model) -> Solution:
    possible = Possible(model.seller_rewards)
    with np.errstate(over="ignore", invalid="ignore"):
        tables = possible.fill_rewards(welfare_tables(model.seller_rewards, model.rewards))
    if not np.isfinite(tables).all():
        raise InputError("the rewards are too large to add up: use larger units")
    kernel = as_kernel(model.kernel)
    gains, actions = optimise(kernel, tables)
    policy = possible.restrict((actions[0, :, None] == np.arange(tables.shape[2])) * 1.0)
    rho = kernel.shares(actions[0])[:, None] * policy
    return _priced(model, tables, gains, policy, rho, np.abs(tables).max())


def _solve_unlisted(model: ItemModel) -> Solution:
    """Find the best allocations, and price them as a listed market with one action a state."""
    items = model.auction.items
    best = optimise_items(exact_oracle(items), model)
    menu = best.allocations[:, None]
    chosen = Model(
        model.auction,
        items.move(menu) @ model.kernel,
        model.kept_value(menu),
        np.take_along_axis(model.rewards, menu.transpose(2, 0, 1), axis=2),
    )
    tables = welfare_tables(chosen.seller_rewards, chosen.rewards)
    rho = as_kernel(chosen.kernel).shares(np.zeros(len(menu), int))[:, None]
    scale = max(np.abs(tables).max(), np.abs(model.rewards).max())
    solution = _priced(chosen, tables, best.gains, np.ones_like(rho), rho, scale)
    return replace(solution, menu=menu)


def _priced(
    model: Model, tables: Floats, gains: Floats, policy: Floats, rho: Floats, scale: float
) -> Solution:
    """Add the prices to the best policy. `gains` [1 + n, S] are the optima of the `tables`."""
    _require_one_gain(model.auction, gains, 1e-9 * scale)
    earned = tables.reshape(len(tables), -1) @ rho.ravel()
    if not abs(earned[0] - gains[0, 0]) <= 1e-6 * scale:
        raise InputError(_TOO_SLOW)

    values = model.rewards.reshape(len(model.rewards), rho.size) @ rho.ravel()
    prices = gains[1:, 0] - earned[1:]
    prices[prices <= _ROUNDING * scale] = 0.0
    prices = np.where(np.abs(values - prices) <= _ROUNDING * scale, values, prices)
    revenue = float(prices.sum())
    own = Possible(model.seller_rewards).fill_rewards(model.seller_rewards)
    return Solution(
        auction=model.auction,
        welfare=float(earned[0]),
        policy=policy,
        occupancy=rho,
        prices=prices,
        utilities=values - prices,
        seller_utility=float(np.vdot(rho, own)) + revenue,
        revenue=revenue,
    )


def optimal_allocations(model: Model, solution: Solution) -> Bools:
    """[S, A]: True for offline VCG's allocations, and for any that are equally good."""
    possible = Possible(model.seller_rewards)
    welfare = possible.fill_rewards(model.seller_rewards + model.rewards.sum(axis=0))
    gains = advantages(as_kernel(model.kernel), welfare, solution.policy.argmax(axis=1))
    scale = np.abs(welfare[solution.policy > 0]).max()
    return np.asarray(possible.mask & (gains >= -1e-9 * scale))


def _require_one_gain(auction: Auction, gains: Floats, tolerance: float) -> None:
    uneven = np.flatnonzero(np.ptp(gains, axis=1) > tolerance)
    if not uneven.size:
        return
    gain = gains[uneven[0]]
    without = f" without {auction.bidders[uneven[0] - 1]!r}" if uneven[0] else ""

    def starts(level: float) -> str:
        names = [
            repr(auction.states[s]) for s in np.flatnonzero(abs(gain - level) <= tolerance / 2)
        ]
        return f"{level:.6g} per round from {', '.join(names[:10])}{', ...' * (len(names) > 10)}"

    raise InputError(
        f"the best welfare{without} depends on the start state, so dynamic VCG is undefined: it is "
        f"{starts(gain.max())} but {starts(gain.min())}. Let these states reach each other in "
        "market.transitions, or set market.smoothing"
    )
