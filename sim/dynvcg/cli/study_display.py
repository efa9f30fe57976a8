"""The table that the terminal shows for a study."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from dynvcg.results.result import BaseResult
from dynvcg.wording import number, setting


def main_table(result: BaseResult) -> pd.DataFrame:
    summary, tables = result.summary, result.tables
    if result.kind == "tournament":
        table = tables["standings"]
        columns: dict[str, Any] = {
            "rank": table["rank"],
            "strategy": table["strategy"],
            "utility": table["utility"],
            "gain": table["gain"],
            "±": table["gain_high"] - table["gain"],
            "welfare effect": table["welfare_effect"],
            "revenue effect": table["revenue_effect"],
        }
    elif result.kind == "audit":
        table = tables["deviations"].head(8)
        columns = {
            "bidder": table["bidder"],
            "lie": table.get("sentence", table["strategy"]),  # format 1 has no sentences
            "rivals": table["rivals"],
            "gain": table["gain"],
            "±": table["high"] - table["gain"],
            "replicates": table.get("replicates", summary["replicates"]),
        }
    elif result.kind == "compare":
        table = tables["mechanisms"]
        columns = {"mechanism": table["mechanism"]}
        for place, name in enumerate(("welfare", "revenue", "bidders_utility")):
            columns[name.replace("_", "' ")] = table[name]
            columns["±" + " " * place] = table[f"{name}_high"] - table[name]
        columns["settled"] = table["settled"]
    else:
        means = {name: rows.reset_index() for name, rows in tables["means"].groupby("measure")}
        table = means["regret_welfare"]
        columns = {_short(key, summary["grid"]): table[key].map(setting) for key in summary["grid"]}
        margin = table["high"] - table["mean"]  # regrets span many powers of ten, so they are text
        columns |= {
            "welfare regret": table["mean"].map(number, "ignore"),
            "±": margin.map(number, "ignore"),
        }
        columns["revenue"] = means["revenue"]["mean"]
        columns["lowest utility"] = means["worst_utility"]["mean"]
    return pd.DataFrame(columns)


def _short(key: str, keys: Iterable[str]) -> str:
    """The last two parts of a dotted key, or as many as tell it from the others."""
    parts, others = key.split("."), [other.split(".") for other in keys if other != key]
    kept = 2
    while any(other[-kept:] == parts[-kept:] for other in others):
        kept += 1
    return ".".join(parts[-kept:])
