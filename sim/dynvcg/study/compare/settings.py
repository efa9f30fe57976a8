"""The [compare] table of a scenario."""

from typing import Annotated, Any

from pydantic import AfterValidator

from dynvcg.plugins.base import Choice
from dynvcg.scenario.schema import Rounds
from dynvcg.study.common.settings import Choices, Settings, Tolerance

DEFAULT_MECHANISMS = ("fast-vcg", "first-price", "second-price", "uniform-price")
SUITED, OWN = Choice("suited"), Choice("own")  # in place of a strategy
SEALED_ROUNDS = 100_000  # the default limit, as learners are slow to simulate
SEALED_ROUNDS_WITH_EVENTS = 10_000_000


class CompareSettings(Settings):
    mechanisms: Choices | None = None
    strategy: Annotated[Any, AfterValidator(Choice.of)] = SUITED
    sealed_rounds: Rounds | None = None
    tolerance: Tolerance = 0.01
