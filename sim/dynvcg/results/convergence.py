"""Has the seller finished learning? If not, say what would help."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats
from dynvcg.wording import counted, number, power_of_ten

CLOSE = 0.05  # a gap to offline VCG counts as small up to this share of the stake, plus ε


def convergence(summary: dict[str, Any], episodes: pd.DataFrame) -> Iterator[str]:
    """One finding if the run has not converged, and otherwise none."""
    declared, rounds = summary["declared"], summary["rounds"]
    if declared["offline"]:
        return
    faster = f", or choose the mechanism {declared['faster']}" * bool(declared["faster"])
    if len(episodes) == 1:
        yield (
            f"The seller never updated: all {counted(rounds, 'round')} fell in her first episode, "
            "so no bid changed anything and these figures say nothing about learning. Raise "
            f"`rounds`, or lower `mechanism.episode_scale`{faster}."
        )
        return
    limit = (CLOSE + (declared["epsilon"] or 0)) * summary["stake"]
    start = first_closing_episode(episodes)
    gaps = _regrets(episodes, start, len(episodes))
    if not _should_reach_vcg(summary):  # it may settle elsewhere, so ask whether it still moves
        middle = min(int(np.searchsorted(episodes["end"], rounds / 3)), max(start - 1, 0))
        moved = gaps - _regrets(episodes, middle, middle + 1 + (start - middle) // 4)
        gaps = np.where(abs(gaps) < abs(moved), gaps, moved)
    if not 0 < limit < abs(gaps).max():
        return
    worst = int(abs(gaps).argmax())
    gap = _regrets(episodes, start, len(episodes))[worst]
    # Gaps fall like T^(-1/2) at best, and like T^(-1/3) in the poster's bound.
    least, most = (rounds * max(abs(gap) / limit, 1.5) ** power for power in (2, 3))
    yield (
        f"The run has not converged. In its last "
        f"{counted(int(episodes['rounds'][start:].sum()), 'round')}, "
        f"{('welfare', 'what the seller earned')[worst]} was {number(abs(gap))} per round "
        f"{'below' if gap > 0 else 'above'} offline VCG's figure, in a market whose gains from "
        f"trade are {number(summary['stake'])}. Raise `rounds` to roughly "
        f"{' to '.join(dict.fromkeys(map(power_of_ten, (least, most))))}{faster}."
    )


def first_closing_episode(episodes: pd.DataFrame) -> int:
    """The row from which episodes cover the run's last tenth. The last alone may be very short."""
    ends = episodes["end"].to_numpy()
    return int(np.searchsorted(ends, 0.9 * ends[-1], side="right"))


def _should_reach_vcg(summary: dict[str, Any]) -> bool:
    all_truthful = len(summary["truthful"]) == len(summary["strategies"])
    lost = max(bids["lost"] for bids in summary["bids"].values()) / summary["rounds"]
    return bool(summary["declared"]["tends_to_vcg"] and all_truthful and lost < 0.01)


def _regrets(episodes: pd.DataFrame, start: int, stop: int) -> Floats:
    """The regrets of welfare and of the seller, per round of these episodes."""
    ends = np.append(0, episodes["end"])
    so_far = np.vstack([np.zeros(2), episodes[["regret_welfare", "regret_seller"]]])
    total = so_far[stop] * ends[stop] - so_far[start] * ends[start]
    return np.asarray(total / (ends[stop] - ends[start]))
