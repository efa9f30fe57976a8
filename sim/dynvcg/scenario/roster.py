"""Expand the [[bidders]] entries into single bidders, each with a name and settings."""

from dataclasses import dataclass

import numpy as np

from dynvcg.errors import InputError, did_you_mean
from dynvcg.limits import MAX_BIDDERS
from dynvcg.model.market import Floats, Limits
from dynvcg.plugins.base import Choice
from dynvcg.protocol.network import Network
from dynvcg.scenario.overrides import member_names
from dynvcg.scenario.scenario import Seat
from dynvcg.scenario.schema import BidderSection, Document


@dataclass(frozen=True)
class Group:
    """One entry, which stands for one bidder or for `count` of them."""

    entry: BidderSection
    indices: range

    @property
    def key(self) -> str:
        return f"bidders.{self.entry.name}"

    @property
    def scales(self) -> Floats:
        """What each member's values are multiplied by."""
        return np.linspace(1, 1 - self.entry.spread, len(self.indices))


class Roster:
    """Every bidder's name and seat, in order."""

    def __init__(self, document: Document) -> None:
        if (total := sum(entry.count or 1 for entry in document.bidders)) > MAX_BIDDERS:
            raise InputError(f"bidders: there are {total:,}, and the limit is {MAX_BIDDERS:,}")
        self.groups: list[Group] = []
        self.names: list[str] = []
        self.seats: list[Seat] = []
        self._indices: dict[str, range] = {}
        self._choices: dict[object, Choice] = {}
        for entry in document.bidders:
            names = member_names(entry.name, entry.count)
            group = Group(entry, range(len(self.names), len(self.names) + len(names)))
            known = {name: range(i, i + 1) for name, i in zip(names, group.indices, strict=True)}
            known[entry.name] = group.indices
            if twice := sorted(known.keys() & self._indices.keys()):
                raise InputError(f"bidders: the name {twice[0]!r} appears twice")
            if entry.count is None and (entry.spread or entry.members):
                raise InputError(f"{group.key}: `spread` and `members` need `count`")
            for name in sorted(entry.members.keys() - names):
                hint = did_you_mean(name, names)
                raise InputError(f"{group.key}.members: unknown bidder {name!r}: {hint}")
            self._indices |= known
            self.groups.append(group)
            self.names += names
            self.seats += (self._seat(document, entry, name) for name in names)

    def find(self, name: str, key: str) -> range:
        """The indices of a bidder or a group."""
        if name not in self._indices:
            raise InputError(f"{key}: unknown bidder {name!r}: {did_you_mean(name, self._indices)}")
        return self._indices[name]

    def _seat(self, document: Document, entry: BidderSection, name: str) -> Seat:
        if own := entry.members.get(name):
            entry = entry.model_copy(update={k: getattr(own, k) for k in own.model_fields_set})
        choice = Choice.of(entry.strategy)
        if all(isinstance(value, str | int | float) for value in choice.settings.values()):
            # Equal choices are one object, so that a run loads their class once.
            choice = self._choices.setdefault((choice.target, repr(choice.settings)), choice)
        network = Network(**dict(entry.network or {}))
        given = {key: getattr(entry, key) for key in Limits._fields}
        limits = Limits(**{key: value for key, value in given.items() if value is not None})
        if limits.leaves <= limits.joins:
            raise InputError(
                f"bidders.{name}: `leaves` ({limits.leaves:,}) is her first round away, so it "
                f"must be after `joins` ({limits.joins:,})"
            )
        return Seat(choice, entry.noise or document.noise, network, entry.coalition, limits)
