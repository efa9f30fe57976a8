"""The content of a run's summary.json."""

from dataclasses import asdict
from typing import Any

from dynvcg.engine.setup import Setup
from dynvcg.results.events import events_summary
from dynvcg.results.scorecard import Scorecard


def run_summary(name: str, setup: Setup, scorecard: Scorecard) -> dict[str, Any]:
    order, players = setup.order, dict(zip(setup.model.auction.bidders, setup.players, strict=True))
    learners = [bidder for bidder, player in players.items() if player.learns]
    return {
        "scenario": name,
        "mechanism": setup.mechanism.label,
        "seed": setup.seed,
        **sampling_entry(order.sampling),
        "missed_bids": "zero" if order.missing_is_zero else "ignore",
        "strategies": {bidder: player.strategy.label for bidder, player in players.items()},
        "truthful": [bidder for bidder, player in players.items() if player.truthful],
        "declared": {"offline": order.offline, **asdict(setup.promises)},
        **order.summary(),
        **({"learners": learners} if learners else {}),
        "stake": setup.stretches.stake(),
        **scorecard.summary(),
        **events_summary(scorecard, [player.limits for player in setup.players], setup.memory),
    }


def sampling_entry(sampling: str) -> dict[str, str]:
    """The default is left out, so that a seed's results stay the same bytes."""
    return {} if sampling == "rounds" else {"sampling": sampling}
