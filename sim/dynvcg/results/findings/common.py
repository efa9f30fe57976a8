"""The findings of every run. A subclass adds those of one family of mechanisms."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.results.findings.convergence import start_of_last_tenth
from dynvcg.results.findings.events import budget_findings, event_findings
from dynvcg.wording import counted, listed, number, percent

_NAMED = 3  # bidders or coalitions that may get a sentence of their own
_ROUNDING = 1e-9  # of the run's largest figures


class Findings(ABC):
    def __init__(self, summary: dict[str, Any], tables: dict[str, pd.DataFrame]) -> None:
        self.summary, self.tables, self.episodes = summary, tables, tables["episodes"]
        self.offline = summary["offline"]
        self.negligible = _ROUNDING * max(abs(self.offline["welfare"]), abs(summary["revenue"]))
        self.late = start_of_last_tenth(self.episodes)

    def sentences(self) -> list[str]:
        """First the run's outcome, and then the causes."""
        # After an event, the gap to offline VCG has findings of its own.
        changing = "events" in self.summary and len(self.episodes) > 1
        return [
            *(() if changing else self.unfinished()),
            self._welfare(),
            *event_findings(self.summary, self.episodes),
            *budget_findings(self.summary),
            *self.allocations(),
            self._money(),
            *self._learning(),
            *self._misreports(),
            *self._losses(),
            *self._missed_bids(),
            *self._coalitions(),
            *self.caveats(),
        ]

    @abstractmethod
    def unfinished(self) -> Iterator[str]:
        """One finding if the run needs more rounds, and otherwise none."""

    @abstractmethod
    def allocations(self) -> Iterator[str]:
        """Who gets what at the end of the run, compared with offline VCG."""

    @abstractmethod
    def causes_of_loss(self, name: str, harmed: bool) -> Iterator[str]:
        """Why this truthful bidder lost money. `harmed` is whether a value of hers is negative."""

    @abstractmethod
    def effect_of_lost_bids(self) -> str:
        """The end of the sentence "Bids that were withheld ..."."""

    @abstractmethod
    def caveats(self) -> Iterator[str]:
        """What else limits the comparison with offline VCG."""

    def welfare_can_exceed_offline(self) -> bool:
        """Other than by chance."""
        return False

    def share_of_bids(self, name: str, kind: str) -> float:
        """`kind` is lost, late or clipped."""
        bids: dict[str, int] = self.summary["bids"][name]
        return bids[kind] / max(bids["on_time"] + bids["late"] + bids["lost"], 1)

    def recent(self, by_episode: Any) -> float:
        """The average over the last tenth of the run."""
        rounds = self.episodes["rounds"][self.late :]
        return float(np.average(by_episode[self.late :], weights=rounds))

    def _welfare(self) -> str:
        here, best = self.summary["welfare"], self.offline["welfare"]
        share = f" ({percent(here / best)})" if best > 0 and here >= 0 else ""
        text = f"Welfare was {number(here)} per round, against offline VCG's {number(best)}{share}."
        if number(here) == number(best) and best > here + self.negligible:
            text += f" The difference is {number(best - here)}."
        if here > best + self.negligible and not self.welfare_can_exceed_offline():
            text += " By chance, a run can exceed that long-run average."
        if self.late and not self.summary["declared"]["offline"]:
            rounds = counted(int(self.episodes["rounds"][self.late :].sum()), "round")
            text += f" In the last {rounds} it was {number(self.recent(self.episodes['welfare']))}."
        return text

    def _money(self) -> str:
        sides = self.summary, self.offline
        paid, due = (number(side["revenue"]) for side in sides)
        kept, left = (number(sum(side["utilities"].values())) for side in sides)
        return (
            f"Bidders paid {paid} per round, and their utility was {kept}. Under offline VCG they "
            f"pay {due}, and their utility is {left}."
        )

    def _learning(self) -> Iterator[str]:
        if not (learners := self.summary.get("learners")) or len(self.episodes) < 2:
            return
        bidders = self.tables["bidders"]
        bids = bidders[bidders["bidder"].isin(learners)].groupby("end")["mean_bid"].mean().dropna()
        if len(ends := bids.index.to_numpy()):
            early, late = bids[ends <= max(ends[0], 0.01 * ends[-1])], bids[ends > 0.9 * ends[-1]]
            yield (
                f"The mean bid of the bidders who learn was {number(early.mean())} at the start of "
                f"the run, and {number(late.mean())} at its end."
            )

    def _misreports(self) -> Iterator[str]:
        strategies, truthful = self.summary["strategies"], set(self.summary["truthful"])
        others = [f"{name} ({label})" for name, label in strategies.items() if name not in truthful]
        if not others:
            return
        who = f"Not every bidder plays `truthful`: {listed(others)}"
        if not truthful and len(labels := set(strategies.values())) == 1:
            who = f"Every bidder plays {labels.pop()}"
        yield (
            f"{who}. Offline VCG is computed from true values, so the differences include the "
            "effect of untruthful bids."
        )

    def _losses(self) -> Iterator[str]:
        """The largest loss, and each of the next few that has another cause."""
        utilities, truthful = self.summary["utilities"], self.summary["truthful"]
        losers = sorted((b for b in truthful if utilities[b] < -self.negligible), key=utilities.get)
        if truthful and not losers:
            yield "No truthful bidder lost money over the run."
        if len(losers) > 1:
            yield f"{len(losers):,} of {len(truthful):,} truthful bidders lost money."
        explained: list[str] = []
        for name in losers[:_NAMED]:
            causes = [cause for cause in self._causes(name) if cause not in explained]
            if explained and not causes:
                continue
            explained += causes
            own = self.tables["bidders"]["utility"].to_numpy().reshape(len(self.episodes), -1)
            if (recent := self.recent(own[:, list(utilities).index(name)])) > 0:
                causes.append(f"In the last rounds her utility was {number(recent)} per round.")
            paid, due = self.summary["payments"][name], self.offline["utilities"][name]
            yield (
                f"{name} bid truthfully and lost {number(-utilities[name])} per round, after "
                f"paying {number(paid)}. Under offline VCG her utility is {number(due)}. "
                + " ".join(causes)
            )

    def _causes(self, name: str) -> Iterator[str]:
        estimates = self.tables["estimates"]
        worst = estimates["mean_value"][estimates["bidder"] == name].to_numpy().min(initial=0)
        if worst < 0:
            yield (
                f"Some allocations harm her (values down to {number(worst)}), and VCG protects "
                "only bidders whose values are never negative."
            )
        yield from self.causes_of_loss(name, harmed=worst < 0)

    def _missed_bids(self) -> Iterator[str]:
        descriptions = {
            "lost": "Bids that were withheld, dropped or past their deadline "
            + self.effect_of_lost_bids(),
            "late": "Bids that came after their episode's end counted at a later update",
            "clipped": "Bids outside the value range were clipped to it",
        }
        for kind, text in descriptions.items():
            counts = {name: bids[kind] for name, bids in self.summary["bids"].items() if bids[kind]}
            shares = [
                f"{counts[name]:,} from {name} ({percent(self.share_of_bids(name, kind))})"
                for name in sorted(counts, key=lambda name: -counts[name])
            ]
            if shares:
                yield f"{text}: {listed(shares)}."

    def _coalitions(self) -> Iterator[str]:
        """Those that gained most."""
        coalitions = self.summary["coalitions"]
        gains = {name: own["utility"] - own["offline_utility"] for name, own in coalitions.items()}
        for name in sorted(gains, key=lambda name: -gains[name])[:_NAMED]:
            joint, gain = coalitions[name], gains[name]
            yield (
                f"The coalition {name} ({listed(joint['members'])}) made "
                f"{number(joint['utility'])} per round, {number(abs(gain))} "
                f"{'more' if gain >= 0 else 'less'} than its members make by "
                "bidding truthfully under offline VCG."
            )
