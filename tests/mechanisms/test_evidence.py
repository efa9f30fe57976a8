"""The command behind docs/evidence.md."""

import re
import runpy
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

import dynvcg

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "evidence.md").read_text("utf-8")
Limit = runpy.run_path(str(ROOT / "scripts" / "reproduce" / "closed_form.py"))["Limit"]
NUMBER = r"−?\d+(?:\.\d+)?"


def reproduce(out, *options):
    command = [sys.executable, ROOT / "scripts" / "reproduce", "--out", out, *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def tables_in(text):
    return re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE)


def measured(out, *options):
    done = reproduce(out, *options)
    assert done.returncode == 0, done.stderr
    return tables_in((out / "tables.md").read_text("utf-8"))


def numbers_in(table):
    return [float(number.replace("−", "-")) for number in re.findall(NUMBER, table)]


@pytest.mark.parametrize(
    ("section", "last_digit"), [("theorems.sandbagging", 0.0001), ("comparison.myopia", 0.1)]
)
def test_a_row_at_full_size_gives_the_pages_figures(section, last_digit, tmp_path, monkeypatch):
    """Another type of CPU may change the last digit that is printed."""
    monkeypatch.syspath_prepend(ROOT / "scripts" / "reproduce")
    monkeypatch.setattr("comparison.BUNDLED", ["carbon"])
    lab = resolve_name("lab.Lab")(tmp_path, quick=False)
    lab.rounds = lambda rounds: 10**6 if rounds == 10**7 else rounds  # leaves the first row
    resolve_name(section)(lab)
    (table,) = tables_in((tmp_path / "tables.md").read_text("utf-8"))
    header, _, row = table.splitlines()
    (published,) = (each.splitlines()[2] for each in tables_in(PAGE) if each.startswith(header))
    assert numbers_in(row) == pytest.approx(numbers_in(published), abs=2.5 * last_digit)


def test_the_quick_mode_makes_every_table_and_figure_of_the_page(tmp_path):
    tables = measured(tmp_path, "--quick")
    assert {path.name for path in tmp_path.glob("*.png")} == set(re.findall(r"img/(.*png)", PAGE))
    assert len(tables) == len(tables_in(PAGE))
    assert not re.search(r"\b(nan|inf)\b", "".join(tables))


def test_earlier_results_are_kept(tmp_path):
    (tmp_path / "tables.md").write_text("mine")
    assert "is not empty" in reproduce(tmp_path, "--quick").stderr
    assert (tmp_path / "tables.md").read_text() == "mine"


# One state, so α = 1 and δ = ε / 2 = 0.1: the loser still gets the item in a tenth of the rounds.
TWO_BIDDERS = {
    "rounds": 10**15,
    "sampling": "counts",
    "mechanism": {"epsilon": 0.2, "schedule": {"name": "poster", "power": 3}},
    "market": {"states": 1, "actions": 2},
    "bidders": [
        {"name": "high", "rewards": [[0.8, 0]]},
        {"name": "low", "rewards": [[0, 0.6]]},
    ],
}
WRONG_WINNER = -0.8 * (0.8 - 0.6)  # the change in welfare while the other bidder leads


def utilities(overrides):
    result = dynvcg.run(TWO_BIDDERS, overrides=overrides, backend="local", progress=False)
    return result.summary["utilities"]


def test_truthful_bidders_end_at_the_limit_worked_out_by_hand():
    welfare = 0.9 * 0.8 + 0.1 * 0.6
    expected = [welfare - 0.9 * 0.6, welfare - 0.9 * 0.8]
    limit = Limit(TWO_BIDDERS)
    assert limit.utilities == pytest.approx(expected)
    assert limit.regrets() == pytest.approx([0.02, 0.12, -0.1])
    assert list(utilities({}).values()) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("lie", "gain"),
    [
        ({"name": "shade", "factor": 0.9}, 0),
        ({"name": "shade", "factor": 0.5}, WRONG_WINNER),
        # Her mean bid is back at 0.6 after four times as many rounds as she hid for.
        ({"name": "sandbagger", "fraction": 0.1}, 0.4 * WRONG_WINNER),
        # Her mean bid falls to 0.6 after twice as many rounds as she was truthful for.
        ({"name": "late-switching", "fraction": 0.25, "factor": 0.5}, 0.5 * WRONG_WINNER),
    ],
)
def test_a_liar_ends_at_the_limit_worked_out_by_hand(lie, gain):
    assert Limit(TWO_BIDDERS).gain(0, lie) == pytest.approx(gain, abs=5e-4)
    ended = utilities({"bidders.high.strategy": lie})["high"]
    assert ended == pytest.approx(0.24 + gain, abs=5e-4)
