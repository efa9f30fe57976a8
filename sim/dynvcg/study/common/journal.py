"""The scores of a study so far: each match that ends adds a line, with a checksum first."""

import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from dynvcg.model.market import Floats
from dynvcg.results.folder import writing
from dynvcg.study.common.matches import Match


def append(path: Path, scores: Mapping[Match, Floats]) -> None:
    """Each entry starts a new line, so one that a crash left incomplete damages no other."""
    entries = (json.dumps([*match, score.tolist()]).encode() for match, score in scores.items())
    with writing(path), path.open("ab") as file:
        file.writelines(b"\n%08x%s" % (zlib.crc32(entry), entry) for entry in entries)


def read(path: Path) -> dict[Match, Floats]:
    """The entries that are whole. The matches of any others are simply played again."""
    scores = {}
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            entry = line[8:].rstrip(b"\n")
            if line[:8] == b"%08x" % zlib.crc32(entry):
                instance, seed, entrants, score = json.loads(entry)
                scores[Match(instance, seed, tuple(entrants))] = np.array(score)
    return scores
