"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import dynvcg
from helpers import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pages_with("python")
def test_python_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")))
    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr


@pages_with("toml")
def test_scenario_examples_run(page, tmp_path):
    for text in blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(text)
        assert (
            dynvcg.run(tmp_path / "example.toml", rounds=1000, backend="local").summary["rounds"]
            == 1000
        )


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_tutorials_commands_run(tmp_path):
    page = ROOT / "docs/guides/start.md"
    (tmp_path / "water.toml").write_text(blocks(page, "toml")[0])
    (tmp_path / "mine.py").write_text(blocks(page, "python")[0])
    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(line)[1:]
        if words[0] not in ("solve", "check"):  # shorter, and Ray has tests of its own
            words += ["--backend", "local", "--rounds", "1.2e5"]
        words += ["--replicates", "2"] * (words[0] in ("tournament", "audit", "sweep", "compare"))
        words += ["--rounds", "2000"] * (words[0] == "compare")
        words += ["--effort", "0", "--set", "audit.most_replicates=2"] * (words[0] == "audit")
        done = cli(*words, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    honest, hiding = (dynvcg.load_result(tmp_path / f"runs/water-{k}").summary for k in (1, 2))
    assert hiding["utilities"]["town"] < honest["utilities"]["town"]
