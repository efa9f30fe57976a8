"""Choose an audit's cases, and the number of matches that it may spend on them."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dynvcg.engine.forecast import ROUNDS_LIKE_AN_EPISODE, is_faster_by_counts
from dynvcg.engine.setup import Setup
from dynvcg.errors import InputError
from dynvcg.model.items import ItemModel
from dynvcg.study.audit.cases import Case, Seats
from dynvcg.study.common.matches import Profile, switch
from dynvcg.study.common.seats import chosen_seats

TRUTHFUL = 0  # the first entrant
HARMFUL = "searching to harm her"
_MOST_LIARS = {"coalition": 4, "rationality": 2}  # groups; the last holds all the smaller bidders
_WORK = 100_000  # of a search at an effort of 1, in episodes of a market with four bidders
_LEAST_MATCHES, _MOST_MATCHES = 300, 4_000  # at an effort of 1
_SALES_LIKE_AN_EPISODE = 2_000


def bidders_cases(seats: Sequence[int], rivals: Mapping[str, Profile]) -> Iterator[Case]:
    for seat in seats:
        for name, profile in rivals.items():
            yield Case("truthfulness", (seat,), ((seat,),), name, switch(profile, seat, TRUTHFUL))


def harm_cases(setup: Setup, seats: Sequence[int]) -> Iterator[Case]:
    """For each bidder who has rivals, a case in which they search to harm her."""
    everyone = range(len(setup.players))
    for seat in seats if len(everyone) > 1 else ():
        liars = _grouped(setup, [other for other in everyone if other != seat], "rationality")
        yield Case("rationality", (seat,), liars, HARMFUL, (TRUTHFUL,) * len(everyone))


def coalition_cases(
    setup: Setup, named: Sequence[Sequence[str]] | None, place: str
) -> Iterator[Case]:
    """A case for each coalition that is named, or else for each of the scenario's."""
    coalitions = [seats for seats in setup.coalitions().values() if len(seats) > 1]
    if named is not None:
        coalitions = [chosen_seats(setup, names, 0, place) for names in named]
    for seats in coalitions:
        if len(seats) < 2:
            raise InputError(f'{place}: a coalition needs two bidders or more, as in [["a", "b"]]')
        truthful = (TRUTHFUL,) * len(setup.players)
        yield Case(
            "coalition", tuple(seats), _grouped(setup, seats, "coalition"), "truthful", truthful
        )


def search_matches(setup: Setup, effort: float) -> int:
    """The matches that the search may play. No clock is used, so an audit can be repeated."""
    by_counts = setup.order.sampling == "counts" or is_faster_by_counts(setup)
    like_an_episode = _SALES_LIKE_AN_EPISODE if setup.sealed else ROUNDS_LIKE_AN_EPISODE
    work = setup.episodes + 5 + (0 if by_counts else setup.rounds / like_an_episode)
    work *= (len(setup.players) + 4) / 8 * (5 if isinstance(setup.model, ItemModel) else 1)
    return round(effort * min(max(_WORK / work, _LEAST_MATCHES), _MOST_MATCHES))


def _grouped(setup: Setup, seats: Sequence[int], kind: str) -> tuple[Seats, ...]:
    """Groups of liars: one for each of the largest bidders, and one for all the others."""
    largest = np.abs(setup.model.rewards).max(axis=(1, 2))
    if len(seats) <= (most := _MOST_LIARS[kind]):
        return tuple((seat,) for seat in seats)
    order = sorted(seats, key=lambda seat: -largest[seat])
    return (*((seat,) for seat in order[: most - 1]), tuple(sorted(order[most - 1 :])))
