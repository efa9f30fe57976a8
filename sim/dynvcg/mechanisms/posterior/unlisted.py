"""Posterior sampling in an unlisted market. An oracle finds each draw's best allocation."""

from typing import cast

import numpy as np

from dynvcg.mechanisms.base import Evidence, SellerView
from dynvcg.mechanisms.posterior.bundle_beliefs import BundlePosterior
from dynvcg.mechanisms.posterior.bundle_tree import BundleTree
from dynvcg.mechanisms.posterior.rule_beliefs import RulePosterior, prior_precision
from dynvcg.mechanisms.posterior.sampling import (
    HOPE,
    Decision,
    Outlook,
    Policy,
    highest_bound,
    mix,
    worth_exploring,
)
from dynvcg.model.items import ItemAuction, ItemModel
from dynvcg.model.market import Bools, Floats, Ints
from dynvcg.model.occupancy import occupancy
from dynvcg.model.random_allocations import random_menu
from dynvcg.planning.items import ItemOptimum, fold, optimise_items
from dynvcg.planning.oracles.choosing import quick_oracle

SPREAD, SPREAD_WITHOUT = 0.65, 0.9  # as in `listed.py`, but this prior is narrower
DRAWS = 16  # the menu has this many allocations of each kind: played, explored and random
_BATCH = 1 << 21  # entries of the draws that are held at once
_KINDS = np.eye(3).repeat(DRAWS, axis=1) / DRAWS  # a policy over the menu for each kind


class UnlistedSampler:
    def __init__(
        self, view: SellerView, auction: ItemAuction, outlook: Outlook, explore: float
    ) -> None:
        self._outlook, self._explore, self._all_items = outlook, explore, auction.items
        self._tree, self._prior = BundleTree(auction.items), prior_precision(auction.items.moves)
        self.see(view)
        self._proven: Floats | float = -np.inf  # the highest lower bound so far on each mean bid
        self._bias = np.zeros(len(auction.states))

    def see(self, view: SellerView) -> None:
        self._view, self._auction = view, cast(ItemAuction, view.among_present()[0])
        self._items = self._auction.items
        self._oracle = quick_oracle(self._items)

    def first_policy(self) -> Policy:
        menu = self._random_menu()
        return Policy(np.full(menu.shape[:2], 1 / DRAWS), menu)

    def decide(self, evidence: Evidence, newcomers: Bools, kept: float) -> Decision:
        assert evidence.unlisted is not None
        (visits, products), items = evidence.unlisted, self._items
        met = visits[0].sum(axis=1) * 1.0
        largest = max(map(abs, self._auction.value_range))
        values = BundlePosterior.of(evidence, self._all_items, self._tree, largest)
        rules = RulePosterior.of(evidence.transitions.astype(np.float64), products, self._prior)
        estimate, effect = self._outlook(rules.mean, met)
        kernel = np.maximum(estimate, self._view.alpha)
        kernel /= kernel.sum(axis=2, keepdims=True)
        market = ItemModel(self._auction, kernel, self._view.seller_rewards, values.mean)
        best = optimise_items(self._oracle, market, self._bias)
        self._bias = best.bias

        # The next state's bias, by rule, and its standard deviation in a single transition.
        ahead, rows = estimate @ best.bias, (items.move(best.allocations)[:, None] @ kernel)[:, 0]
        jump = effect * np.sqrt((rows * (best.bias - (rows @ best.bias)[:, None]) ** 2).sum(axis=1))
        hope = HOPE * values.deviation * newcomers[:, None, None]
        drawn = [
            self._draw(
                state, values, hope[:, state], ahead[state], jump[state] * root, best.allocations
            )
            for state, root in enumerate(rules.root)
        ]
        menu = np.concatenate([drawn, self._random_menu()], axis=1)
        policy = self._policy(menu, market, best, values.variance, jump, met)

        # Bidding low at the end can't lower the cap on what earlier rounds cost.
        self._proven = highest_bound(self._proven, values.lowest_bid, kept)
        costs = self._round_prices(market, best, np.maximum(values.average_bid, self._proven))
        coming = items.by_bundle(menu, occupancy(items.move(menu) @ kernel, policy))
        return Decision(Policy(policy, menu), costs, coming, values.width, rules.width)

    def _draw(
        self,
        state: int,
        values: BundlePosterior,
        hope: Floats,
        ahead: Floats,
        root: Floats,
        best: Ints,
    ) -> Ints:
        """[2 × DRAWS, n]: the draws' best allocations. In the second half a winner is left out.

        Draws come in mirrored pairs. `ahead` [R] is the mean bias after each rule, and `root`
        [R, R] a square root of its covariance.
        """
        rng, mean = self._view.rng, values.mean[:, state]
        winners = rng.permutation(np.flatnonzero(best.any(axis=0)))
        spreads = np.outer([SPREAD, SPREAD_WITHOUT], [1, -1])[..., None]
        pairs, found = np.arange(DRAWS // 2), []
        for part in np.array_split(pairs, min(1 + 2 * DRAWS * mean.size // _BATCH, len(pairs))):
            tables = mean + spreads[..., None, None] * values.errors(rng, len(part), state)
            future = ahead + spreads[..., None] * (
                rng.standard_normal((len(part), len(root))) @ root.T
            )
            tables[0, 0] += hope
            if len(winners):
                tables[1, :, range(len(part)), winners[part % len(winners)]] = 0
            tables, future = tables.reshape(-1, *mean.shape), future.reshape(-1, len(ahead))
            folded = fold(self._items, tables, self._view.seller_rewards[state], future)
            found.append(self._oracle.best(*folded).reshape(2, -1, len(mean)))
        return np.concatenate(found, axis=1).reshape(2 * DRAWS, -1)

    def _policy(
        self,
        menu: Ints,
        market: ItemModel,
        best: ItemOptimum,
        variance: Floats,
        jump: Floats,
        met: Floats,
    ) -> Floats:
        """[S, J]. `variance` is that of a single bid, and `jump` the deviation of the next bias."""
        items, states = self._items, np.arange(len(menu))[:, None, None]
        bidders, options = np.arange(menu.shape[2]), np.hstack([best.allocations[:, None], menu])
        totals = (
            market.rewards[bidders, states, options].sum(axis=2)
            - np.einsum("sji,si->sj", items.sold(options), market.seller_rewards)
            + np.einsum("sjr,sr->sj", items.move(options), market.kernel @ best.bias)
        )
        noise = np.sqrt(variance[bidders, states, menu].sum(axis=2) + jump[:, None] ** 2)
        worth = worth_exploring(noise, totals[:, :1] - totals[:, 1:])
        worth *= (menu != options[:, :1]).any(axis=2)
        played, explored, uniform = _KINDS
        return mix(played, explored, uniform, worth, met, self._explore)

    def _round_prices(self, market: ItemModel, best: ItemOptimum, bids: Floats) -> Floats:
        """[n, S, B]: what each bidder owes for one round with each bundle.

        The bundle that she should have costs its shortfall without her. Another one costs as much
        more as the others lose by it, but no more than she `bids` for it.
        """
        prices, bidders = np.empty_like(bids), np.arange(len(bids))
        for state, due in enumerate(best.allocations):
            own, reserve = market.rewards[:, state], market.seller_rewards[state]
            folded = fold(self._items, own, reserve, market.kernel[state] @ best.bias)
            others, price = self._oracle.given(*folded) - own, best.shortfalls_without[:, state]
            table = np.minimum((price + others[bidders, due])[:, None] - others, bids[:, state])
            table[bidders, due] = price
            prices[:, state] = np.maximum(table, 0)
        return prices

    def _random_menu(self) -> Ints:
        return random_menu(self._items, self._view.rng, len(self._bias), DRAWS)
