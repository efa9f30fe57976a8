"""The findings of a run in which the seller sets a policy and prices before she hears bids."""

from collections.abc import Iterator

from dynvcg.results.findings.common import Findings
from dynvcg.results.findings.convergence import convergence
from dynvcg.results.findings.policies import policy_findings
from dynvcg.wording import counted, listed, percent


class DynamicFindings(Findings):
    def unfinished(self) -> Iterator[str]:
        return convergence(self.summary, self.episodes, self.tables["policy"])

    def allocations(self) -> Iterator[str]:
        if len(self.episodes) > 1 or self.summary["declared"]["offline"]:
            yield from policy_findings(self.tables["policy"], "The seller's last policy")

    def causes_of_loss(self, name: str, harmed: bool) -> Iterator[str]:
        summary, declared = self.summary, self.summary["declared"]
        missing = [one for one in summary["bids"] if self.share_of_bids(one, "lost") >= 0.01]
        if summary["missed_bids"] == "ignore":
            if rivals := [bidder for bidder in missing if bidder != name]:
                yield (
                    f"The missed bids of {listed(rivals)} are ignored, which keeps the seller "
                    "unsure of their values and can raise every other price."
                )
        elif name in missing:
            yield (
                f"{percent(self.share_of_bids(name, 'lost'))} of her bids were missed and counted "
                "as 0, so the seller underestimates her values."
            )
        shortfall = self.offline["utilities"][name] - summary["utilities"][name]
        if declared["overcharges"] and min(shortfall, summary["payments"][name]) > self.negligible:
            yield (
                "The poster's price is an upper bound minus a lower bound, so it overcharges until "
                "the confidence sets are narrow. `fast-vcg` computes prices from point estimates."
            )
        elif not harmed:
            basis = "a long-run average" if declared["offline"] else "the seller's estimates"
            yield f"Her price is based on {basis}, and was above the value that she received."

    def effect_of_lost_bids(self) -> str:
        return "were ignored" if self.summary["missed_bids"] == "ignore" else "counted as 0"

    def caveats(self) -> Iterator[str]:
        if "budgets" in self.summary:
            yield (
                "VCG's promises don't cover budgets: a bidder who would run out can gain by "
                "bidding less, as `pacer` does. `dynvcg audit` measures that gain."
            )
        if restarts := self.summary["restarts"]:
            yield (
                "A confidence set for the transitions became empty and was restarted "
                f"{counted(restarts, 'time')}. This is rarely chance. If it is frequent, "
                "`mechanism.alpha` is above the market's smallest transition probability."
            )
