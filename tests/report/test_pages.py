"""Every kind of page with hostile names, as a parser and a real browser see it."""

import json
import os
import re
import shutil
import subprocess
from html import escape, unescape
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import dynvcg
from dynvcg.cli.display import show_result
from dynvcg.results.result import page_of
from helpers import run_local, two_bidders

NAMES = ["<b>x</b>", "$a_$", "=1+1", "_[red]x", "钢铁 {{7*7}}", "W" * 150]
LOCAL = {"backend": "local", "replicates": 2}
BRIEF = {**LOCAL, "overrides": {"audit.most_replicates": 2}}
KINDS = ["run", "crowd", "comparison", "tournament", "audit", "sweep"]
KINDS += ["sealed", "events", "compare"]

# Lists labels that are cut off or overlap, and table rows that are squeezed or hidden.
MEASURE = """<script>
const faults = [];
for (const svg of document.querySelectorAll("svg")) {
  const edge = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")].map(t => [t, t.getBoundingClientRect()]);
  for (const [t, a] of texts) {
    if (a.left < edge.left - 1 || a.right > edge.right + 1 || a.top < edge.top - 1
        || a.bottom > edge.bottom + 1) faults.push("cut: " + t.textContent);
    for (const [u, b] of texts)
      if (t !== u && ![t, u].some(e => /rotate.-35/.test(e.getAttribute("transform")))
          && a.left < b.right - 2 && b.left < a.right - 2 && a.top < b.bottom - 3
          && b.top < a.bottom - 3) faults.push(`overlap: ${t.textContent}, ${u.textContent}`);
  }
}
if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is too wide");
for (const box of document.querySelectorAll(".scroll")) {
  const rows = [...box.querySelectorAll("tr")];
  if (rows.length < 30 && box.scrollHeight > box.clientHeight + 1) faults.push("hidden rows");
  for (const row of rows.slice(1))
    if (row.offsetHeight > 45 + row.textContent.length) faults.push("tall: " + row.textContent);
}
const figures = document.querySelectorAll("svg").length;
parent.document.title += JSON.stringify({width: innerWidth, faults, figures}) + ",";
</script>"""


def market(count):
    names = [*NAMES, *(f"bidder {i}" for i in range(len(NAMES), count))][:count]
    return {
        "name": "<script>alert(1)</script>",
        "rounds": 3000,
        "market": {
            "states": ["<i>$^$</i>", "a&b"],
            "items": {"lot": 1},
            "transitions": [[0.6, 0.4], [0.3, 0.7]],
        },
        "mechanism": {"name": "fast-vcg"},
        "bidders": [
            {
                "name": name,
                "values": {"lot": [0.9 / (1 + i), 0.2 + 0.1 * (i % 7)]},
                "network": {"delay": 5, "loss": 0.5 / (1 + i)},
            }
            for i, name in enumerate(names)
        ],
    }


@pytest.fixture(scope="module")
def results():
    two, crowd = run_local(market(2)), run_local(market(200))
    grid = {"rounds": [500, 5000], "bidders.$a_$.network.loss": [0, 0.5]}
    learners = market(3) | {"mechanism": "first-price"}
    changing = market(40) | {"rounds": 10**6, "mechanism": "offline-vcg"}
    for seat, bidder in enumerate(changing["bidders"]):
        bidder |= {"network": {}, "budget": 5000, "leaves": 990_000 - 20_000 * seat}
    mechanisms = ["fast-vcg", "second-price"]
    return {
        "sealed": [run_local(learners, overrides={"bidders.*.strategy": "exp3"})],
        "events": [run_local(changing)],
        "compare": [dynvcg.compare(market(3), mechanisms, rounds=400, **LOCAL)],
        "run": [two],
        "crowd": [crowd],
        "comparison": [two, crowd],
        "tournament": [dynvcg.tournament(market(2), ["truthful", "shade", "overbid"], **LOCAL)],
        "audit": [dynvcg.audit(market(2), strategies=["shade"], rounds=500, **BRIEF)],
        "sweep": [dynvcg.sweep(market(2), grid, **LOCAL)],
    }


@pytest.fixture(scope="module")
def pages(results):
    return {kind: page_of(*given).html() for kind, given in results.items()}


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for key, value in attrs if key.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("kind", KINDS)
def test_a_page_stands_alone_and_names_stay_text(kind, pages):
    page = Parsed(pages[kind])
    assert not page.tags & {"b", "i", "script", "link", "img"}
    assert all(link.startswith("#") for link in page.links)
    assert any("<script>alert(1)</script>" in text for text in page.texts)
    assert any("$a_$" in text for text in page.texts)
    assert pages[kind].index("<li>") < pages[kind].index("<svg")


def test_figures_keep_names_even_when_the_user_saves_them(results, tmp_path):
    (crowd,) = results["crowd"]
    texts = Parsed(crowd.plot("bids")._repr_svg_()).texts
    assert set(NAMES[:5]) <= set(texts)
    for name in ("prices", "policy"):  # `$a_$` and `$^$` are no valid formulas
        results["run"][0].plot(name).savefig(tmp_path / "figure.png", dpi=30)


def test_a_crowds_page_lists_everyone_and_stays_small(pages):
    assert "<td>bidder 199</td>" in pages["crowd"]
    assert len(pages["crowd"]) < 300_000


@pytest.mark.skipif(
    os.getenv("CI") != "true" and not shutil.which("chromium"), reason="no Chromium"
)
def test_no_label_is_cut_off_or_covered_in_chromium(pages, tmp_path):
    assert shutil.which("chromium"), "CI must have Chromium: see .ci/run"
    bodies = "".join(page[page.index("<style>") :] for page in pages.values())
    inner = escape(f"<!doctype html>{bodies}{MEASURE}")
    frames = "".join(f'<iframe width={width} srcdoc="{inner}"></iframe>' for width in (390, 1280))
    (tmp_path / "all.html").write_text(f"<!doctype html><meta charset=utf-8>{frames}")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync", "dump-dom"]
    flags += ["disable-background-networking", "disable-component-update", "window-size=1200,900"]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND", f"user-data-dir={tmp_path / 'profile'}"]
    flags += ["no-sandbox"] * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags), (tmp_path / "all.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(f"[{unescape(re.search('<title>(.*?),</title>', dom)[1])}]")
    assert sorted(seen, key=lambda one: one["width"]) == [
        {"width": width, "faults": [], "figures": bodies.count("<svg")} for width in (390, 1280)
    ]


def test_sealed_bids_have_no_episodes_and_no_policy(results, pages, capsys):
    (result,) = results["sealed"]
    show_result(result, as_json=False)
    shown = " ".join([*Parsed(pages["sealed"]).texts, capsys.readouterr().out])
    assert "Every bidder plays exp3" in shown
    assert not re.search("episode|policy|later update", shown)
    assert "episodes" in pages["run"]


def test_a_page_explains_the_terms_that_it_uses(pages):
    assert "<dt>offline VCG</dt>" in pages["run"]
    assert "<dt>replicate</dt>" not in pages["run"]
    assert "<dt>replicate</dt>" in pages["sweep"]


def test_many_events_are_marked_over_the_whole_run_and_share_a_finding(results):
    (result,) = results["events"]
    marks = [text.get_position()[0] for text in result.plot("welfare").axes[0].texts]
    assert 5 < len(marks) < 15
    assert max(marks) > 900_000
    assert sum("The market changed 40 times" in text for text in result.findings) == 1
    assert len(result.findings) < 15


def test_no_interval_runs_through_its_number(results):
    figure = results["compare"][0].plot("bidders-utility")
    (axes,) = figure.axes
    lines = axes.transData.transform([ends[0] for ends in axes.collections[0].get_segments()])
    assert len(axes.texts) == len(lines) == 2
    assert not any(t.get_window_extent().containsy(y) for t in axes.texts for y in lines[:, 1])


@pytest.mark.parametrize("kind", ["tournament", "audit", "sweep"])
def test_a_saved_study_redraws_to_the_same_page(kind, results, pages, tmp_path):
    results[kind][0].save(tmp_path)
    assert (tmp_path / "report.html").read_text() == pages[kind]
    assert dynvcg.report(tmp_path).read_text() == pages[kind]
    with pytest.raises(dynvcg.InputError, match="only runs can be compared"):
        dynvcg.report(tmp_path, *results["run"])


def test_a_ranking_shows_the_standings(results):
    (result,) = results["tournament"]
    axes, standings = result.plot("ranking").axes[0], result.standings
    assert [label.get_text() for label in axes.get_yticklabels()] == list(standings["strategy"])
    assert np.array_equal(axes.lines[-1].get_xdata(), standings["gain"])
    bars = np.array(axes.collections[0].get_segments())[..., 0]
    assert np.array_equal(bars, standings[["gain_low", "gain_high"]])


def test_the_heat_map_has_a_row_for_each_strategy_and_a_column_for_rivals(results):
    (result,) = results["tournament"]
    axes = result.plot("payoffs").axes[0]
    rows, columns = ([t.get_text() for t in a.get_ticklabels()] for a in (axes.yaxis, axes.xaxis))
    drawn = pd.DataFrame(axes.collections[0].get_array(), rows, columns)
    for cell in result.payoffs.itertuples():
        assert drawn.loc[cell.strategy, cell.rivals] == cell.gain


def test_a_sweep_has_a_curve_for_each_value_of_the_other_keys(results):
    (result,) = results["sweep"]
    revenue = result.means.query("measure == 'revenue'")
    for line, loss in zip(result.plot("revenue").axes[0].lines, (0, 0.5), strict=True):
        own = revenue[revenue["bidders.$a_$.network.loss"] == loss]
        assert np.array_equal(line.get_xydata(), own[["rounds", "mean"]])


class Broken(dynvcg.Strategy):
    def bid(self, outcome):
        raise RuntimeError("<b>oops</b>")


@pytest.mark.filterwarnings("error")
def test_studies_with_gaps_are_drawn():
    once, scenario = {**LOCAL, "replicates": 1}, two_bidders(rounds=600)
    studies = [
        dynvcg.tournament(scenario, ["truthful", "shade", Broken], **once),
        dynvcg.tournament(scenario, ["truthful", Broken], **once),
        dynvcg.audit(scenario, strategies=["shade", Broken], **BRIEF),
        dynvcg.sweep(scenario, {"bidders.steel.strategy": ["shade", Broken]}, **once),
    ]
    for study in studies:
        page = Parsed(page_of(study).html())
        assert "Missing matches" in page.texts
        assert "b" not in page.tags
        assert not {"nan", "None", "<NA>"} & set(page.texts)
