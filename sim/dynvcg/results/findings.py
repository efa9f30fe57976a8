"""What a run showed, in sentences. Each claim is read off its summary and tables."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.wording import counted, listed, number, percent

Summary = dict[str, Any]
Tables = dict[str, pd.DataFrame]

_NAMED = 3  # bidders or coalitions that get a sentence of their own
_ROUNDING = 1e-9  # of the run's largest figures


def run_findings(summary: Summary, tables: Tables) -> list[str]:
    """The outcome first, then whatever explains it."""
    return [
        *_never_updated(summary),
        *_welfare(summary, tables),
        *_policy(summary, tables),
        *_money(summary),
        *_misreports(summary),
        *_losses(summary, tables),
        *_missed_bids(summary),
        *_coalitions(summary),
        *_restarts(summary),
    ]


def _never_updated(summary: Summary) -> Iterator[str]:
    if summary["episodes"] == 1 and not _is_offline(summary):
        yield (
            f"The seller never updated: all {counted(summary['rounds'], 'round')} fell in her "
            "first episode, so no bid changed anything and these figures say nothing about "
            "learning. Raise `rounds`, or lower `mechanism.episode_scale`."
        )


def _welfare(summary: Summary, tables: Tables) -> Iterator[str]:
    episodes = tables["episodes"]
    welfare, best = summary["welfare"], summary["offline"]["welfare"]
    share = f" ({percent(welfare / best)})" if best > 0 and welfare >= 0 else ""
    text = f"Welfare was {number(welfare)} a round, against offline VCG's {number(best)}{share}."
    if welfare > best + _negligible(summary):
        text += " A lucky path can beat that long-run average."
    if (late := _closing_episodes(episodes)) < len(episodes) and not _is_offline(summary):
        rounds = episodes["rounds"].to_numpy()[-late:]
        recent = np.average(episodes["welfare"].to_numpy()[-late:], weights=rounds)
        text += f" In the last {counted(int(rounds.sum()), 'round')} it was {number(recent)}."
    yield text


def _policy(summary: Summary, tables: Tables) -> Iterator[str]:
    policy = tables["policy"]
    if summary["episodes"] == 1 and not _is_offline(summary):
        return
    favoured = policy.loc[policy.groupby("state", sort=False)["learned"].idxmax()]
    others = favoured["state"][favoured["optimal"] == 0].tolist()
    text = "The seller's last policy favours"
    if not others:
        yield f"{text} offline VCG's allocation in every state."
    else:
        where = f"{len(others):,} of {counted(len(favoured), 'state')}"
        yield f"{text} another allocation than offline VCG's in {where}: {listed(others)}."


def _money(summary: Summary) -> Iterator[str]:
    revenue, offline = summary["revenue"], summary["offline"]
    kept, due = (sum(side["utilities"].values()) for side in (summary, offline))
    yield (
        f"Bidders paid {number(revenue)} a round and kept {number(kept)}; under offline VCG they "
        f"pay {number(offline['revenue'])} and keep {number(due)}."
    )


def _misreports(summary: Summary) -> Iterator[str]:
    strategies = summary["strategies"]
    others = [f"{name} ({label})" for name, label in strategies.items() if not _is_truthful(label)]
    if others:
        yield (
            f"Not every bidder plays `truthful`: {listed(others)}. Offline VCG is computed from "
            "true values, so the gaps include what misreports changed."
        )


def _losses(summary: Summary, tables: Tables) -> Iterator[str]:
    utilities, floor = summary["utilities"], -_negligible(summary)
    truthful = [name for name, label in summary["strategies"].items() if _is_truthful(label)]
    losers = sorted((name for name in truthful if utilities[name] < floor), key=utilities.get)
    if truthful and not losers:
        yield "No truthful bidder lost money over the run."
    if len(losers) > 1:
        yield f"{len(losers):,} of {len(truthful):,} truthful bidders lost money."
    told: set[str] = set()
    for name in losers[:_NAMED]:
        seat = list(utilities).index(name)
        causes = list(_causes(summary, tables, name, seat))
        why = " ".join(cause for cause in causes if cause not in told) or "The cause is the same."
        told.update(causes)
        paid, due = summary["payments"][name], summary["offline"]["payments"][name]
        yield (
            f"{name} bid truthfully and lost {number(-utilities[name])} a round, paying "
            f"{number(paid)} where offline VCG charges {number(due)}. {why}"
            f"{_recovery(tables, seat)}"
        )


def _causes(summary: Summary, tables: Tables, name: str, seat: int) -> Iterator[str]:
    """Why a truthful bidder lost money, which offline VCG rules out for nonnegative values."""
    values = tables["estimates"]["mean_value"].to_numpy()
    worst = values.reshape(len(summary["utilities"]), -1)[seat].min()
    if worst < 0:
        yield (
            f"Some allocations harm her (values down to {number(worst)}), and VCG protects only "
            "bidders whose values are never negative."
        )
    missing = [bidder for bidder, bids in summary["bids"].items() if _lost(summary, bids) >= 0.01]
    if summary["missed_bids"] == "ignore":
        if rivals := [bidder for bidder in missing if bidder != name]:
            yield (
                f"The missed bids of {listed(rivals)} are ignored, which keeps the seller unsure "
                "of their values and can raise every other price."
            )
    elif name in missing:
        yield (
            f"{percent(_lost(summary, summary['bids'][name]))} of her bids were missed and "
            "counted as 0, so the seller underrates her."
        )
    excess = summary["payments"][name] - summary["offline"]["payments"][name]
    if excess > _negligible(summary) and _has_poster_price(summary):
        yield (
            "The poster's price is an upper bound less a lower bound, so it overcharges until "
            "the confidence sets are narrow; `fast-vcg` prices from point estimates."
        )
    elif worst >= 0:
        basis = "a long-run average" if _is_offline(summary) else "the seller's estimates"
        yield f"Her price rests on {basis}, and exceeded what she really received in this run."


def _recovery(tables: Tables, seat: int) -> str:
    episodes = tables["episodes"]
    late = _closing_episodes(episodes)
    rounds = episodes["rounds"].to_numpy()[-late:]
    utility = tables["bidders"]["utility"].to_numpy().reshape(len(episodes), -1)
    recent = np.average(utility[-late:, seat], weights=rounds)
    return f" By the end she was making {number(recent)} a round." if recent > 0 else ""


def _missed_bids(summary: Summary) -> Iterator[str]:
    counted_as = "were ignored" if summary["missed_bids"] == "ignore" else "counted as 0"
    fates = {
        "lost": f"Bids that were withheld, dropped or past their deadline {counted_as}",
        "late": "Bids that came after their episode's end counted at a later update",
        "clipped": "Bids outside the value range were clipped to it",
    }
    for fate, text in fates.items():
        counts = {name: bids[fate] for name, bids in summary["bids"].items() if bids[fate]}
        shares = [
            f"{counts[name]:,} from {name} ({percent(counts[name] / summary['rounds'])})"
            for name in sorted(counts, key=lambda name: -counts[name])
        ]
        if shares:
            yield f"{text}: {listed(shares)}."


def _coalitions(summary: Summary) -> Iterator[str]:
    for name, joint in list(summary["coalitions"].items())[:_NAMED]:
        gain = joint["utility"] - joint["offline_utility"]
        yield (
            f"The coalition {name} ({listed(joint['members'])}) made {number(joint['utility'])} "
            f"a round, {number(abs(gain))} {'more' if gain >= 0 else 'less'} than its members "
            "make by bidding truthfully under offline VCG."
        )


def _restarts(summary: Summary) -> Iterator[str]:
    if summary["restarts"]:
        yield (
            f"A confidence set for the transitions came out empty and was restarted "
            f"{counted(summary['restarts'], 'time')}. Chance does this rarely; if it is frequent, "
            "`mechanism.alpha` is above the market's smallest transition probability."
        )


def _closing_episodes(episodes: pd.DataFrame) -> int:
    """How many episodes cover the run's last tenth. The very last alone may be a few rounds."""
    ends = episodes["end"].to_numpy()
    return len(ends) - int(np.searchsorted(ends, 0.9 * ends[-1], side="right"))


def _negligible(summary: Summary) -> float:
    return _ROUNDING * float(max(abs(summary["offline"]["welfare"]), abs(summary["revenue"])))


def _lost(summary: Summary, bids: dict[str, int]) -> float:
    return float(bids["lost"] / summary["rounds"])


def _is_truthful(label: str) -> bool:
    return label.strip().casefold() == "truthful"


def _mechanism(summary: Summary) -> str:
    """Its name, from a label such as `ihmdp-vcg(price=point)`."""
    return str(summary["mechanism"]).partition("(")[0].strip().casefold().replace("_", "-")


def _is_offline(summary: Summary) -> bool:
    return _mechanism(summary) == "offline-vcg"


def _has_poster_price(summary: Summary) -> bool:
    if chosen := re.search(r"\bprice=(\{.*?\}|[\w-]+)", summary["mechanism"]):
        return "poster" in chosen[1]
    return _mechanism(summary) == "ihmdp-vcg"
