"""How long each episode lasts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from math import ceil, inf, log
from typing import Annotated

from annotated_types import Ge

from dynvcg.mechanisms.base import Mechanism, Phases, SellerView
from dynvcg.mechanisms.constants import Constants, Fraction, NonNegative, Positive, Risk
from dynvcg.mechanisms.memory import Fading, within_memory
from dynvcg.plugins.base import Pluggable

_LONGEST = 2**60  # longer than any run, and fits in 64 bits


class Schedule(Pluggable, ABC):
    kind = "schedule"
    homes = (__name__,)

    @abstractmethod
    def phases(self, constants: Constants, episode: int, start: int) -> Phases:
        """The lengths of an episode (from 1) that follows `start` rounds."""


@dataclass(frozen=True)
class PosterSchedule(Schedule):
    """Mix for ln k / (α S) rounds, then charge for max(4, √k) ln(A S k / ζ) / (α δ)."""

    name = "poster"
    mixing: NonNegative = 1.0  # multiplies the mixing phase
    least: Positive = 4.0  # the 4 in max(4, √k)
    power: NonNegative = 0.5  # the exponent of k

    def phases(self, constants: Constants, episode: int, start: int) -> Phases:
        c = constants
        mixing = self.mixing * log(episode) / (c.alpha * c.states)
        visits = max(self.least, episode**self.power) * log(c.pairs * episode / c.zeta)
        return _whole(mixing, c.episode_scale * visits / c.alpha / c.delta)


@dataclass(frozen=True)
class Geometric(Schedule):
    """Each episode is a fixed share of the history, and has no mixing phase."""

    name = "geometric"
    growth: Positive = 0.1
    shortest: Positive = 50.0  # rounds; `episode_scale` multiplies this alone

    def phases(self, constants: Constants, episode: int, start: int) -> Phases:
        return self.after(start, constants.episode_scale)

    def after(self, start: int, scale: float) -> Phases:
        return _whole(0, max(scale * self.shortest, self.growth * start))


@dataclass
class ScheduledMechanism(Mechanism):
    """A mechanism whose episodes follow a schedule, with the settings that schedules read."""

    epsilon: Fraction = 0.05  # ε: exploring may cost this share of the range of welfare
    episode_scale: Positive = 1.0  # multiplies the stationary phase
    zeta: Risk = 0.05  # ζ: the probability that a confidence set misses the truth
    alpha: Fraction | None = None  # by default the market's smallest transition probability
    delta: Fraction | None = None  # by default ε α / A
    schedule: Schedule = PosterSchedule()
    # Evidence fades by 1/e over this many rounds. By default it never does.
    memory: Annotated[float, Ge(100)] | None = field(default=None, kw_only=True)

    def remembers_for(self) -> float:
        return self.memory or inf

    def prepare(self, view: SellerView) -> None:
        self._fading = Fading(self.memory)
        self.constants = Constants.checked(
            view, self.alpha, self.delta, self.epsilon, self.zeta, self.episode_scale
        )

    def phases(self, episode: int, start: int) -> Phases:
        return within_memory(self.schedule.phases(self.constants, episode, start), self.memory)


def _whole(mixing: float, stationary: float) -> Phases:
    return Phases(ceil(min(mixing, _LONGEST)), max(1, ceil(min(stationary, _LONGEST))))
