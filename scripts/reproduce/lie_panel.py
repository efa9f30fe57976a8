"""How much of a known best lie the audit finds, and how often it blames offline VCG."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from lab import final, market, run
from lie_panel_markets import HELD_OUT, KINDS, TUNING, draw

import dynvcg

EFFORT = 0.2
PROMISES = ("efficiency", "rationality", "truthfulness")
QUIET = {"rivals": "truthful", "backend": "local", "progress": False}


class Found(NamedTuple):
    share: float  # of the known gain
    holds: bool  # the audit said that no lie gains
    strategies: dict  # by bidder


def replayed_gain(known, strategies, seeds):
    """The liars' gain per round in ordinary runs, on seeds that the audit did not use."""
    keys = {f"bidders.{name}.strategy": spec for name, spec in strategies.items()}

    def utility(keys):
        return final(run(known.scenario, keys), "utilities")[: len(known.liars)].sum()

    return np.mean([utility(keys | {"seed": s}) - utility({"seed": s}) for s in range(seeds)])


def find(known, effort=EFFORT):
    coalitions = [known.liars] * (len(known.liars) > 1)
    audit = dynvcg.audit(
        known.scenario, "me", coalitions=coalitions, effort=effort, **QUIET
    ).summary
    if coalitions:
        best = audit["coalitions"][0]
        strategies, holds = best["spec"], best["ci"][1] <= audit["tolerance"]
    else:
        strategies = {"me": audit["deviations"][0]["spec"]}
        holds = audit["promises"]["truthfulness"]["verdict"] == "holds"
    return Found(replayed_gain(known, strategies, 20) / known.gain, holds, strategies)


def panel(lab):
    parts = (TUNING[:1], HELD_OUT[:1]) if lab.quick else (TUNING, HELD_OUT)
    effort = 0.005 if lab.quick else EFFORT
    found = [{one: find(draw(*one), effort) for one in part} for part in parts]

    def row(title, cell):
        return [title, *(cell(list(part.values())) for part in found)]

    def shares(part, kind):
        return ", ".join(f"{one.share:z.0%}" for (own, _), one in part.items() if own == kind)

    rows = [
        *([kind, *(shares(part, kind) for part in found)] for kind in KINDS),
        row("**mean**", lambda part: f"{np.mean([one.share for one in part]):z.0%}"),
        row("**worst**", lambda part: f"{min(one.share for one in part):z.0%}"),
        row('**wrongly "holds"**', lambda part: f"{sum(one.holds for one in part)} of {len(part)}"),
    ]
    lab.table("The share of the best gain that is found", ["market", "tuning", "held out"], rows)


def false_alarms(lab):
    verdicts, families = Counter(), ("uniform", "depletion", "contested")
    effort = 0 if lab.quick else 0.02
    for seed in range(1 if lab.quick else 100):
        scenario = market(seed, "offline-vcg", 1000, bidders=2, states=2, family=families[seed % 3])
        promises = dynvcg.audit(scenario, "b0", effort=effort, **QUIET).summary["promises"]
        verdicts.update((name, promises[name]["verdict"]) for name in PROMISES)
    kinds = ("holds", "unclear", "broken")
    rows = [[name, *(verdicts[name, kind] for kind in kinds)] for name in PROMISES]
    lab.table("Audits of offline VCG", ["promise", *kinds], rows)
