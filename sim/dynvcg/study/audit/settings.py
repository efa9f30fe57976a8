"""The [audit] table of a scenario."""

from typing import Annotated

from pydantic import Field

from dynvcg.scenario.schema import Rounds
from dynvcg.study.common.settings import Choices, Names, Replicates, Settings, Tolerance


class AuditSettings(Settings):
    replicates: Annotated[Replicates, Field(ge=2)] = 10
    most_replicates: Replicates | None = None  # where a verdict is unclear
    bidders: Names | None = None
    strategies: Choices | None = None
    rivals: Choices | None = None
    coalitions: Annotated[list[Names], Field(max_length=100)] | None = None
    effort: Annotated[float, Field(strict=True, ge=0, le=1000)] | None = None
    search_replicates: Replicates = 2
    finalists: Rounds = 3
    welfare_tolerance: Tolerance = 0.05  # for a mechanism that promises no ε
    tolerance: Tolerance = 0.001
