"""The [tournament] table of a scenario."""

from dynvcg.scenario.schema import Rounds
from dynvcg.study.common.settings import Choices, Names, Settings, Tolerance


class TournamentSettings(Settings):
    strategies: Choices | None = None
    bidders: Names | None = None
    use_counts: bool = False  # where that is faster, and every strategy allows it
    profiles: Rounds = 256
    tolerance: Tolerance = 0.001
