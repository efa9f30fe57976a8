"""Scenarios and results as each release wrote them. Never regenerate them; add new ones."""

import json
from pathlib import Path

import pandas as pd
import pytest

import dynvcg

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
KINDS = ["run", "tournament", "audit", "sweep"]
FOLDERS = sorted(path.parent for stored in FORMATS for path in stored.glob("*/summary.json"))
every_folder = pytest.mark.parametrize(
    "folder", FOLDERS, ids=lambda path: f"{path.parent.name}-{path.name}"
)


@every_folder
def test_results_open_whole_and_draw(folder, tmp_path):
    result = dynvcg.load_result(folder)
    assert result.summary == json.loads((folder / "summary.json").read_text())
    assert result.tables.keys() == {path.stem for path in folder.glob("*.parquet")}
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(table, pd.read_parquet(folder / f"{name}.parquet"))
    dynvcg.report(result, out=tmp_path)
    assert "<svg" in (tmp_path / "report.html").read_text()
    assert result.findings


def in_any_order(matches):
    """An audit plays the same matches as in format 1, but numbers them in another order."""
    lineups = matches.groupby("match")["strategy"].transform(" | ".join)
    matches = matches.assign(match=lineups)
    return matches.sort_values(["stage", "seed", "match", "bidder"], ignore_index=True)


def figures(content, path=""):
    """Every value in a summary, by its path. Sentences are left out, and so are the limits that
    format 2 takes from the gains from trade."""
    if not isinstance(content, dict | list):
        return {path: content}
    parts = content.items() if isinstance(content, dict) else enumerate(content)
    return {
        place: value
        for key, part in parts
        if key not in ("format", "findings", "tolerance", "limit")
        for place, value in figures(part, f"{path}/{key}").items()
    }


@every_folder
def test_playing_again_gives_the_stored_figures(folder):
    """The last digits may differ between types of CPU."""
    then = dynvcg.load_result(folder)
    now = getattr(dynvcg, then.kind)(folder / "scenario.toml", backend="local")
    expected, found = figures(then.summary), figures(now.summary)
    assert {path: found[path] for path in expected} == pytest.approx(expected, abs=1e-6)
    for name, table in then.tables.items():
        both = now.tables[name][table.columns], table
        if (then.kind, name) == ("audit", "matches"):
            both = map(in_any_order, both)
        pd.testing.assert_frame_equal(*both, rtol=0, atol=1e-6)


@pytest.mark.parametrize("file", ["market.toml", *(f"{kind}/scenario.toml" for kind in KINDS)])
@pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)
def test_scenarios_mean_what_they_did(stored, file):
    scenario = dynvcg.load(stored / file)
    assert dynvcg.solve(scenario).welfare == pytest.approx(60 / 3 + 50 * 2 / 3)
    assert scenario.seats[0].network.loss == 0.1
    assert scenario.seats[1].strategy.label == "shade(factor=0.9)"
