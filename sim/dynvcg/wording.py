"""Numbers and names as findings, pages and figures write them."""

import math
from collections.abc import Iterable, Sequence

_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def number(value: float) -> str:
    """Three significant digits, or all the digits before the decimal point."""
    if 100 <= abs(value) < 1e15:
        return f"{value:,.0f}".replace("-", "−")
    return f"{value:z.3g}".replace("-", "−")


def power_of_ten(value: float) -> str:
    """One significant digit and a power of ten: 10⁶, 2×10⁻⁶."""
    digit, exponent = f"{value:.0e}".split("e")
    return f"{digit}×10".removeprefix("1×") + str(int(exponent)).translate(_SUPERSCRIPT)


def percent(share: float) -> str:
    """A share as a percentage. Only exactly 0 and 1 become 0% and 100%."""
    if 0 < share < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def decimals(numbers: Iterable[float]) -> int:
    """The decimal places that give the largest of a table's numbers four digits."""
    largest = max((abs(value) for value in numbers if math.isfinite(value)), default=1)
    return min(max(3 - math.floor(math.log10(largest or 1)), 0), 12)


def cell_text(cell: object, places: int) -> str:
    """A table's cell. Floats get this many decimal places."""
    if isinstance(cell, float):
        return f"{cell:z,.{places}f}"
    return f"{cell:,}" if type(cell) is int else printable(cell)


def setting(value: object) -> str:
    """The value of a scenario's key."""
    return f"{value:,}" if type(value) is int else str(value)


def ordinal(place: int) -> str:
    ending = {1: "st", 2: "nd", 3: "rd"}.get(place % 10, "th")
    return f"{place:,}{'th' if place % 100 in (11, 12, 13) else ending}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[str], most: int = 4) -> str:
    """`a, b and c`, or the first few and how many more."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def printable(text: object) -> str:
    """The text with spaces in place of control characters, which harm terminals and XML."""
    return "".join(c if c.isprintable() else " " for c in str(text))
