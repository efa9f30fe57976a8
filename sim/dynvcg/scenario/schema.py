"""The keys of a scenario file. Tables of numbers are checked later, against the market's names."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from dynvcg import limits
from dynvcg.errors import InputError, did_you_mean
from dynvcg.model.market import Noise, RelativeNoise
from dynvcg.plugins.base import Choice

FORMAT = 2


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def is_name(text: str) -> bool:
    """Whether a text is visible, and free of the control characters that would upset a terminal."""
    return bool(text.strip()) and not re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", text)


def _name(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f"expected a name in quotes, not {value!r:.40}")
    if not is_name(str(value)):
        raise ValueError(f"a name is one line of visible text, not {value!r:.40}")
    return str(value)


def _distinct(names: list[str]) -> list[str]:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"the name {name!r} appears twice")
        seen.add(name)
    return names


def _labels(prefix: str, most: int) -> BeforeValidator:
    def read(value: object) -> object:
        value = value.tolist() if hasattr(value, "tolist") else _whole(value)
        size = len(value) if isinstance(value, list) else value
        if type(size) is int and not 1 <= size <= most:
            raise ValueError(f"there must be 1 to {most:,}, not {size:,}")
        return [f"{prefix}{i}" for i in range(value)] if type(value) is int else value

    return BeforeValidator(read, json_schema_input_type=list[str | int] | int)


def _units(value: object) -> object:
    """A name or a list of names stands for one unit of each."""
    names = [value] if isinstance(value, str) else value
    return dict(Counter(map(_name, names))) if isinstance(names, list) else value


def _choice(value: object) -> Choice:
    return Choice.of(value)


def _mechanism(value: object) -> Choice:
    return Choice.of({"name": "ihmdp-vcg", **value} if isinstance(value, Mapping) else value)


def _noise(value: object) -> object:
    if isinstance(value, RelativeNoise) or (isinstance(value, str) and value in _NOISES):
        return value
    # `--set noise.relative=0.2` leaves the earlier name beside the new key.
    if not isinstance(value, Mapping) or value.keys() - {"name"} != {"relative"}:
        raise ValueError(
            f"expected {', '.join(_NOISES)} or {{ relative = 0.2 }}, not {value!r:.40}"
        )
    if type(share := value["relative"]) not in (int, float) or not 0 <= share <= 1:
        raise ValueError(f"`relative` is a share of the mean from 0 to 1, not {share!r:.40}")
    return RelativeNoise(float(share))


_NOISES = ("none", "bernoulli", "uniform")
_RELATIVE = {"type": "object", "properties": {"relative": {"type": "number"}}}
WrittenNoise = Annotated[
    Noise, PlainValidator(_noise), WithJsonSchema({"anyOf": [{"enum": list(_NOISES)}, _RELATIVE]})
]
Number = Annotated[float, Field(strict=True, ge=-limits.MAX_VALUE, le=limits.MAX_VALUE)]
Share = Annotated[float, Field(strict=True, ge=0, le=1)]
Seed = Annotated[int, Field(strict=True, ge=0, lt=2**63), BeforeValidator(_whole)]
Round = Annotated[int, Field(strict=True, ge=0, le=limits.MAX_ROUNDS), BeforeValidator(_whole)]
Rounds = Annotated[int, Field(strict=True, ge=1, le=limits.MAX_ROUNDS), BeforeValidator(_whole)]
Delay = Annotated[int, Field(strict=True, ge=0, le=limits.MAX_DELAY), BeforeValidator(_whole)]
Count = Annotated[int, Field(strict=True, ge=1, le=limits.MAX_BIDDERS), BeforeValidator(_whole)]
UnitCount = Annotated[int, Field(strict=True, ge=1, le=limits.MAX_UNITS), BeforeValidator(_whole)]
Name = Annotated[str, BeforeValidator(_name)]
States = Annotated[list[Name], AfterValidator(_distinct), _labels("s", limits.MAX_STATES)]
Actions = Annotated[list[Name], AfterValidator(_distinct), _labels("a", limits.MAX_ACTIONS)]
Units = Annotated[
    dict[Name, UnitCount],
    Field(min_length=1, max_length=limits.MAX_ITEMS),
    BeforeValidator(_units, json_schema_input_type=dict[str, int] | list[str] | str),
]
Table = Annotated[Any, WithJsonSchema({"type": ["array", "object", "string", "number"]})]
_CHOICE = WithJsonSchema({"type": ["string", "object"], "properties": {"name": {"type": "string"}}})


class Section(BaseModel):
    """A table with fixed keys."""

    model_config = ConfigDict(allow_inf_nan=False, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: object) -> object:
        if isinstance(data, Mapping):
            for key in data:
                if key not in cls.model_fields:
                    hint = did_you_mean(str(key), cls.model_fields)
                    if key in Document.model_fields and cls is not Document:
                        hint = "it belongs at the top of the file, above the first [table]"
                    raise ValueError(f"unknown key {key!r:.60}: {hint}")
        return data


def _key(description: str, default: Any = None) -> Any:
    return Field(default, description=description)


class NetworkSection(Section):
    """A bidder's link to the seller."""

    delay: Delay = _key("Rounds that every bid takes", 0)
    jitter: Delay = _key("A further delay, uniform from 0 to this many rounds", 0)
    tail: Annotated[float, Field(strict=True, ge=0, le=limits.MAX_DELAY)] = _key(
        "A further delay, geometric with this mean", 0.0
    )
    loss: Share = _key("The chance that a bid never arrives", 0.0)
    outages: tuple[tuple[Round, Round], ...] = _key("[start, stop) of rounds without bids", ())

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for start, stop in self.outages:
            if stop <= start:
                raise ValueError(f"the outage [{start}, {stop}] must stop after it starts")
        return self


class SeatSection(Section):
    """How a bidder plays."""

    strategy: Annotated[Any, AfterValidator(_choice), _CHOICE] = _key(
        "A built-in name, file.py:Class, module:Class, or a table of `name` and its settings",
        "truthful",
    )
    noise: WrittenNoise | None = _key("How her values scatter around their means")
    network: NetworkSection | None = _key("Her link to the seller")
    coalition: Name | None = _key("Bidders with the same name here exchange side messages")
    joins: Round | None = _key("Her first round; default 0")
    leaves: Round | None = _key("Her first round away; default never")
    budget: Annotated[Number, Field(ge=0)] | None = _key("The most that she pays in the whole run")


class BundleSection(Section):
    """Items that are worth something only together."""

    items: Units
    value: Table = Field(description="The whole bundle's value, by state")


class BidderSection(SeatSection):
    """A bidder, or several similar ones."""

    name: Name
    rewards: Table = _key("Mean values [state][action], or a CSV, xlsx or .npy file")
    values: dict[str, Table] | None = _key("By item, then by state: each unit's value")
    marginal_values: dict[str, list[Table]] | None = _key(
        "By item: the first unit's value by state, the second's, ..."
    )
    bundles: list[BundleSection] | None = _key("Bundles, of which she wins at most one")
    demand: Count | None = _key("The most units that she takes in all; 1 is unit demand")
    externalities: dict[str, Table] = _key("By rival, then by state: her value of his winning", {})
    count: Count | None = _key("This many bidders, named NAME-1, NAME-2, ...")
    spread: Share = _key("With `count`: the last one's values are lower by this share", 0.0)
    members: dict[str, SeatSection] = _key("With `count`: settings of single bidders, by name", {})


class RandomSection(Section):
    """A seeded random market for one item."""

    seed: Seed = _key("The seed that draws the market", 0)
    states: Rounds = 4
    actions: Rounds | None = _key("By default one for each bidder, and one that keeps the item")
    alpha: Share | None = _key("No transition is less likely; by default 0.4 / states")
    family: str = _key("uniform, depletion or contested", "uniform")
    receives: bool = _key("Whether it is public who gets the item", True)


class MarketSection(Section):
    """The states, the allocations and the transition probabilities."""

    states: States | None = _key("Their names, or their number")
    actions: Actions | None = _key("The allocations' names, or their number")
    items: Units | None = _key("Units for sale in each round, by item; replaces `actions`")
    transitions: Table = _key(
        "[state][action][next state], [state][next state] or a file. With `items`, also a table "
        "of `unsold`, `sold` and `sold_to`, or of `by_units_sold`"
    )
    layout: Literal["dynvcg", "pymdptoolbox"] = _key(
        "pymdptoolbox: transitions are [action][state][next state]", "dynvcg"
    )
    receives: list[dict[str, Any]] | None = _key("Public: for each action, who gets what")
    smoothing: Share = _key("The chance that the next state is drawn uniformly", 0.0)
    random: RandomSection | None = None


class SellerSection(Section):
    """The seller's own rewards and her rules for late bids."""

    rewards: Table = _key("Her own reward [state][action], or a file; -inf means impossible")
    reserve: dict[str, Table] = _key("By item, then by state: her value of each unsold unit", {})
    deadline: Delay | None = _key("Rounds that a bid may take; default: to the next episode's end")
    missing: Literal["zero", "ignore"] = _key("How a bid that misses the deadline counts", "zero")


class ChangeSection(Section):
    """A change of values, transitions or reserves. Only those whom it concerns know of it."""

    at: Round = Field(description="The first round in which it holds")
    set: dict[str, Any] = Field(min_length=1, description="Dotted keys, as for --set, and values")


class Document(Section):
    """A dynvcg scenario."""

    format: Literal[1, 2] = 2
    name: str | None = _key("Shown in tables and reports; by default the file's name")
    description: str = _key("One line about the scenario", "")
    rounds: Rounds = _key("The number of rounds in a run", 100_000_000)
    seed: Seed = _key("The seed of every random draw in a run", 0)
    sampling: Literal["rounds", "counts"] = _key(
        "Play each round, or draw each episode's counts at once, which is far faster", "rounds"
    )
    value_range: tuple[Number, Number] | None = _key("Bounds values and bids; default [0, 1]")
    noise: WrittenNoise = _key("How values scatter around their means", "bernoulli")
    value_known: Literal["after", "before"] = _key(
        "Under sealed bids: whether a bidder sees her drawn value before or after the sale", "after"
    )
    timeout: Annotated[float, Field(strict=True, gt=0, le=1e6)] = _key(
        "Seconds that one call to a strategy may take", 60.0
    )
    files: list[str] = _key("Patterns of data files that are copied with your strategies", [])
    market: MarketSection
    seller: SellerSection = Field(default_factory=SellerSection)
    mechanism: Annotated[Any, AfterValidator(_mechanism), _CHOICE] = _key(
        "A name, or a table of `name` and its settings", "ihmdp-vcg"
    )
    bidders: list[BidderSection] = Field(min_length=1, max_length=limits.MAX_BIDDERS)
    changes: list[ChangeSection] = Field([], max_length=limits.MAX_EVENTS)
    tournament: dict[str, Any] = _key("Read by `dynvcg tournament`", {})
    audit: dict[str, Any] = _key("Read by `dynvcg audit`", {})
    sweep: dict[str, Any] = _key("Read by `dynvcg sweep`", {})
    compare: dict[str, Any] = _key("Read by `dynvcg compare`", {})
    defaults: dict[
        Literal["mechanism", "schedule", "bounds", "floor", "price", "strategy"],
        dict[str, dict[str, Any]],
    ] = _key("By kind, then by built-in name: the values of settings that are left out", {})


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a scenario file."""
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **Document.model_json_schema(), "title": "dynvcg scenario"}


_CAUSES = {
    "missing": "is missing",
    "model_type": "expected a table of keys",
    "dict_type": "expected a table of keys",
    "list_type": "expected a list",
    "tuple_type": "expected a list",
    "int_type": "expected a whole number",
    "float_type": "expected a number",
    "too_short": "needs at least {min_length} entries",
    "too_long": "may have at most {max_length} entries",
    "value_error": "{error}",
}


def validate(document: Mapping[str, Any]) -> Document:
    """Check the keys and the plain values, and name the first that is wrong."""
    if isinstance(written := document.get("format"), int) and written > FORMAT:
        raise InputError(f"format = {written} is from a later dynvcg; this one reads {FORMAT}")
    if isinstance(document.get("bidders"), Mapping):
        raise InputError("bidders: write [[bidders]], with two brackets, above each bidder")
    if isinstance(document.get("changes"), Mapping):
        raise InputError("changes: write [[changes]], with two brackets, above each change")
    try:
        return Document.model_validate(document)
    except ValidationError as failure:
        error = failure.errors()[0]
    cause = _CAUSES.get(error["type"], "").format_map(error.get("ctx", {}))
    cause = cause or error["msg"].removeprefix("Input ")
    if error["type"] != "value_error" and isinstance(error["input"], str | int | float):
        cause += f", not {error['input']!r:.60}"
    raise InputError(": ".join(filter(None, [_place(document, error["loc"]), cause])))


def _place(document: Mapping[str, Any], path: tuple[int | str, ...]) -> str:
    parts = list(path)
    if len(parts) > 2 and parts[0] == "bidders" and parts[2] != "name":
        parts[1] = document["bidders"][parts[1]].get("name", parts[1])
    return ".".join(map(str, parts))
