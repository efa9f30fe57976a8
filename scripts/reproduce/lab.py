"""Runs, intervals, tables and figures, for every section of the evidence."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import dynvcg
from dynvcg.engine.prepare import prepare
from dynvcg.engine.run import Run
from dynvcg.study.common.statistics import estimate

REGRETS = ("regret_welfare", "regret_seller", "regret_bidders")


@dataclass
class Lab:
    out: Path
    quick: bool

    def seeds(self, count):
        """One market for each. fast-vcg was tuned on others."""
        return range(2 if self.quick else count)

    def rounds(self, count):
        return min(count, 10**5) if self.quick else count

    def table(self, title, header, rows):
        lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
        lines.insert(1, "|---" * len(header) + "|")
        text = f"## {title}\n\n" + "\n".join(lines) + "\n"
        print(text, flush=True)
        with (self.out / "tables.md").open("a", encoding="utf-8") as file:
            print(text, file=file)

    @contextmanager
    def figure(self, name, *titles):
        figure = Figure(figsize=(4 * len(titles), 3.6), layout="constrained")
        panels = figure.subplots(1, len(titles))
        for panel, title in zip(panels, titles, strict=True):
            panel.set_title(title, fontsize=10)
            panel.grid(alpha=0.25)
            panel.spines[["top", "right"]].set_visible(False)
        yield panels
        for panel in panels:
            if panel.get_legend_handles_labels()[0]:
                panel.legend(fontsize=8, frameon=False)
        figure.savefig(self.out / f"evidence-{name}.png", dpi=100)


def market(seed, mechanism, rounds, bidders=3, **random):
    """A scenario on a random market: by default S = A = 4, n = 3, α = 0.1, and uniform."""
    return {
        "rounds": rounds,
        "seed": seed,
        "market": {"random": {"seed": seed, **random}},
        "mechanism": mechanism if isinstance(mechanism, dict) else {"name": mechanism},
        "bidders": [{"name": f"b{seat}"} for seat in range(bidders)],
    }


def run(scenario, overrides=None):
    return Run(prepare(dynvcg.load(scenario, overrides))).finish()


def strongest(scenario):
    """The seats, from the one that offline VCG treats best to the one that it treats worst."""
    return np.argsort(-dynvcg.solve(scenario).utilities, kind="stable")


def final(scorecard, key):
    return scorecard.running()[key][-1]


def largest_regret(scorecard):
    return max(abs(final(scorecard, key)) for key in REGRETS)


def curve(scorecard, key, horizons, seat=None):
    """The average per round up to each horizon. Totals are interpolated within an episode."""
    ends, averages = np.cumsum(scorecard.lengths), scorecard.running()[key]
    totals = ends * (averages if seat is None else averages[:, seat])
    return np.interp(horizons, [0, *ends], [0, *totals]) / horizons


def decades(first, rounds, points=1):
    """Horizons from 10^first up to `rounds`, with so many points to a decade."""
    last = round(np.log10(rounds))
    return np.logspace(first, last, (last - first) * points + 1)


def power(rounds):
    return "10" + str(round(np.log10(rounds))).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))


def interval(samples, digits=4):
    """The mean, ± half the width of its 95% interval."""
    mean, _, high = estimate(np.array(samples, float))
    return f"{mean:z.{digits}f} ± {high - mean:.{digits}f}".replace("-", "−")


def band(panel, x, samples, label=None, **style):
    """The mean of `samples` [replicates, x], with its 95% interval."""
    mean, low, high = estimate(np.array(samples, float))
    (line,) = panel.plot(x, mean, label=label, **style)
    panel.fill_between(x, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
