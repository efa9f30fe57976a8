"""What a sweep found, in sentences."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dynvcg.model.market import Bools, Floats
from dynvcg.study.common.reporting import interval
from dynvcg.study.common.statistics import LEVEL, estimate, mean
from dynvcg.study.sweep.settings import as_text
from dynvcg.wording import counted, number


def findings(grid: Mapping[str, list[Any]], regret: Floats, too_short: Bools) -> Iterator[str]:
    """Sentences on the welfare `regret` [replicates, cells], and on cells that are too short."""
    regret = regret.reshape(-1, *map(len, grid.values()))
    subject = "Welfare regret per round" + ", averaged over the other keys," * (len(grid) > 1)
    for axis, (key, levels) in enumerate(grid.items(), 1):
        by_level = np.moveaxis(regret, axis, 1).reshape(len(regret), len(levels), -1).mean(-1)
        if np.isfinite(by_level).any():
            yield f"{subject} is {_lowest_and_highest(key, levels, by_level)}."
    if too_short.any():
        yield (
            f"In {too_short.sum():,} of {counted(len(too_short), 'cell')} the run ends before the "
            "seller's first update, so bids change nothing there."
        )


def _lowest_and_highest(key: str, levels: list[Any], regret: Floats) -> str:
    """The values of a key with the least and the most `regret` [replicates, levels]."""
    means = mean(regret)
    best, worst = int(np.nanargmin(means)), int(np.nanargmax(means))
    if best == worst:
        return f"{number(means[best])} for every value of {key} that was played"
    # The two were picked for their gap, so its interval must hold for all pairs at once.
    pairs = math.comb(int(np.isfinite(means).sum()), 2)
    gap, low, high = estimate(regret[:, worst] - regret[:, best], LEVEL / pairs)
    correction = f", corrected for {pairs:,} pairs" * (pairs > 1 and not np.isnan(low))
    doubt = "" if low > 0 else ", but these replicates can't tell them apart"
    return (
        f"lowest with {key} = {as_text(levels[best])} ({number(means[best])}) and highest "
        f"with {as_text(levels[worst])} ({number(means[worst])}){doubt}: "
        f"a gap of {number(float(gap))} ({interval(low, high)}{correction})"
    )
