"""The [audit] table of a scenario."""

from typing import Annotated

from pydantic import Field

from dynvcg.scenario.schema import Rounds
from dynvcg.study.common.settings import Choices, Names, Replicates, Settings, Tolerance


class AuditSettings(Settings):
    replicates: Annotated[Replicates, Field(ge=2)] = 10
    bidders: Names | None = None
    strategies: Choices | None = None
    rivals: Choices | None = None
    search_replicates: Replicates = 2
    finalists: Rounds = 3
    welfare_tolerance: Tolerance = 0.05  # for a mechanism that promises no ε
    tolerance: Tolerance = 0.001
