"""The [tournament], [audit] and [sweep] tables of a scenario."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from dynvcg.errors import InputError, did_you_mean
from dynvcg.model.random_markets import FAMILIES
from dynvcg.plugins.base import Choice
from dynvcg.scenario.loading import Source, load
from dynvcg.scenario.scenario import Scenario
from dynvcg.scenario.schema import Rounds, Section

MAX_MATCHES = 5_000_000
MAX_SEATS = 50_000_000  # of all matches together


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _markets(name: str) -> str:
    if name not in (known := ("own", "random", *FAMILIES)):
        raise ValueError(f"unknown markets {name!r:.60}: {did_you_mean(name, known)}")
    return name


Replicates = Annotated[Rounds, Field(le=100_000)]
Choices = Annotated[
    list[Annotated[Any, AfterValidator(Choice.of)]],
    Field(min_length=1, max_length=1000),
    BeforeValidator(_listed),
]
Tolerance = Annotated[float, Field(strict=True, ge=0, le=1)]  # a share of the market's stake


class Settings(Section):
    rounds: Rounds | None = None  # in place of the scenario's
    replicates: Replicates = 10
    markets: Annotated[str, AfterValidator(_markets)] = "own"
    time_limit: Annotated[float, Field(strict=True, gt=0, le=1e6)] = 600.0


class TournamentSettings(Settings):
    strategies: Choices | None = None
    profiles: Rounds = 256
    tolerance: Tolerance = 0.001


class AuditSettings(Settings):
    replicates: Annotated[Replicates, Field(ge=2)] = 10
    bidders: Annotated[list[str], Field(min_length=1), BeforeValidator(_listed)] | None = None
    strategies: Choices | None = None
    rivals: Choices | None = None
    search_replicates: Replicates = 2
    finalists: Rounds = 3
    welfare_tolerance: Tolerance = 0.05  # for a mechanism that promises no ε
    tolerance: Tolerance = 0.001


class SweepSettings(Settings):
    grid: dict[str, list[Any]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _dotted(cls, data: Any) -> Any:
        grid = data.get("grid")
        return {**data, "grid": _flat(grid)} if isinstance(grid, Mapping) else data


S = TypeVar("S", bound=Settings)


def read(
    kind: str,
    model: type[S],
    source: Source,
    overrides: Mapping[str, Any] | None,
    arguments: Mapping[str, Any],
) -> tuple[Scenario, S]:
    """A scenario and one study's settings. `arguments` replace settings, and `overrides` keys."""
    given = {key: value for key, value in arguments.items() if value is not None}
    changes = dict(overrides or {})
    changes |= {key if key in ("seed", "rounds") else f"{kind}.{key}": given[key] for key in given}
    if "rounds" in changes:
        changes[f"{kind}.rounds"] = None
    scenario = load(source, changes)
    try:
        settings = model.model_validate(getattr(scenario, kind))
    except ValidationError as failure:
        error = failure.errors()[0]
        place = ".".join(map(str, (kind, *error["loc"])))
        cause = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise InputError(f"{scenario.source}: {place}: {cause}") from None
    fixed = {key for key in changes if not key.startswith(f"{kind}.")}
    if isinstance(settings, SweepSettings) and (both := fixed & settings.grid.keys()):
        raise InputError(f"{scenario.source}: {min(both)} is both set and varied: drop one")
    return load(scenario, {"rounds": settings.rounds} if settings.rounds else None), settings


def check_size(scenario: Scenario, matches: int, advice: str) -> None:
    seats = len(scenario.seats)
    if matches > (most := min(MAX_MATCHES, MAX_SEATS // seats)):
        raise InputError(
            f"{scenario.source}: this study has {matches:,} matches, and the limit with "
            f"{seats:,} bidders is {most:,}. Use fewer {advice}"
        )


def _flat(grid: Mapping[str, Any], above: str = "") -> dict[str, Any]:
    """TOML reads `mechanism.epsilon = [...]` as a table in a table."""
    flat: dict[str, Any] = {}
    for key, values in grid.items():
        if isinstance(values, Mapping):
            flat |= _flat(values, f"{above}{key}.")
        else:
            flat[f"{above}{key}"] = values.tolist() if hasattr(values, "tolist") else values
    return flat
