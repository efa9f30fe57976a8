"""The bundled and fitted scenarios behave as their comments say."""

import json
import subprocess
import sys
import tomllib
from datetime import date, timedelta

import numpy as np
import pytest
from jsonschema import Draft202012Validator

import dynvcg
from dynvcg.scenario.dumping import dumps
from dynvcg.scenario.loading import TEMPLATE, bundled, load
from dynvcg.scenario.schema import json_schema

STORIES = {
    "carbon": ["steel: permit", "cement: permit", "coal: permit"],
    "ads": ["clickbait: banner", "brand: banner", "shop: banner", "keep"],
    "spectrum": ["national: low-band + high-band", *["rural: low-band, urban: high-band"] * 2],
}


def run(scenario, rounds=None, **overrides):
    return dynvcg.run(scenario, rounds=rounds, overrides=overrides, backend="local").summary


@pytest.mark.parametrize("name", STORIES)
def test_foresight_pays_and_every_bidder_gains(name):
    best = dynvcg.solve(name)
    assert [best.auction.actions[a] for a in best.policy.argmax(axis=1)] == STORIES[name]
    assert best.utilities.min() > 0.05 * best.welfare
    assert run(name, 1e6, mechanism="myopic-vcg")["welfare"] < 0.8 * best.welfare
    learned = run(name)
    assert learned["episodes"] > 50
    assert learned["welfare"] > 0.98 * best.welfare


def test_delay_costs_the_remote_bidder_the_slot():
    late, prompt = run("latency"), run("latency", **{"bidders.remote.network.delay": 0})
    assert late["utilities"]["remote"] < 0.01 < 0.1 < prompt["utilities"]["remote"]
    assert late["welfare"] < 0.8 * prompt["welfare"]


def test_the_ring_gains():
    ring, fair = run("ring", 1e7), run("ring", 1e7, **{"bidders.*.strategy": "truthful"})
    for dealer in ("north", "south"):
        assert ring["utilities"][dealer] > fair["utilities"][dealer] + 0.1


def test_the_json_schema_accepts_scenarios_and_catches_typos():
    Draft202012Validator.check_schema(json_schema())
    validator = Draft202012Validator(json_schema())
    for path in [*bundled().values(), TEMPLATE]:
        document = tomllib.loads(path.read_text(encoding="utf-8"))
        validator.validate(document)
        validator.validate(tomllib.loads(dumps(load(path))))
        assert not validator.is_valid({**document, "round": 5})
        assert not validator.is_valid({**document, "rounds": 0})


def test_the_templates_commented_lines_work():
    lines = TEMPLATE.read_text(encoding="utf-8").splitlines()
    text = "\n".join(x[2:] if x[:2] == "# " and (" = " in x or "[[" in x) else x for x in lines)
    assert "newcomer" in run(tomllib.loads(text), 5e6)["utilities"]


def test_the_commands(tmp_path):
    def command(*words):
        line = [sys.executable, "-m", "dynvcg", *words]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert [line.split()[0] for line in command("scenarios").stdout.splitlines()] == [*bundled()]
    assert json.loads(command("schema").stdout) == json_schema()
    assert command("new", "mine.toml", "--like", "ads").returncode == 0
    again = command("new", "mine.toml")
    assert again.returncode != 0
    assert "exists already" in again.stderr
    assert load(tmp_path / "mine.toml").model.auction.bidders[0] == "brand"

    walk = 50 + np.random.default_rng(0).normal(size=1000).cumsum() / 2
    rows = (f"{date(2020, 1, 1) + timedelta(t)},{price:.2f}\n" for t, price in enumerate(walk))
    (tmp_path / "prices.csv").write_text("Date,Price\n" + "".join(rows))
    fitted = json.loads(command("fit", "prices.csv", "--price", "price", "--json").stdout)
    assert np.sum(fitted["counts"]) == 999
    summary = run(tmp_path / "prices.toml")
    assert summary["welfare"] > 0.99 * dynvcg.solve(tmp_path / "prices.toml").welfare
