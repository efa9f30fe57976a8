"""Any bundles: branch and bound, limited to a number of steps.

An *option* gives one bidder one bundle. It uses *resources*: units of items, and the bidder,
who can be served once. Prices for the resources give an upper bound on the total (a Lagrangian
bound), which subgradient steps lower. An allocation falls short of it by at least its options'
*losses* (price less value) plus the price of what it leaves unused. The search visits only the
allocations that could fall short by less than the best one so far.
"""

from typing import NamedTuple

import numpy as np

from dynvcg.jit import compiled
from dynvcg.model.items import Items
from dynvcg.model.market import Floats, Ints
from dynvcg.planning.oracles.base import Oracle, packed

_BITS = 63  # this many resources have a bit, for a quick test of whether they are used up
_UNIT_COST = 1e-13  # as a share of the largest value; it breaks ties towards selling less


class Effort(NamedTuple):
    price_steps: int
    search_steps: int  # each tries to add one option


QUICK = Effort(60, 4_000)
THOROUGH = Effort(150, 300_000)
_REPAIR = Effort(1, 100)  # after one option is fixed, starting from known prices
_SHORTLIST = 300  # of options: those with the smallest losses, which a repair may use


class _Options(NamedTuple):
    """Option o uses `amounts[k]` of `resources[k]`, for k from `starts[o]` to `starts[o + 1]`.

    The resources are the I items and then the n bidders. An option's bidder comes last.
    """

    seats: Ints
    sizes: Ints
    starts: Ints
    resources: Ints
    amounts: Ints
    items: int


class _Problem(NamedTuple):
    usable: Ints  # the options that may be chosen
    values: Floats  # by option, beyond the value of bundle 0
    capacity: Ints  # by resource
    by_total: Floats


class Search(Oracle):
    """Gives the best allocation that it finds with a limited effort."""

    def __init__(self, items: Items, effort: Effort = QUICK) -> None:
        super().__init__(items)
        self._effort = effort
        seats, self._bundles = (part.copy() for part in np.nonzero(items.wanted))
        units = items.bundles[items.wanted[seats, self._bundles]]
        used = np.column_stack([units, np.ones(len(units), int)])
        option, column = np.nonzero(used)
        self._options = _Options(
            seats,
            units.sum(axis=1),
            np.searchsorted(option, np.arange(len(seats) + 1)),
            column + seats[option] * (column == len(items.names)),
            used[option, column],
            len(items.names),
        )

    def best(self, values: Floats, by_total: Floats) -> Ints:
        return np.array([self._find(*table)[0] for table in zip(values, by_total, strict=True)])

    def given(self, values: Floats, by_total: Floats) -> Floats:
        """A lower bound: each entry is the total of an allocation that was found."""
        options, problem = self._options, self._problem(values, by_total)
        prices = np.zeros(options.items + 1)
        total, chosen, _ = _solve(options, problem, prices, self._effort)
        with_option, with_nothing = _fix_each(options, problem, prices, total, chosen, _REPAIR)
        totals = np.full(values.shape, -np.inf)
        totals[options.seats, self._bundles], totals[:, 0] = with_option, with_nothing
        return np.asarray(totals + values[:, 0].sum())

    def _problem(self, values: Floats, by_total: Floats) -> _Problem:
        seats = self._options.seats
        gains = values[seats, self._bundles] - values[seats, 0]
        gains -= _UNIT_COST * max(np.abs(gains).max(), np.ptp(by_total)) * self._options.sizes
        capacity = np.append(self.items.supply, np.ones(len(values), int))
        return _Problem(np.arange(len(seats)), gains, capacity, packed(by_total))

    def _find(self, values: Floats, by_total: Floats) -> tuple[Ints, bool]:
        """An allocation, and whether it is proven to be the best."""
        problem = self._problem(values, by_total - by_total[0])
        prices = np.zeros(self._options.items + 1)
        _, chosen, proven = _solve(self._options, problem, prices, self._effort)
        allocation = np.zeros(len(values), np.int64)
        allocation[self._options.seats[chosen]] = self._bundles[chosen]
        return allocation, proven


class ExactSearch(Search):
    """Searches for longer, and passes what it can't prove to HiGHS."""

    def __init__(self, items: Items) -> None:
        super().__init__(items, THOROUGH)

    def best(self, values: Floats, by_total: Floats) -> Ints:
        allocations = np.empty(values.shape[:2], np.int64)
        for table in range(len(values)):
            allocations[table], proven = self._find(values[table], by_total[table])
            if not proven:
                from dynvcg.planning.oracles.milp import Milp  # SciPy loads slowly

                allocations[table] = Milp(self.items).best(values[[table]], by_total[[table]])[0]
        return allocations


@compiled
def _fits(options: _Options, option: int, left: Ints) -> bool:
    for k in range(options.starts[option], options.starts[option + 1]):
        if options.amounts[k] > left[options.resources[k]]:
            return False
    return True


@compiled
def _add(options: _Options, option: int, left: Ints, sign: int) -> None:
    for k in range(options.starts[option], options.starts[option + 1]):
        left[options.resources[k]] += sign * options.amounts[k]


@compiled
def _bound(
    options: _Options, problem: _Problem, prices: Floats
) -> tuple[float, Floats, Floats, Floats]:
    """The upper bound, its slope, the usable options' losses, and the price of each resource.

    `prices` has one for each item, and a last one for any unit, which `by_total` gets back.
    """
    items, capacity = options.items, problem.capacity
    charges, favourite = np.zeros(len(capacity)), np.full(len(capacity), -1)
    charges[:items], losses = prices[:items], np.empty(len(problem.usable))
    for place, option in enumerate(problem.usable):
        profit = problem.values[option] - prices[items] * options.sizes[option]
        for k in range(options.starts[option], options.starts[option + 1] - 1):
            profit -= prices[options.resources[k]] * options.amounts[k]
        losses[place], bidder = -profit, items + options.seats[option]
        if profit > charges[bidder]:
            charges[bidder], favourite[bidder] = profit, option
    for place, option in enumerate(problem.usable):
        losses[place] += charges[items + options.seats[option]]
    left, excess = capacity.copy(), 0
    for option in favourite:
        if option >= 0:
            _add(options, option, left, -1)
            excess += options.sizes[option]
    returns = problem.by_total + prices[items] * np.arange(len(problem.by_total))
    slope = np.zeros(items + 1)
    for item in range(items):
        slope[item] = left[item] if left[item] < 0 or prices[item] > 0 else 0
    if problem.by_total.min() < problem.by_total.max():
        slope[items] = returns.argmax() - excess
    return (charges * capacity).sum() + returns.max(), slope, losses, charges


@compiled
def _greedy(
    options: _Options, problem: _Problem, losses: Floats, unit_price: float
) -> tuple[float, Ints]:
    """Take the options that fit, from the smallest loss on. Returns the best total on the way."""
    left, taken = problem.capacity.copy(), np.empty(len(problem.capacity), np.int64)
    value, sold, count, best, best_count = 0.0, 0, 0, problem.by_total[0], 0
    for place in np.argsort(losses):
        option = problem.usable[place]
        size = options.sizes[option]
        if problem.values[option] > unit_price * size and _fits(options, option, left):
            _add(options, option, left, -1)
            taken[count] = option
            value, sold, count = value + problem.values[option], sold + size, count + 1
            if value + problem.by_total[sold] > best:
                best, best_count = value + problem.by_total[sold], count
    return best, taken[:best_count]


@compiled
def _solve(
    options: _Options, problem: _Problem, prices: Floats, effort: Effort
) -> tuple[float, Ints, bool]:
    """A total, its options, and whether it is proven the best. `prices` is improved in place."""
    chosen: Ints = np.empty(0, np.int64)
    best = problem.by_total[0]
    bound, slope, losses, charges = _bound(options, problem, prices)
    trial, trial_bound, direction, pace, failures = prices.copy(), bound, slope, 1.5, 0
    for step in range(1, effort.price_steps + 1):
        if step % 20 == 1 or step == effort.price_steps:
            total, taken = _greedy(options, problem, losses, prices[-1])
            if total > best:
                best, chosen = total, taken
        if step == effort.price_steps or bound <= best or not direction.any():
            break
        length = pace * (trial_bound - best) / max((direction**2).sum(), 1.0)
        for item in range(len(trial)):
            trial[item] -= length * direction[item]
            if item < options.items and trial[item] < 0:
                trial[item] = 0.0
        trial_bound, slope, trial_losses, trial_charges = _bound(options, problem, trial)
        direction = slope + 0.5 * direction
        if trial_bound < bound:
            bound, losses, charges, failures = trial_bound, trial_losses, trial_charges, 0
            for item in range(len(trial)):
                prices[item] = trial[item]
        elif (failures := failures + 1) % (1 + effort.price_steps // 20) == 0:
            pace *= 0.6

    # Try small shortfalls first: if the best allocation is among them, few options matter.
    steps, gap = effort.search_steps, bound - best
    for share in (0.1, 0.2, 0.35, 0.6, 1.0):
        total, taken, steps = _search(
            options, problem, losses, charges, bound, share * gap, best, steps
        )
        if total > best:
            best, chosen = total, taken
        if steps <= 0 or bound - best <= share * gap:
            break
    return best, chosen, steps > 0


@compiled
def _ordered(
    options: _Options, problem: _Problem, losses: Floats, charges: Floats, allowed: float
) -> tuple[Ints, Floats, Ints, Ints, Ints, Ints]:
    """The options whose loss is allowed, by their most expensive item and then by their loss.

    Also returns their losses, and the last position that uses each resource. Then, by position:
    the resources as bits, the most expensive item, and the next position that must not be skipped.
    """
    places = np.flatnonzero(losses < allowed)
    by_price, ranks = np.argsort(-charges[: options.items]), np.empty(options.items)
    for rank, item in enumerate(by_price):
        ranks[item] = rank
    keys = np.full(len(places), np.inf)
    for position, place in enumerate(places):
        option = problem.usable[place]
        for k in range(options.starts[option], options.starts[option + 1] - 1):
            keys[position] = min(keys[position], ranks[options.resources[k]])
        keys[position] += max(losses[place], 0.0) / allowed / 2
    by_key = np.argsort(keys)
    order, tops = problem.usable[places[by_key]], by_price[keys[by_key].astype(np.int64)]
    last, bits, stops = np.full(len(charges), -1), np.zeros_like(order), np.arange(len(order))
    for position in range(len(order) - 1, -1, -1):
        if position + 1 < len(order) and tops[position] == tops[position + 1]:
            stops[position] = stops[position + 1]
        for k in range(options.starts[order[position]], options.starts[order[position] + 1]):
            resource = options.resources[k]
            bits[position] |= 1 << resource if resource < _BITS else 0
            if last[resource] < 0:
                last[resource] = stops[position] = position
    return order, losses[places[by_key]], last, bits, tops, stops


@compiled
def _search(
    options: _Options,
    problem: _Problem,
    losses: Floats,
    charges: Floats,
    bound: float,
    allowed: float,
    best: float,
    steps: int,
) -> tuple[float, Ints, int]:
    """Look, depth first, for totals above `best` and within `allowed` of the bound.

    Returns the best total, its options if it is new, and the steps that are left.
    """
    order, losses, last, bits, tops, stops = _ordered(options, problem, losses, charges, allowed)
    _, sizes, starts, resources, amounts, _ = options
    _, values, capacity, by_total = problem
    chosen: Ints = np.empty(0, np.int64)
    left, path = capacity.copy(), np.empty(len(capacity), np.int64)
    before = np.empty((len(capacity), 2))
    shortfall, value = (charges * left * (last < 0)).sum(), 0.0
    sold = depth = position = used_up = 0
    while steps > 0:
        if position < len(order) and shortfall < allowed:
            if not left[tops[position]] or shortfall + losses[position] >= allowed:
                position = stops[position]
            elif not bits[position] & used_up:
                option = order[position]
                steps, fits = steps - 1, True
                for k in range(starts[option], starts[option + 1]):
                    fits &= amounts[k] <= left[resources[k]]
                if fits:
                    path[depth], before[depth, 0], before[depth, 1] = position, shortfall, value
                    for k in range(starts[option], starts[option + 1]):
                        left[resources[k]] -= amounts[k]
                        if resources[k] < _BITS and not left[resources[k]]:
                            used_up |= 1 << resources[k]
                    depth, sold = depth + 1, sold + sizes[option]
                    shortfall, value = shortfall + losses[position], value + values[option]
                    if value + by_total[sold] > best:
                        best, chosen = value + by_total[sold], order[path[:depth]]
                        allowed = min(allowed, bound - best)
        elif depth:  # go on without the option that was taken last
            depth -= 1
            position, shortfall, value = path[depth], before[depth, 0], before[depth, 1]
            option = order[position]
            for k in range(starts[option], starts[option + 1]):
                left[resources[k]] += amounts[k]
            sold, used_up = sold - sizes[option], used_up & ~bits[position]
        else:
            break
        if stops[position] == position:  # charge for the resources that no later option can use
            option = order[position]
            for k in range(starts[option], starts[option + 1]):
                if last[resources[k]] == position:
                    shortfall += charges[resources[k]] * left[resources[k]]
        position += 1
    return best, chosen, steps


@compiled
def _fix_each(
    options: _Options, problem: _Problem, prices: Floats, total: float, chosen: Ints, effort: Effort
) -> tuple[Floats, Floats]:
    """The best total found with each option, and with nothing for each bidder.

    Beside an option that is not on the shortlist, only the `chosen` options are tried. So the work
    does not grow with the square of the number of options.
    """
    count = len(options.seats)
    totals = np.full(count + len(problem.capacity) - options.items, -np.inf)
    _record(options, totals, total, chosen)
    promising = np.arange(len(totals)) >= count
    for option in np.argsort(_bound(options, problem, prices)[2])[:_SHORTLIST]:
        promising[option] = True
    for option in chosen:
        promising[option] = True
    shortlist = np.flatnonzero(promising[:count])
    for entry in range(len(totals)):
        if totals[entry] >= total:
            continue
        left, size, value = problem.capacity.copy(), 0, 0.0
        if entry < count:
            _add(options, entry, left, -1)
            size, value = options.sizes[entry], problem.values[entry]
        else:
            left[options.items + entry - count] = 0
        others: Ints = shortlist if promising[entry] else chosen
        usable = np.array([option for option in others if _fits(options, option, left)])
        rest = _Problem(usable, problem.values, left, problem.by_total[size:])
        if promising[entry]:
            found, taken, _ = _solve(options, rest, prices, effort)
        else:
            found, taken = _greedy(options, rest, -problem.values[usable], prices[-1])
        _record(options, totals, found + value, np.append(taken, entry) if size else taken)
    return totals[:count], totals[count:]


@compiled
def _record(options: _Options, totals: Floats, total: float, chosen: Ints) -> None:
    """An allocation's total counts for each of its options, and each bidder who gets nothing."""
    with_nothing = totals[len(options.seats) :]
    served = np.zeros(len(with_nothing), np.bool_)
    for option in chosen:
        totals[option], served[options.seats[option]] = max(totals[option], total), True
    for seat in range(len(served)):
        if not served[seat]:
            with_nothing[seat] = max(with_nothing[seat], total)
