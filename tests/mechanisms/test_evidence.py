"""The command behind docs/evidence.md."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def reproduce(out):
    command = [sys.executable, ROOT / "scripts" / "reproduce", "--quick", "--out", out]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_the_quick_mode_makes_every_table_and_figure_of_the_page(tmp_path):
    done = reproduce(tmp_path)
    assert done.returncode == 0, done.stderr
    page = (ROOT / "docs" / "evidence.md").read_text("utf-8")
    tables = (tmp_path / "tables.md").read_text("utf-8")
    assert {path.name for path in tmp_path.glob("*.png")} == set(re.findall(r"img/(.*png)", page))
    assert tables.count("\n|---") == page.count("\n|---")
    assert not re.search(r"\b(nan|inf)\b", tables)


def test_earlier_results_are_kept(tmp_path):
    (tmp_path / "tables.md").write_text("mine")
    assert "is not empty" in reproduce(tmp_path).stderr
    assert (tmp_path / "tables.md").read_text() == "mine"
