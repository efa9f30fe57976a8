"""What a run showed, in sentences. They use only its summary and tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.results.convergence import convergence, start_of_last_tenth
from dynvcg.results.event_findings import budget_findings, event_findings
from dynvcg.results.policies import policy_findings
from dynvcg.results.sealed import auction_findings, learning, unsettled_revenue
from dynvcg.wording import counted, listed, number, percent

Summary = dict[str, Any]
Tables = dict[str, pd.DataFrame]

_NAMED = 3  # bidders or coalitions that get a sentence of their own
_ROUNDING = 1e-9  # of the run's largest figures


def run_findings(summary: Summary, tables: Tables) -> list[str]:
    """The sentences for a run: first its outcome, and then the causes."""
    episodes, sealed = tables["episodes"], "sealed" in summary
    return [
        *_unfinished(summary, tables),
        *_welfare(summary, tables),
        *event_findings(summary, episodes),
        *budget_findings(summary),
        *_policy(summary, tables),
        *(auction_findings(summary, tables["bidders"]) if sealed else ()),
        *_money(summary),
        *learning(summary, tables["bidders"]),
        *_misreports(summary),
        *_losses(summary, tables),
        *_missed_bids(summary),
        *_coalitions(summary),
        *_restarts(summary),
    ]


def _unfinished(summary: Summary, tables: Tables) -> Iterator[str]:
    """After an event, the gap to offline VCG has findings of its own."""
    if "events" in summary and summary["episodes"] > 1:
        return
    if "sealed" in summary:
        yield from unsettled_revenue(summary, tables["episodes"])
    else:
        yield from convergence(summary, tables["episodes"], tables["policy"])


def _welfare(summary: Summary, tables: Tables) -> Iterator[str]:
    episodes = tables["episodes"]
    welfare, best = summary["welfare"], summary["offline"]["welfare"]
    share = f" ({percent(welfare / best)})" if best > 0 and welfare >= 0 else ""
    text = f"Welfare was {number(welfare)} per round, against offline VCG's {number(best)}{share}."
    if number(welfare) == number(best) and best > welfare + _negligible(summary):
        text += f" The difference is {number(best - welfare)}."
    on_draws = summary.get("sealed", {}).get("value_known") == "before"
    if welfare > best + _negligible(summary) and not on_draws:
        text += " By chance, a run can exceed that long-run average."
    if (late := start_of_last_tenth(episodes)) and not summary["declared"]["offline"]:
        rounds = episodes["rounds"].to_numpy()[late:]
        recent = np.average(episodes["welfare"].to_numpy()[late:], weights=rounds)
        text += f" In the last {counted(int(rounds.sum()), 'round')} it was {number(recent)}."
    yield text


def _policy(summary: Summary, tables: Tables) -> Iterator[str]:
    if "sealed" in summary:
        yield from policy_findings(tables["policy"], "In its last rounds, the auction")
    elif summary["episodes"] > 1 or summary["declared"]["offline"]:
        yield from policy_findings(tables["policy"], "The seller's last policy")


def _money(summary: Summary) -> Iterator[str]:
    revenue, offline = summary["revenue"], summary["offline"]
    kept, due = (sum(side["utilities"].values()) for side in (summary, offline))
    yield (
        f"Bidders paid {number(revenue)} per round, and their utility was {number(kept)}. Under "
        f"offline VCG they pay {number(offline['revenue'])}, and their utility is {number(due)}."
    )


def _misreports(summary: Summary) -> Iterator[str]:
    strategies, truthful = summary["strategies"], set(summary["truthful"])
    others = [f"{name} ({label})" for name, label in strategies.items() if name not in truthful]
    if others:
        yield (
            f"Not every bidder plays `truthful`: {listed(others)}. Offline VCG is computed from "
            "true values, so the differences include the effect of untruthful bids."
        )


def _losses(summary: Summary, tables: Tables) -> Iterator[str]:
    utilities, truthful, floor = summary["utilities"], summary["truthful"], -_negligible(summary)
    losers = sorted((name for name in truthful if utilities[name] < floor), key=utilities.get)
    if truthful and not losers:
        yield "No truthful bidder lost money over the run."
    if len(losers) > 1:
        yield f"{len(losers):,} of {len(truthful):,} truthful bidders lost money."
    explained: set[str] = set()
    for name in losers[:_NAMED]:
        seat = list(utilities).index(name)
        causes = list(_causes(summary, tables, name))
        why = (
            " ".join(cause for cause in causes if cause not in explained)
            or "The cause is as above."
        )
        explained.update(causes)
        paid, due = summary["payments"][name], summary["offline"]["utilities"][name]
        yield (
            f"{name} bid truthfully and lost {number(-utilities[name])} per round, after paying "
            f"{number(paid)}. Under offline VCG her utility is {number(due)}. {why}"
            f"{_recovery(tables, seat)}"
        )


def _causes(summary: Summary, tables: Tables, name: str) -> Iterator[str]:
    """Why a truthful bidder lost money, which offline VCG rules out for nonnegative values."""
    estimates = tables["estimates"]
    worst = estimates["mean_value"][estimates["bidder"] == name].to_numpy().min(initial=0)
    if worst < 0:
        yield (
            f"Some allocations harm her (values down to {number(worst)}), and VCG protects only "
            "bidders whose values are never negative."
        )
    if "sealed" in summary:
        if worst >= 0:
            yield "The auction's rule charged her more than she bid."
        return
    missing = [bidder for bidder, bids in summary["bids"].items() if _lost(bids) >= 0.01]
    if summary["missed_bids"] == "ignore":
        if rivals := [bidder for bidder in missing if bidder != name]:
            yield (
                f"The missed bids of {listed(rivals)} are ignored, which keeps the seller unsure "
                "of their values and can raise every other price."
            )
    elif name in missing:
        yield (
            f"{percent(_lost(summary['bids'][name]))} of her bids were missed and "
            "counted as 0, so the seller underestimates her values."
        )
    shortfall = summary["offline"]["utilities"][name] - summary["utilities"][name]
    paid_too_much = min(shortfall, summary["payments"][name]) > _negligible(summary)
    if paid_too_much and summary["declared"]["overcharges"]:
        yield (
            "The poster's price is an upper bound minus a lower bound, so it overcharges until "
            "the confidence sets are narrow. `fast-vcg` computes prices from point estimates."
        )
    elif worst >= 0:
        offline = summary["declared"]["offline"]
        basis = "a long-run average" if offline else "the seller's estimates"
        yield f"Her price is based on {basis}, and was above the value that she received."


def _recovery(tables: Tables, seat: int) -> str:
    episodes = tables["episodes"]
    late = start_of_last_tenth(episodes)
    rounds = episodes["rounds"].to_numpy()[late:]
    utility = tables["bidders"]["utility"].to_numpy().reshape(len(episodes), -1)
    recent = np.average(utility[late:, seat], weights=rounds)
    return f" In the last rounds her utility was {number(recent)} per round." if recent > 0 else ""


def _missed_bids(summary: Summary) -> Iterator[str]:
    counted_as = "were ignored" if summary["missed_bids"] == "ignore" else "counted as 0"
    counted_as = "missed their sale" if "sealed" in summary else counted_as
    descriptions = {
        "lost": f"Bids that were withheld, dropped or past their deadline {counted_as}",
        "late": "Bids that came after their episode's end counted at a later update",
        "clipped": "Bids outside the value range were clipped to it",
    }
    for kind, text in descriptions.items():
        counts = {name: bids[kind] for name, bids in summary["bids"].items() if bids[kind]}
        shares = [
            f"{counts[name]:,} from {name} ({percent(counts[name] / _due(summary['bids'][name]))})"
            for name in sorted(counts, key=lambda name: -counts[name])
        ]
        if shares:
            yield f"{text}: {listed(shares)}."


def _coalitions(summary: Summary) -> Iterator[str]:
    for name, joint in list(summary["coalitions"].items())[:_NAMED]:
        gain = joint["utility"] - joint["offline_utility"]
        yield (
            f"The coalition {name} ({listed(joint['members'])}) made {number(joint['utility'])} "
            f"per round, {number(abs(gain))} {'more' if gain >= 0 else 'less'} than its members "
            "make by bidding truthfully under offline VCG."
        )


def _restarts(summary: Summary) -> Iterator[str]:
    if summary["restarts"]:
        yield (
            f"A confidence set for the transitions became empty and was restarted "
            f"{counted(summary['restarts'], 'time')}. This is rarely chance. If it is frequent, "
            "`mechanism.alpha` is above the market's smallest transition probability."
        )


def _negligible(summary: Summary) -> float:
    return _ROUNDING * float(max(abs(summary["offline"]["welfare"]), abs(summary["revenue"])))


def _lost(bids: dict[str, int]) -> float:
    return bids["lost"] / _due(bids)


def _due(bids: dict[str, int]) -> int:
    """The rounds in which she took part, and at least 1."""
    return max(bids["on_time"] + bids["late"] + bids["lost"], 1)
