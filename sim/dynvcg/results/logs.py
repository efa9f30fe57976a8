"""Round-by-round tables, written a part at a time: traces and real-time arrivals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynvcg.model.items import ItemAuction
from dynvcg.model.market import Auction
from dynvcg.results.folder import ARRIVALS, Folder

_TRACE_COLUMNS = ["round", "bidder", "state", "allocation", "value", "bid", "price", "arrival"]

Blocks = Sequence[dict[str, Any]]


def trace_table(auction: Auction, traces: Sequence[Blocks]) -> pd.DataFrame:
    """A row for each round and bidder. `bid` is empty if withheld, `arrival` if it never came."""
    blocks = [
        {**block, "bidder": np.full(len(block["round"]), seat)}
        for seat, trace in enumerate(traces)
        for block in trace
    ]
    if isinstance(auction, ItemAuction):  # each bidder has numbered her own bundles
        for block in blocks:
            block["allocation"] = auction.items.wanted[block["bidder"], block["allocation"]]
        auction = Auction(auction.states, auction.items.bundle_names, auction.bidders)
    table = _joined(auction, blocks)[_TRACE_COLUMNS].sort_values("round", kind="stable")
    table["arrival"] = table["arrival"].astype("Int64").mask(table["arrival"] < 0)
    return table


def write_part(folder: Folder, log: str, end: int, table: pd.DataFrame) -> None:
    """Add the part that ends at this round. Readers take the folder of parts as one table."""
    folder.staging.write(f"{log}/{end:015d}.parquet", table.to_parquet(index=False))


class ArrivalLog:
    """The bids that reached the seller in real time."""

    ROWS = 1 << 18  # in a part

    def __init__(self, auction: Auction, folder: Folder) -> None:
        self._auction, self._folder = auction, folder
        whole = np.zeros(0, np.int64)
        self._none = {"bidder": whole, "round": whole, "bid": np.zeros(0), "arrival": whole}
        self._blocks = [self._none]

    def add(self, blocks: Blocks, end: int, last: bool) -> None:
        self._blocks += blocks
        if last or len(self._blocks) + sum(len(b["round"]) for b in self._blocks) >= self.ROWS:
            write_part(self._folder, ARRIVALS, end, _joined(self._auction, self._blocks))
            self._blocks = [self._none]


def _joined(auction: Auction, blocks: Blocks) -> pd.DataFrame:
    table = pd.DataFrame({key: np.concatenate([b[key] for b in blocks]) for key in blocks[0]})
    names = {"bidder": auction.bidders, "state": auction.states, "allocation": auction.actions}
    for key in names.keys() & blocks[0].keys():
        table[key] = pd.Categorical.from_codes(table[key].to_numpy(), pd.Index(names[key]))
    return table
