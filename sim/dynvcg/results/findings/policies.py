"""Compare the seller's last policy with offline VCG's, given a run's policy table."""

from collections.abc import Iterator

import pandas as pd

from dynvcg.wording import counted, listed, number, percent


def _lists_units(policy: pd.DataFrame) -> bool:
    """Whether this is the table of an unlisted market: units by state, bidder and item."""
    return "item" in policy


def found_the_best(policy: pd.DataFrame) -> bool:
    """Whether the last policy is optimal apart from its exploring, in every state."""
    if _lists_units(policy):
        return bool((policy["learned"].round() == policy["optimal"]).all())
    return bool((policy["learned"] * policy["as_good"]).groupby(policy["state"]).sum().min() > 0.5)


def policy_findings(policy: pd.DataFrame, subject: str) -> Iterator[str]:
    """Sentences that compare the two policies. `subject` names the seller's last policy."""
    return (_of_units if _lists_units(policy) else _of_allocations)(policy, subject)


def _of_allocations(policy: pd.DataFrame, subject: str) -> Iterator[str]:
    favoured = policy.loc[policy.groupby("state", sort=False)["learned"].idxmax()]
    text = f"{subject} favours"
    if worse := favoured["state"][~favoured["as_good"]].tolist():
        where = f"{len(worse):,} of {counted(len(favoured), 'state')}"
        yield f"{text} a worse allocation than offline VCG's in {where}: {listed(worse)}."
    elif not found_the_best(policy):
        shares = (policy["learned"] * policy["as_good"]).groupby(policy["state"]).sum()
        yield (
            f"{text} a best allocation in every state, but in the state {shares.idxmin()} it "
            f"chooses a best one in only {percent(shares.min())} of the rounds."
        )
    else:
        tied = "" if favoured["optimal"].all() else ", or one that is as good,"
        yield f"{text} offline VCG's allocation{tied} in every state."
    if (policy["as_good"] & (policy["optimal"] == 0) & (policy["visits"] > 0)).any():
        yield (
            "Several policies are optimal in this market. They give the same welfare and "
            "utilities, but their payments can differ from offline VCG's."
        )


def _of_units(policy: pd.DataFrame, subject: str) -> Iterator[str]:
    units = policy[["learned", "optimal"]]
    if (abs(units["learned"] - units["optimal"]) < 1e-9).all():
        yield f"{subject} gives offline VCG's allocation in every state."
        return
    sold = units.groupby(policy["state"], sort=False).sum()
    states = [
        f"{number(learned)} in {state} (against {number(optimal)})"
        for state, learned, optimal in sold.itertuples()
        if number(learned) != number(optimal)
    ]
    if states:
        yield f"{subject} sells other numbers of units than offline VCG: {listed(states)}."
    else:
        yield f"{subject} sells as many units as offline VCG in every state."
    if due := units["optimal"].sum():
        yield (
            f"Of the units that offline VCG sells, {percent(units.min(axis=1).sum() / due)} go to "
            "the same bidder here. Where bidders' values are close, a different "
            "winner costs little welfare."
        )
