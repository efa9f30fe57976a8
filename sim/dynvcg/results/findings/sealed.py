"""The findings of a run with sealed bids."""

from collections.abc import Iterator

import numpy as np

from dynvcg.results.findings.common import Findings
from dynvcg.results.findings.convergence import CLOSE
from dynvcg.results.findings.policies import policy_findings
from dynvcg.wording import number


class SealedFindings(Findings):
    def unfinished(self) -> Iterator[str]:
        ends = self.episodes["end"].to_numpy()
        middle = self.episodes[int(np.searchsorted(ends, 0.4 * ends[-1], side="right")) : self.late]
        if not self.summary["learners"] or middle.empty:
            return
        before = np.average(middle["revenue"], weights=middle["rounds"])
        recent = self.recent(self.episodes["revenue"])
        if abs(recent - before) > CLOSE * self.summary["stake"] > 0:
            yield (
                f"The bids have not settled: revenue was {number(before)} per round in the middle "
                f"of the run, and {number(recent)} at its end. Raise `rounds` to see where they "
                "lead."
            )

    def allocations(self) -> Iterator[str]:
        if not self.tables["bidders"]["units"].any():
            yield (
                "Nothing was sold, because no bid at or above the reserve reached the seller in "
                "time."
            )
            return
        yield from policy_findings(self.tables["policy"], "In its last rounds, the auction")
        gap = self.offline["welfare"] - self.summary["welfare"]
        if self.summary["sealed"]["sales_move_market"] and gap > 0.01 * self.summary["stake"]:
            yield (
                "Sales move this market. A sealed-bid auction sells to today's highest bids, and "
                "ignores their effect on later rounds. `dynvcg compare` shows what that costs."
            )

    def causes_of_loss(self, name: str, harmed: bool) -> Iterator[str]:
        if not harmed:
            yield "The auction's rule charged her more than she bid."

    def effect_of_lost_bids(self) -> str:
        return "missed their sale"

    def caveats(self) -> Iterator[str]:
        if self.welfare_can_exceed_offline():
            yield (
                "Bidders saw each round's drawn value before they bid, and welfare counts those "
                "draws. Offline VCG knows only mean values, so this auction can exceed its welfare."
            )

    def welfare_can_exceed_offline(self) -> bool:
        return bool(self.summary["sealed"]["value_known"] == "before")
