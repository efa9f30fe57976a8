"""Rough forecasts of a run's time, from costs measured on one core, and the advice that follows."""

import logging
from collections.abc import Sequence
from statistics import fmean

from dynvcg.engine.setup import Setup
from dynvcg.plugins.plugin import Plugin
from dynvcg.strategies.base import Strategy, bids_on_arrays, is_stationary

log = logging.getLogger("dynvcg")
# Seconds for one round: of the market and the seller, of `bid_many`, and of `bid`.
_ROUND, _ARRAY_BID, _SINGLE_BID = 5e-9, 2.5e-9, 2.5e-7
_EXCHANGE, _ACTOR_CALL = 1e-3, 5e-4  # seconds on Ray: for the seller to wait, and for each actor
_MOST_ACTORS = 16
_LONG_BY_ROUNDS, _LONG_ON_RAY = 600.0, 60.0  # seconds
ROUNDS_LIKE_AN_EPISODE = 20_000  # playing this many singly costs as much as counting an episode


def is_faster_by_counts(setup: Setup) -> bool:
    return setup.could_use_counts and setup.rounds > ROUNDS_LIKE_AN_EPISODE * setup.episodes


def suggest_counts(
    setups: Sequence[Setup], strategies: Sequence[Plugin[Strategy]], runs: float = 1
) -> bool:
    """Advise counts if this many runs would be slow and could use them. True if it did.

    The runs are spread evenly over `setups`. `strategies` are all that will play, in any seat.
    """
    if not all(setup.could_use_counts for setup in setups):
        return False
    built = {id(plugin): plugin.build() for plugin in {id(p): p for p in strategies}.values()}
    bid = fmean(_ARRAY_BID if bids_on_arrays(built[id(p)]) else _SINGLE_BID for p in strategies)
    seconds = runs * fmean(setup.rounds * (_ROUND + len(setup.players) * bid) for setup in setups)
    if seconds < _LONG_BY_ROUNDS or not all(map(is_stationary, built.values())):
        return False
    log.warning(
        "Playing each round will take about %s. --set sampling=counts is far faster here.",
        _duration(seconds),
    )
    return True


def is_slow_on_ray(setup: Setup) -> bool:
    """Whether waiting for actors would take over a minute. If so, it also tells the user."""
    observed = any(player.observes for player in setup.players)
    exchanges = setup.order.waits(setup.rounds, setup.episodes, observed)
    seconds = exchanges * (_EXCHANGE + _ACTOR_CALL * min(len(setup.players), _MOST_ACTORS))
    if seconds > _LONG_ON_RAY:
        log.warning(
            "Playing in this process, because Ray's messages would take about %s. "
            "--backend ray gives the same results on actors.",
            _duration(seconds),
        )
    return seconds > _LONG_ON_RAY


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
