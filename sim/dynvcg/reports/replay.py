"""The command that replays the best lie of an audit."""

import shlex
from collections.abc import Mapping
from typing import Any


def replay_command(summary: Mapping[str, Any], scenario_file: str) -> str:
    """A shell command that plays an audit's best lie. It is empty if the summary has none."""
    options = [word for setting in summary.get("replay", ()) for word in ("--set", str(setting))]
    return shlex.join(["dynvcg", "run", scenario_file, *options]) if options else ""
