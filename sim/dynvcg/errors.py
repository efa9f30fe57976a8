"""Failures that the command line shows as a message, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class DynvcgError(Exception):
    """A failure whose message tells the user what happened."""


class InputError(DynvcgError, ValueError):
    """A file, setting or argument can't be used. The message names the place and the cause."""


class StrategyError(DynvcgError):
    """A bidder's strategy raised, hung or returned something that is not a bid."""

    def __init__(
        self, message: str, bidder: str = "", reason: str = "", timed_out: bool = False
    ) -> None:
        super().__init__(message)
        self.bidder = bidder
        self.reason = reason  # one line, without the round or the bidder
        self.timed_out = timed_out


class RoleLostError(DynvcgError):
    """The process or node that held a role has died."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint to follow "unknown ...": the nearest known name, or else the first few."""
    names = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold(), names, n=1):
        return f"did you mean {names[close[0]]!r}?"
    if not names:
        return "there are none to choose from"
    return "choose from " + ", ".join(list(names.values())[:15]) + (", ..." * (len(names) > 15))
