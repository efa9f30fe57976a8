"""The settings and keyword arguments that all studies have, and how they are read."""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from dynvcg.errors import InputError, did_you_mean
from dynvcg.model.random_markets import FAMILIES
from dynvcg.plugins.base import Choice
from dynvcg.results.locations import Location
from dynvcg.scenario.loading import Source, load
from dynvcg.scenario.scenario import Scenario
from dynvcg.scenario.schema import Rounds, Section


def as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _known_markets(name: str) -> str:
    if name not in (known := ("own", "random", *FAMILIES)):
        raise ValueError(f"unknown markets {name!r:.60}: {did_you_mean(name, known)}")
    return name


Replicates = Annotated[Rounds, Field(le=100_000)]
Choices = Annotated[
    list[Annotated[Any, AfterValidator(Choice.of)]],
    Field(min_length=1, max_length=1000),
    BeforeValidator(as_list),
]
Names = Annotated[list[str], Field(min_length=1), BeforeValidator(as_list)]
Tolerance = Annotated[float, Field(strict=True, ge=0, le=1)]  # a share of the market's stake


class Settings(Section):
    rounds: Rounds | None = None  # in place of the scenario's
    replicates: Replicates = 10
    markets: Annotated[str, AfterValidator(_known_markets)] = "own"
    time_limit: Annotated[float, Field(strict=True, gt=0, le=1e6)] = 600.0


class StudyOptions(TypedDict, total=False):
    """The keyword arguments of every study. The first five replace the scenario's values."""

    replicates: int | None
    rounds: float | None
    seed: int | None
    markets: str | None
    time_limit: float | None
    overrides: Mapping[str, Any] | None  # new values for dotted scenario keys
    out: Location | None  # without it nothing is written, and the result can `save` itself
    overwrite: bool
    backend: str
    workers: int | None
    address: str | None
    actors: bool
    progress: bool | None


S = TypeVar("S", bound=Settings)


def read_settings(
    kind: str, model: type[S], source: Source, options: StudyOptions, **arguments: object
) -> tuple[Scenario, S]:
    """Load a scenario and check its table named `kind`. `arguments` replace keys of that table."""
    for name in options.keys() - (known := StudyOptions.__optional_keys__):
        raise TypeError(f"{kind}() has no argument {name!r}: {did_you_mean(name, sorted(known))}")
    for name in ("replicates", "rounds", "seed", "markets", "time_limit"):
        arguments[name] = options.get(name)
    given = {key: value for key, value in arguments.items() if value is not None}
    changes = dict(options.get("overrides") or {})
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
    return load(scenario, {"rounds": settings.rounds} if settings.rounds else None), settings
