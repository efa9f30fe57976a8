"""The command behind docs/evidence.md."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "evidence.md").read_text("utf-8")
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


@pytest.mark.parametrize(("section", "last_digit"), [("sandbagging", 0.0001), ("myopia", 0.1)])
def test_a_section_at_full_size_gives_the_figures_of_the_page(section, last_digit, tmp_path):
    """Another type of CPU may change the last digit that is printed."""
    (table,) = measured(tmp_path, "--only", section)
    header = table.splitlines()[0]
    (published,) = (each for each in tables_in(PAGE) if each.startswith(header))
    assert numbers_in(table) == pytest.approx(numbers_in(published), abs=2.5 * last_digit)


def test_the_quick_mode_makes_every_table_and_figure_of_the_page(tmp_path):
    tables = measured(tmp_path, "--quick")
    assert {path.name for path in tmp_path.glob("*.png")} == set(re.findall(r"img/(.*png)", PAGE))
    assert len(tables) == len(tables_in(PAGE))
    assert not re.search(r"\b(nan|inf)\b", "".join(tables))


def test_earlier_results_are_kept(tmp_path):
    (tmp_path / "tables.md").write_text("mine")
    assert "is not empty" in reproduce(tmp_path, "--quick").stderr
    assert (tmp_path / "tables.md").read_text() == "mine"
