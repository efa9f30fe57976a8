"""Search one case for the deviation that gains most.

All deviations are played on the same seeds, and the better ones on more of them. A stage is a
generator that yields the trials it needs next, so that many cases can share the pool of workers.
"""

import math
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import TypeAlias, TypeVar

import numpy as np
from cmaes import CMA

from dynvcg.model.market import Floats
from dynvcg.study.audit.cases import Case, Deviation, LiePart, Parts, Trial, Trials
from dynvcg.study.audit.space import Space, joined, places
from dynvcg.study.common.matches import Replicate

T = TypeVar("T")
D = TypeVar("D", bound=Deviation)
Stage: TypeAlias = Generator[list[Trial], None, T]
MOST_SEEDS = 64
_MARGIN = 2.5  # standard errors by which a deviation must trail to be dropped
_IDLE = 0.01  # a part adds nothing if it adds less than this share of the gain
_STEP = 0.12  # the first, in the scale of a knob
_MOST_KNOBS = 24  # for CMA-ES


class Tried:
    """The gains of the deviations tried in one case, on the seeds of the search."""

    def __init__(self, trials: Trials, case: Case, replicates: Sequence[Replicate]) -> None:
        self.trials, self.case, self.replicates = trials, case, replicates
        self.gains: dict[Deviation, Floats] = {}
        self.matches = 0

    def play(self, deviations: Iterable[Deviation], seeds: int) -> Stage[None]:
        """Have each deviation played on the first `seeds` seeds."""
        short = [d for d in dict.fromkeys(deviations) if len(self.gains.get(d, ())) < seeds]
        wanted = [Trial(self.case, deviation, self.replicates[:seeds]) for deviation in short]
        self.matches += sum(seeds - len(self.gains.get(deviation, ())) for deviation in short)
        yield wanted
        self.gains |= {trial.deviation: self.trials.gains(trial) for trial in wanted}

    def mean(self, deviation: Deviation, seeds: int | None = None) -> float:
        """The deviation's mean gain, or −∞ if a match failed."""
        mean = float(self.gains[deviation][:seeds].mean())
        return -math.inf if math.isnan(mean) else mean

    def ranked(self, deviations: Iterable[D], seeds: int) -> Stage[list[D]]:
        """Play the deviations, and sort them with the best first. A tie keeps their order."""
        distinct = list(dict.fromkeys(deviations))
        yield from self.play(distinct, seeds)
        return sorted(distinct, key=lambda deviation: -self.mean(deviation, seeds))

    def noise(self) -> float:
        """The standard deviation of one gain, from the deviations that had the most seeds."""
        varied = [gains for gains in self.gains.values() if len(gains) > 1 and np.ptp(gains) > 0]
        best = sorted(varied, key=lambda gains: (len(gains), gains.mean()))[-12:]
        squares = sum(gains.var() * len(gains) for gains in best)
        return math.sqrt(squares / max(sum(len(gains) - 1 for gains in best), 1))


class Search:
    def __init__(self, tried: Tried, space: Space, tolerance: float, seed: int) -> None:
        self._tried, self.space, self._tolerance, self._seed = tried, space, tolerance, seed
        self.probes = space.probes()
        self._slow = [lie for lie in self.probes if space.is_slow(lie)]  # are never improved
        self._quick = [lie for lie in self.probes if lie not in self._slow]
        self.best: Parts = ()
        self._seeds = 1  # on which lies are compared while they are improved
        self._limit = math.inf  # on the number of matches

    @property
    def gain(self) -> float:
        return self._tried.mean(self.best)

    def screen(self) -> Stage[None]:
        """Try every probe, and keep the best."""
        tried = self._tried
        yield from tried.play([()], 2)
        yield from tried.play(self.probes, 1)
        self._quick.sort(key=lambda lie: (self._does_nothing(lie), -tried.mean(lie, 1)))
        yield from tried.play(self._quick[:12], 2)
        self.best = yield from self._race(self._quick, 8)

    def improve(self, matches: int) -> Stage[None]:
        """Combine probes, adjust their numbers, and simplify, in about this many matches."""
        tried, end = self._tried, self._tried.matches + matches
        wanted = (4 * tried.noise() / max(self.gain, self._tolerance, 1e-300)) ** 2
        self._seeds = int(min(max(wanted, 1), 8, 1 + matches // 150))
        leaders = [self.best]
        for stage, share in (  # of the matches that are left
            (self._combine(), 0.15),
            (self._sweep(0.5), 0.2),
            (self._scatter(), 0.1),
            (self._polish(whole_table=False), 0.15),
            (self._sweep(0.0), 0.2),
            (self._evolve(), 0.4),
            (self._polish(whole_table=True), 0.5),
        ):
            self._limit = tried.matches + share * (end - tried.matches)
            yield from stage
            leaders.append(self.best)
        self._limit = end
        yield from self._simplify([*leaders, *self._quick[:3]])
        better = [lie for lie in self._slow if tried.mean(lie) > self.gain + self._tolerance]
        self.best = yield from self._race([self.best, *better], 2)
        yield from self._rule_out()

    def doubtful(self) -> list[Parts]:
        """The probes that may still gain twice the tolerance, the most likely first."""
        tried, noise = self._tried, self._tried.noise()

        def most(lie: Parts) -> float:
            gains = tried.gains[lie]
            if len(gains) > 1 and self._does_nothing(lie):
                return -math.inf
            return tried.mean(lie) + _MARGIN * noise / math.sqrt(len(gains))

        doubtful = [lie for lie in self.probes if most(lie) > 2 * self._tolerance]
        return sorted(doubtful, key=most, reverse=True)

    def _does_nothing(self, lie: Parts) -> bool:
        gains, truth = self._tried.gains[lie][:2], self._tried.gains[()][:2]
        return bool((gains == truth[: len(gains)]).all())

    def _race(self, lies: Sequence[Parts], most: int) -> Stage[Parts]:
        """The best of these. Those that may be the best get more seeds, up to `most`."""
        tried, seeds = self._tried, min(self._seeds, most)
        while True:
            lies = yield from tried.ranked(lies, seeds)
            lies = [lie for lie in lies if not self._does_nothing(lie)] or lies
            least = tried.mean(lies[0], seeds) - _MARGIN * tried.noise() * math.sqrt(2 / seeds)
            lies = [
                lie for lie in lies[: max(len(lies) // 3, 3)] if tried.mean(lie, seeds) > least
            ] or lies[:1]
            if len(lies) == 1 or seeds >= most:
                return lies[0]
            seeds = min(2 * seeds, most)

    def _affordable(self) -> int:
        """How many more lies the present stage may try."""
        return max(int((self._limit - self._tried.matches) / self._seeds), 0)

    def _combine(self) -> Stage[None]:
        """Add other probes to the best lie, while that gains."""
        tried = self._tried
        probes = sorted(self._quick, key=lambda lie: -tried.mean(lie))
        by_place: dict[object, Parts] = {}
        for probe in probes:
            by_place.setdefault(places(probe), probe)
        probes = list(dict.fromkeys([*by_place.values(), *probes]))
        before = None
        while self.best != before and (count := self._affordable() // 2):
            before = self.best
            yield from self._add(probes[:count], self._seeds)

    def _sweep(self, offset: float) -> Stage[None]:
        """Try amounts from each cell's whole range, to find gains that no slope leads to."""
        count = self._affordable() * self._seeds
        yield from self._add(self.space.sweep(0.8 * count, offset)[:count], 1)

    def _scatter(self) -> Stage[None]:
        """Try random tables near the truth, to find gains that need several cells to change."""
        table, rng = self.space.table(()), np.random.default_rng(self._seed)
        knobs, lies = self.space.knobs(table), []
        for _ in range(self._affordable() * self._seeds * (self.gain <= self._tolerance)):
            lies.append(table)
            for knob in knobs:
                lies[-1] = knob.moved(lies[-1], rng.normal(knob.position(table), _STEP))
        yield from self._add(lies, 1)

    def _add(self, extras: Sequence[Parts], seeds: int) -> Stage[None]:
        """Add each to the best lie. Then add several of those that gained, in different places.

        A best lie that gains next to nothing could only hide a gain, so the truth takes its place.
        """
        before = self.best if self.gain - self._tried.mean(()) > self._tolerance / 2 else ()
        added = {joined(before + extra): extra for extra in extras}
        ranked = yield from self._tried.ranked([before, *added], seeds)
        if seeds < self._seeds:
            ranked = yield from self._tried.ranked([before, *ranked[:6]], self._seeds)
        better: dict[Parts, Parts] = {}
        for lie in ranked[: ranked.index(before)]:
            better.setdefault(places(added[lie]), added[lie])
        unions = [self.best]
        chosen: Parts = ()
        for extra in list(better.values())[:12]:
            if not set(places(extra)) & set(places(chosen)):
                chosen = extra + chosen
                unions.append(joined(before + chosen))
        self.best = yield from self._race(unions, 2 * self._seeds)

    def _start(self, tries: int) -> Parts:
        """The best lie as a whole table, if each number in that can have this many tries."""
        table = self.space.table(self.best)
        affordable = min(_MOST_KNOBS, self._affordable() / tries)
        return table if len(self.space.knobs(table)) <= affordable else self.best

    def _polish(self, whole_table: bool) -> Stage[None]:
        """Move each number both ways. Its step halves whenever neither way gains."""
        tried, lie = self._tried, self._start(8) if whole_table else self.best
        knobs = self.space.knobs(lie)
        steps = dict.fromkeys(knobs, _STEP)
        while steps and self._affordable() >= len(steps):
            together = lie
            moves = {
                knob: [knob.moved(lie, knob.position(lie) + way * step) for way in (-1, 1)]
                for knob, step in steps.items()
            }
            singles = [lie, *(move for both in moves.values() for move in both)]
            yield from tried.play(singles, self._seeds)
            for knob, both in moves.items():
                move = max([lie, *both], key=lambda one: tried.mean(one, self._seeds))
                together = knob.moved(together, knob.position(move)) if move != lie else together
                steps[knob] /= 1 + (move == lie)
            lie = (yield from tried.ranked([*singles, together], self._seeds))[0]
            steps = {knob: step for knob, step in steps.items() if step > 2e-4}
        self.best = yield from self._race([self.best, lie], 2 * self._seeds)

    def _evolve(self) -> Stage[None]:
        """CMA-ES on the lie's numbers and, if that is affordable, on the whole table."""
        start = self._start(15)
        if len(knobs := self.space.knobs(start)) < 2:
            return
        bounds = np.array([knob.bounds() for knob in knobs])
        centre = np.array([knob.position(start) for knob in knobs]).clip(*bounds.T)
        optimiser, leaders = CMA(centre, _STEP, seed=self._seed % 2**32), [self.best]
        while self._affordable() >= optimiser.population_size and not optimiser.should_stop():
            points = [optimiser.ask() for _ in range(optimiser.population_size)]
            lies = [start] * len(points)
            for index, knob in enumerate(knobs):
                lies = [knob.moved(lie, x[index]) for lie, x in zip(lies, points, strict=True)]
            before = self._tried.matches
            ranked = yield from self._tried.ranked(lies, self._seeds)
            losses = [min(-self._tried.mean(lie, self._seeds), 1e300) for lie in lies]
            if self._tried.matches == before or min(losses) == max(losses):
                break
            optimiser.tell(list(zip(points, losses, strict=True)))
            leaders.append(ranked[0])
        self.best = yield from self._race(leaders, 2 * self._seeds)

    def _simplify(self, leaders: Sequence[Parts]) -> Stage[None]:
        """Take the shortest of the best lies. Make it simpler and milder while the gain stays."""
        tried, leaders = self._tried, list(dict.fromkeys(map(joined, leaders)))
        spare = int(self._limit - tried.matches) // (3 * len(leaders) + 8 * len(self.best))
        seeds = min(max(spare, 2 * self._seeds), MOST_SEEDS // 4)
        best = (yield from tried.ranked(leaders, seeds))[0]
        gain = tried.mean(best, seeds)
        least = gain - _IDLE * max(abs(gain), self._tolerance)

        def gains_as_much(lie: Parts) -> bool:
            if not math.isfinite(mean := tried.mean(lie, seeds)):
                return False
            error = (tried.gains[lie][:seeds] - tried.gains[best][:seeds]).std() / math.sqrt(seeds)
            return bool(mean + min(error, 0.1 * abs(gain)) >= least)

        self.best = min([best, *filter(gains_as_much, leaders)], key=len)
        for simpler in (_without, _widened, self.space.milder, self._rounded, _without):
            for index in reversed(range(len(self.best))):
                lies = simpler(self.best, index) if index < len(self.best) else []
                lies = [joined(lie) for lie in lies if lie and lie != self.best]
                yield from tried.play(lies, seeds)
                self.best = next(filter(gains_as_much, lies), self.best)

    def _rounded(self, lie: Parts, index: int) -> list[Parts]:
        knobs = [knob for knob in self.space.knobs(lie) if knob.part == index]
        lies = []
        for digits, count in product((2, 3), range(len(knobs), 0, -1)):
            lies.append(lie)
            for knob in knobs[-count:]:
                lies[-1] = knob.moved(lies[-1], knob.position(lie), digits)
        return lies

    def _rule_out(self) -> Stage[None]:
        """Unless a lie clearly gains, give more seeds to the probes that still may."""
        tried = self._tried
        while (
            self.gain - _MARGIN * tried.noise() / len(tried.gains[self.best]) ** 0.5
            <= self._tolerance
        ):
            doubtful = [lie for lie in self.doubtful() if len(tried.gains[lie]) < MOST_SEEDS]
            if not doubtful or tried.matches >= self._limit:
                break
            seeds = min(2 * len(tried.gains[doubtful[0]]), MOST_SEEDS)
            count = max(int(self._limit - tried.matches) // (4 * seeds), 1)
            yield from tried.play(doubtful[:count], seeds)
            self.best = yield from self._race([self.best, *doubtful[:1]], seeds)


def _without(lie: Parts, index: int) -> list[Parts]:
    return [(*lie[:index], *lie[index + 1 :])]


def _widened(lie: Parts, index: int) -> list[Parts]:
    """Lies in which this part replaces its like in all states, or lasts for the whole run."""
    liar, rule = lie[index]
    always = LiePart(liar, replace(rule, start=0.0, stop=1.0))
    wide = tuple(LiePart(own, replace(other, states=())) for own, other in lie)
    unlike = [
        part for part, place in zip(lie, places(wide), strict=True) if place != places(wide)[index]
    ]
    merged = [(wide[index], *unlike)] if len(unlike) + 1 < len(lie) else []
    return [*merged, (*lie[:index], always, *lie[index + 1 :])]


def run_together(trials: Trials, stages: Iterable[Stage[None]]) -> None:
    """Carry out stages side by side."""
    running = list(stages)
    while running:
        asked = [(stage, next(stage, None)) for stage in running]
        running = [stage for stage, wanted in asked if wanted is not None]
        trials.play(trial for _, wanted in asked for trial in wanted or ())
