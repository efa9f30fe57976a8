"""An audit's verdicts, a sentence for each promise.

A promise is *broken* when some case is past its limit with 95% confidence, allowing for the
number of cases (Bonferroni). It *holds* when every case's own 95% interval is within the limit.
"""

from typing import Any

import numpy as np
import pandas as pd

from dynvcg.model.market import Floats
from dynvcg.study.reporting import figure, interval
from dynvcg.study.statistics import LEVEL, estimate

Promise = tuple[dict[str, Any], str]
_WORDS = {"holds": "holds", "broken": "is broken", "unclear": "is unclear"}


def verdict(excess: Floats) -> str:
    """From [replicates, cases]: by how much each case is past the limit."""
    if (estimate(excess, LEVEL / excess.shape[1]).low > 0).any():
        return "broken"
    return "holds" if (estimate(excess).high <= 0).all() else "unclear"


def efficiency(regret: Floats, optimum: float, limit: float) -> Promise:
    value, low, high = map(float, estimate(regret))
    share = f", or {value / optimum:z.1%}," if optimum > 0 else ""
    return _promise(
        "Efficiency",
        verdict(regret[:, None] - limit),
        (value, low, high, limit),
        f"with all bidders truthful, welfare is {figure(value)} a round{share} below offline VCG's",
    )


def rationality(
    table: pd.DataFrame, utilities: Floats, tolerance: float, negative_values: bool
) -> Promise:
    worst, found = table.iloc[0], verdict(-utilities - tolerance)
    promise, sentence = _promise(
        "Individual rationality",
        found,
        (worst["utility"], worst["low"], worst["high"], -tolerance),
        f"the worst-off truthful bidder, {worst['bidder']} among {_rivals(worst['rivals'])}, "
        f"earns {figure(worst['utility'])} a round",
    )
    if found != "holds" and negative_values:
        sentence = sentence[:-1] + "; VCG promises it only where no value is negative."
    return promise, sentence


def truthfulness(table: pd.DataFrame, gains: Floats, tolerance: float, tried: int) -> Promise:
    best = table.iloc[0]
    return _promise(
        "Truthfulness",
        verdict(gains - tolerance),
        (best["gain"], best["low"], best["high"], tolerance),
        f"the best of {tried:,} deviations tried, {best['strategy']} by {best['bidder']} among "
        f"{_rivals(best['rivals'])}, gains {figure(best['gain'])} a round on fresh seeds",
    )


def _promise(name: str, found: str, figures: tuple[float, ...], fact: str) -> Promise:
    value, low, high, limit = figures
    more = "; more replicates would tell" * (found == "unclear" and not np.isnan(low))
    return (
        {"verdict": found, "value": value, "ci": [low, high], "limit": limit},
        f"{name} {_WORDS[found]}: {fact} ({interval(low, high)}; limit {figure(limit)}){more}.",
    )


def _rivals(label: str) -> str:
    return "truthful rivals" if label == "truthful" else f"rivals who play {label}"
