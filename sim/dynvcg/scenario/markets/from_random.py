"""Build a market by a seeded random draw, as `[market.random]` asks."""

from dataclasses import replace

from dynvcg.errors import InputError
from dynvcg.limits import check_size
from dynvcg.model.market import Model
from dynvcg.model.random_markets import action_names, random_model
from dynvcg.scenario.roster import Roster
from dynvcg.scenario.schema import RandomSection


def drawn_model(random: RandomSection, roster: Roster) -> Model:
    """A random model with the scenario's own names for the bidders."""
    names = tuple(roster.names)
    states, actions = random.states, random.actions or len(names) + 1
    alpha = 0.4 / states if random.alpha is None else random.alpha
    try:
        check_size(states, actions, len(names))
        model = random_model(
            random.seed, states, actions, len(names), alpha, random.receives, random.family
        )
    except InputError as error:
        raise InputError(f"market.random: {error}") from None
    auction = replace(model.auction, bidders=names, actions=action_names(names, actions))
    return replace(model, auction=auction)
