"""Has the seller finished learning? If not, say what would help."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats
from dynvcg.results.findings.policies import found_the_best
from dynvcg.wording import counted, number, power_of_ten

CLOSE = 0.05  # a gap to offline VCG is small up to this share of the gains from trade, or ε
_REGRETS = {
    "regret_welfare": "Welfare",
    "regret_seller": "The seller's utility",
    "regret_bidders": "The bidders' utility",
}


def convergence(
    summary: dict[str, Any], episodes: pd.DataFrame, policy: pd.DataFrame
) -> Iterator[str]:
    """One finding if the run has not converged, and otherwise none."""
    declared, rounds = summary["declared"], summary["rounds"]
    if declared["offline"]:
        return
    faster = f", or choose the mechanism {declared['faster']}" * bool(declared["faster"])
    if len(episodes) == 1:
        yield (
            f"The seller never updated her policy: all {counted(rounds, 'round')} were in her "
            "first episode, so no bid changed anything and these figures say nothing about "
            f"learning. Raise `rounds`, or lower `mechanism.episode_scale`{faster}."
        )
        return
    limit = max(CLOSE, declared["epsilon"] or 0) * summary["stake"]
    start = start_of_last_tenth(episodes)
    whole, recent = _regrets(episodes, 0), _regrets(episodes, start)
    # A run that need not reach offline VCG is compared with its own last rounds.
    gaps = abs(whole if _should_reach_vcg(summary) else whole - recent)
    if not 0 < limit < gaps.max():
        return
    worst = int(gaps.argmax())
    # Gaps fall like T^(-1/3), as in the poster's bound. The recent gap can be the larger one.
    gap = max(gaps[worst], abs(recent).max() * _should_reach_vcg(summary))
    needed = 10.0 ** min(np.ceil(np.log10(rounds) + 3 * np.log10(gap / limit)), 99)
    advice = f"Raise `rounds` to about {power_of_ten(needed)}"
    if declared["epsilon"] and found_the_best(policy) and recent[0] > limit:
        advice = (
            "The seller has found the best policy. The remaining gap is the cost of exploring, "
            "so more rounds won't help. Lower `mechanism.epsilon`, rule out very bad allocations "
            "with -inf in `seller.rewards`"
        )
    yield (
        f"The run has not converged. {list(_REGRETS.values())[worst]} was {_gap(whole[worst])} "
        f"offline VCG's per round, and {_gap(recent[worst])} it in the last "
        f"{counted(int(episodes['rounds'][start:].sum()), 'round')}; the market's gains from "
        f"trade are {number(summary['stake'])}. {advice}{faster}."
    )


def start_of_last_tenth(episodes: pd.DataFrame) -> int:
    """The index of the first episode that ends in the last tenth of the run."""
    ends = episodes["end"].to_numpy()
    return int(np.searchsorted(ends, 0.9 * ends[-1], side="right"))


def _should_reach_vcg(summary: dict[str, Any]) -> bool:
    all_truthful = len(summary["truthful"]) == len(summary["strategies"])
    lost = max(bids["lost"] for bids in summary["bids"].values()) / summary["rounds"]
    return bool(summary["declared"]["tends_to_vcg"] and all_truthful and lost < 0.01)


def _regrets(episodes: pd.DataFrame, start: int) -> Floats:
    """The three regrets per round, from this row to the end."""
    ends = np.append(0, episodes["end"])
    totals = np.vstack([np.zeros(3), episodes[list(_REGRETS)]]) * ends[:, None]
    return np.asarray((totals[-1] - totals[start]) / (ends[-1] - ends[start]))


def _gap(regret: float) -> str:
    return f"{number(abs(regret))} {'below' if regret > 0 else 'above'}"
