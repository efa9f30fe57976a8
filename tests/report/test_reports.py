"""Writing, redrawing, comparing and exporting the reports of runs."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import dynvcg
from dynvcg.reports.page import Page
from dynvcg.results.result import page_of
from helpers import cli, run_local, sealed, two_bidders


@pytest.fixture(scope="module")
def result():
    return run_local(two_bidders(steel={"network": {"delay": 30, "loss": 0.2}}, rounds=20_000))


@pytest.fixture
def folder(result, tmp_path):
    copy = type(result)(result.summary, result.tables, result.scenario, result.timings)
    copy.save(tmp_path / "first")
    return tmp_path / "first"


def test_equal_runs_give_equal_pages_whatever_matplotlibs_settings(tmp_path):
    run_local(two_bidders(), out=tmp_path / "a")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "axes.facecolor": "k"}):
        run_local(two_bidders(), out=tmp_path / "b", window=7)
        assert matplotlib.rcParams["font.size"] == 30
    assert (tmp_path / "a/report.html").read_bytes() == (tmp_path / "b/report.html").read_bytes()


def test_the_command_redraws_the_same_page_and_exports_figures(folder):
    page = (folder / "report.html").read_bytes()
    (folder / "report.html").unlink()
    done = cli("report", folder, "--figures", "pdf", "--figures", "svg,PNG")
    assert (done.returncode, done.stderr) == (0, "")
    assert (folder / "report.html").read_bytes() == page
    for name in ("overview", "regret", "prices", "utilities", "policy", "confidence", "bids"):
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert ElementTree.parse(folder / f"{name}.svg").getroot().tag.endswith("svg")
    dynvcg.report(folder, figures="pdf")  # the same bytes again, so nothing is in the way


def test_an_edited_figure_is_never_overwritten(folder):
    (folder / "regret.svg").write_text("mine")
    with pytest.raises(dynvcg.InputError, match=r"regret\.svg would be replaced"):
        dynvcg.report(folder, figures="svg", overwrite=True)
    assert (folder / "regret.svg").read_text() == "mine"


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_failure_to_draw_loses_no_results(failure, tmp_path, monkeypatch, caplog):
    def fail(_):
        assert not (tmp_path / "summary.json").exists()
        raise failure("no ink")

    monkeypatch.setattr(Page, "html", fail)
    if failure is KeyboardInterrupt:
        with pytest.raises(KeyboardInterrupt):
            run_local(two_bidders(), out=tmp_path)
    else:
        run_local(two_bidders(), out=tmp_path)
        assert "could not be drawn: no ink" in caplog.text
    assert dynvcg.load_result(tmp_path).summary["rounds"] == 2000
    assert not (tmp_path / "report.html").exists()


def test_the_lines_are_the_tables(result):
    lines = result.plot("prices").axes[0].lines
    for name, (line, level) in zip(("steel", "power"), (lines[:2], lines[2:]), strict=True):
        own = result.bidders[result.bidders["bidder"] == name]
        assert np.array_equal(line.get_xydata(), own[["end", "price"]])
        assert level.get_ydata()[0] == result.summary["offline"]["payments"][name]


def test_regret_is_on_log_axes_and_solid_only_above_zero(result):
    axes = result.plot("regret").axes[0]
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    regret = result.episodes["regret_seller"].to_numpy()
    assert regret.min() < 0 < regret.max()
    dashed, solid = (line.get_ydata() for line in axes.lines[2:4])
    assert np.array_equal(dashed, abs(regret))
    assert np.array_equal(np.isnan(solid), regret < 0)


def test_a_long_run_is_thinned_but_keeps_its_ends():
    long = run_local(two_bidders(mechanism={"episode_scale": 1e-7}, rounds=6000))
    x = long.plot("regret").axes[0].lines[0].get_xdata()
    assert len(x) <= 250 < len(long.episodes)
    assert (x[0], x[-1]) == (long.episodes["end"][0], 6000)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mechanism", ["ihmdp-vcg", "offline-vcg", "fast-vcg"])
@pytest.mark.parametrize(("rounds", "value"), [(1, 0.5), (500, 0), (500, 1e-30), (500, 1e90)])
def test_degenerate_runs_are_drawn(mechanism, rounds, value):
    scenario = {
        "rounds": rounds,
        "value_range": [0, value or 1],
        "mechanism": {"name": mechanism},
        "market": {"transitions": [[[1]]]},
        "bidders": [{"name": "only", "rewards": [[value]]}],
    }
    html = run_local(scenario)._repr_html_()
    assert html.count("<svg") == 2
    assert "nan" not in html


def test_a_notebook_gets_a_fragment_and_figures_that_show_themselves(result):
    html = result._repr_html_()
    assert "Welfare was" in html
    assert "<html" not in html
    assert len(result.plot().axes) == 2
    assert result.plot("policy")._repr_svg_().startswith("<svg")
    with pytest.raises(dynvcg.InputError, match="did you mean 'regret'"):
        result.plot("regrets")


def test_runs_are_compared(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_local(two_bidders(mechanism={"name": "offline-vcg"}, rounds=20_000), out="exact")
    page = dynvcg.report(folder, "exact")
    assert page == tmp_path / "runs/comparison-1/report.html"
    assert "Welfare regret was lowest in exact" in page.read_text()
    assert "The runs differ in mechanism." in page.read_text()
    with pytest.raises(dynvcg.InputError, match="holds other results"):
        dynvcg.report(folder, "exact", out=folder, overwrite=True)
    with pytest.raises(dynvcg.InputError, match="already exists"):
        dynvcg.report("exact", folder, out=page.parent)


def test_only_a_seller_who_learns_is_said_not_to_have_updated():
    runs = [run_local(two_bidders(mechanism=m, rounds=5)) for m in ("offline-vcg", "ihmdp-vcg")]
    assert "The seller never updated her policy in run 2, mechanism ihmdp-vcg." in (
        page_of(*runs).findings
    )


def test_ties_do_not_hide_the_allocation_that_a_run_chose():
    tied = [{"name": f"tied-{i}", "values": {"lot": 0.9}} for i in range(20)]
    eager = {"name": "eager", "values": {"lot": 0.1}, "strategy": {"name": "constant", "amount": 1}}
    result = run_local(sealed("second-price", *tied, eager))
    assert "eager: lot" in [t.get_text() for t in result.plot("policy").axes[0].get_yticklabels()]


def test_many_coalitions_get_a_short_table_and_the_best_is_named():
    members = [{"values": {"lot": 0.1 + i / 100}, "coalition": f"c{i // 2}"} for i in range(80)]
    members[-2]["strategy"] = {"name": "constant", "amount": 0}
    result = run_local(sealed("second-price", *members))
    tables = {table.title: table.frame for table in page_of(result).tables}
    assert len(tables["Bidders"]) == len(tables["Coalitions"]) == 16
    assert next(text for text in result.findings if "coalition" in text).startswith(
        "The coalition c39"
    )


def test_results_in_memory_are_named_by_what_differs(tmp_path):
    page = dynvcg.report(*(run_local(two_bidders(), seed=s) for s in (4, 5)), out=tmp_path)
    assert "run 2, seed 5" in page.read_text()


def test_bad_requests_are_refused(folder, tmp_path):
    with pytest.raises(dynvcg.InputError, match="can't be saved as 'jpg'"):
        dynvcg.report(folder, figures="jpg")
    with pytest.raises(dynvcg.InputError, match="no finished results"):
        dynvcg.report(tmp_path)
    summary = json.loads((folder / "summary.json").read_text())
    del summary["offline"]
    (folder / "summary.json").write_text(json.dumps(summary))
    with pytest.raises(dynvcg.InputError, match=r"summary\.json can't be read: 'offline'"):
        dynvcg.report(folder)


def test_drawing_loads_no_engine_and_no_pyplot(folder):
    code = f"import dynvcg, sys; dynvcg.report({str(folder)!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "matplotlib" in loaded
    assert not {"ray", "numba", "matplotlib.pyplot", "dynvcg.plugins.plugin"} & set(loaded)
