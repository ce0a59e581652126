"""Save the inputs that featuretools' deep feature synthesis makes from a table's lists."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import featuretools
import pandas as pd

DEFAULT_AGGREGATIONS = ["count", "sum", "mean", "std", "skew", "min", "max", "mode", "num_unique"]
# None of its default aggregations knows which records are recent.
AGGREGATIONS_OVER_TIME = ["last", "trend", "time_since_first", "time_since_last"]
AGGREGATIONS_BY_CATEGORY = ["count", "sum", "mean"]
FREQUENT_CATEGORIES = 5


def entity_set(folder: Path, layout: dict[str, Any], loans: pd.DataFrame) -> Any:
    """Declares the loans, and each list as their child with its date as the time index."""
    key = layout["key"]
    entities = featuretools.EntitySet()
    # The loans have no time index, since a loan's records are older than the loan.
    entities.add_dataframe(loans[[key]].copy(), "loans", index=key)
    for name, date in layout["list_dates"].items():
        records = pd.read_parquet(folder / f"{name}.parquet")
        categories = list(records.select_dtypes(exclude=["number", "datetime"]))
        entities.add_dataframe(
            records,
            name,
            index="record",
            make_index=True,
            time_index=date,
            logical_types=dict.fromkeys(categories, "Categorical"),
        )
        entities.add_relationship("loans", key, name, key)
        frequent = {
            column: list(records[column].value_counts().index[:FREQUENT_CATEGORIES])
            for column in categories
        }
        entities.add_interesting_values(dataframe_name=name, values=frequent)
    return entities


def synthesise(folder: Path) -> pd.DataFrame:
    """Gives a row of inputs for each loan, from the records dated up to its application."""
    layout = json.loads((folder / "layout.json").read_text())
    loans = pd.read_parquet(folder / "loans.parquet")
    keys = loans[layout["key"]]
    inputs, _ = featuretools.dfs(
        entityset=entity_set(folder, layout, loans),
        target_dataframe_name="loans",
        cutoff_time=pd.DataFrame({"instance_id": keys, "time": loans[layout["applied_on"]]}),
        agg_primitives=DEFAULT_AGGREGATIONS + AGGREGATIONS_OVER_TIME,
        where_primitives=AGGREGATIONS_BY_CATEGORY,
        ignore_columns=layout["list_ids"],
        # A record's number in its file is an id too.
        drop_contains=[".record)", ".record,"],
    )
    inputs = featuretools.selection.remove_low_information_features(inputs).loc[keys]
    numbers = inputs.select_dtypes(exclude="category")
    return inputs.astype(dict.fromkeys(numbers, float)).reset_index(drop=True)


if __name__ == "__main__":
    folder, scratch = map(Path, sys.argv[1:])
    started = time.perf_counter()
    inputs = synthesise(folder)
    (scratch / "seconds.txt").write_text(str(time.perf_counter() - started))
    inputs.to_parquet(scratch / "inputs.parquet")
