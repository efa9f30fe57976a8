"""Random markets for one item: action 0 keeps it, and the others sell it to each bidder in turn."""

from collections.abc import Callable

import numpy as np

from dynvcg.errors import InputError, did_you_mean
from dynvcg.model.market import Auction, Floats, Ints, Model

# Takes a generator, S, n and each action's winner (-1 for none). Gives a kernel [S, A, S], which
# may hold zeros, and each bidder's value of the item [n, S].
Family = Callable[[np.random.Generator, int, int, Ints], tuple[Floats, Floats]]


def _uniform(rng: np.random.Generator, states: int, n: int, winners: Ints) -> tuple[Floats, Floats]:
    """No structure: every kernel row and every value is uniform and independent."""
    return rng.dirichlet(np.ones(states), (states, len(winners))), rng.random((n, states))


def _depletion(
    rng: np.random.Generator, states: int, n: int, winners: Ints
) -> tuple[Floats, Floats]:
    """States are levels of quality. Keeping the item raises it, and high-value buyers lower it."""
    strength = rng.uniform(0.5, 1, n)
    values = np.outer(strength, np.linspace(1, 0.15, states)) * rng.uniform(0.7, 1, (n, states))
    decline = np.where(winners < 0, 0, strength[winners] ** 2 * rng.uniform(0.6, 1, len(winners)))
    kernel = np.zeros((states, len(winners), states))
    for state in range(states):
        kernel[state, :, min(state + 1, states - 1)] += decline
        kernel[state, :, max(state - 1, 0)] += 1 - decline
    return kernel, values


def _contested(
    rng: np.random.Generator, states: int, n: int, winners: Ints
) -> tuple[Floats, Floats]:
    """States change slowly, and bidders' values in each state are close together."""
    values = rng.uniform(0.2, 0.8, states) + rng.uniform(-0.1, 0.1, (n, states))
    moves = rng.dirichlet(np.full(states, 0.3), (states, len(winners)))
    return 0.6 * np.eye(states)[:, None] + 0.4 * moves, values


FAMILIES: dict[str, Family] = {
    "uniform": _uniform,
    "depletion": _depletion,
    "contested": _contested,
}


def random_model(
    seed: int,
    states: int = 4,
    actions: int = 4,
    bidders: int = 3,
    alpha: float = 0.1,
    receives: bool = True,
    family: str = "uniform",
) -> Model:
    """Draw a market whose transitions are all at least `alpha` likely, with values in [0, 1].

    `receives` only says whether the table of who gets the item is public.
    """
    if family not in FAMILIES:
        raise InputError(f"unknown family {family!r}: {did_you_mean(family, FAMILIES)}")
    if not 0 <= alpha * states <= 1:
        raise InputError(f"alpha = {alpha:g} must lie between 0 and 1/states = {1 / states:.4g}")
    winners = np.concatenate([[-1], np.arange(actions - 1) % bidders])
    kernel, values = FAMILIES[family](np.random.default_rng(seed), states, bidders, winners)
    wins = winners == np.arange(bidders)[:, None]
    names = tuple(f"bidder-{i + 1}" for i in range(bidders))
    auction = Auction(
        states=tuple(f"s{s}" for s in range(states)),
        actions=action_names(names, actions),
        bidders=names,
        receives=wins.astype(np.int32) if receives else None,
    )
    kernel = alpha + (1 - alpha * states) * kernel
    return Model(auction, kernel, np.zeros((states, actions)), values[:, :, None] * wins[:, None])


def action_names(bidders: tuple[str, ...], actions: int) -> tuple[str, ...]:
    """`keep`, then `to-NAME` for each bidder in turn, numbered from a bidder's second action on."""
    turns = (divmod(action, len(bidders)) for action in range(actions - 1))
    return ("keep", *(f"to-{bidders[i]}" + (f" ({k + 1})" if k else "") for k, i in turns))
