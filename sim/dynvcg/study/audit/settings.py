"""The [audit] table of a scenario."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from dynvcg.scenario.schema import Rounds
from dynvcg.study.common.settings import Choices, Replicates, Settings, Tolerance, as_list


class AuditSettings(Settings):
    replicates: Annotated[Replicates, Field(ge=2)] = 10
    bidders: Annotated[list[str], Field(min_length=1), BeforeValidator(as_list)] | None = None
    strategies: Choices | None = None
    rivals: Choices | None = None
    search_replicates: Replicates = 2
    finalists: Rounds = 3
    welfare_tolerance: Tolerance = 0.05  # for a mechanism that promises no ε
    tolerance: Tolerance = 0.001
