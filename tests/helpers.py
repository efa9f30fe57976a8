"""Small scenarios and shortcuts for tests of whole runs."""

import subprocess
import sys

import dynvcg


def two_bidders(steel=None, power=None, **keys):
    """Two states and one permit. Episodes last some 150 to 400 rounds."""
    return {
        "rounds": 2000,
        "seed": 1,
        "market": {
            "states": ["slack", "tight"],
            "actions": ["keep", "to-steel", "to-power"],
            "transitions": [
                [[0.7, 0.3], [0.5, 0.5], [0.4, 0.6]],
                [[0.6, 0.4], [0.3, 0.7], [0.2, 0.8]],
            ],
            "receives": [{}, {"steel": "permit"}, {"power": "permit"}],
        },
        "seller": {"rewards": [[0.1, 0, 0], [0.2, 0, 0]]},
        "mechanism": {"episode_scale": 0.005},
        "bidders": [
            {"name": "steel", "rewards": [[0, 0.6, 0], [0, 0.5, 0]], **(steel or {})},
            {"name": "power", "rewards": [[0, 0, 0.3], [0, 0, 0.8]], **(power or {})},
        ],
        **keys,
    }


def run_local(scenario, **options):
    return dynvcg.run(scenario, backend="local", **options)


def command(*arguments):
    return [sys.executable, "-P", "-m", "dynvcg", *map(str, arguments)]


def cli(*arguments, cwd=None, timeout=180):
    return subprocess.run(
        command(*arguments), cwd=cwd, capture_output=True, text=True, timeout=timeout
    )


def sealed(mechanism, *bidders, units=1, **keys):
    """One state and one item. A bidder is her value, or a table of her keys."""
    entries = [own if isinstance(own, dict) else {"values": {"lot": own}} for own in bidders]
    return {
        "rounds": 300,
        "noise": "none",
        "value_range": [0, min(units, 3)],
        "market": {"items": {"lot": units}},
        "mechanism": mechanism,
        "bidders": [{"name": f"b{seat}", **entry} for seat, entry in enumerate(entries)],
        **keys,
    }


def assert_same_results(one, other):
    assert one.summary == other.summary
    for name, table in one.tables.items():
        assert table.equals(other.tables[name]), name
