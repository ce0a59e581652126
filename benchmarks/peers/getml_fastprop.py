"""Fit getML's FastProp on one fold's training loans, and save its inputs for all the loans."""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import getml
import numpy as np
import pandas as pd

FREQUENT_CATEGORIES = 5


def engine_frame(frame: pd.DataFrame, name: str, roles: dict[str, list[str]]) -> Any:
    """Hands the engine those columns that have a role."""
    columns = [column for named in roles.values() for column in named]
    return getml.DataFrame.from_pandas(frame[columns], name, roles=roles)


def list_frame(folder: Path, layout: dict[str, Any], name: str) -> Any:
    """Gives each column of a list its role. Ids have none."""
    records = pd.read_parquet(folder / f"{name}.parquet")
    measures = records.drop(columns=[layout["key"], *layout["list_ids"][name]])
    roles = {
        "join_key": [layout["key"]],
        "time_stamp": list(measures.select_dtypes("datetime")),
        "numerical": list(measures.select_dtypes("number")),
        "categorical": list(measures.select_dtypes(exclude=["number", "datetime"])),
    }
    return engine_frame(records, name, roles)


def learn(folder: Path, is_test: Any) -> pd.DataFrame:
    """Gives a row of inputs for each loan, from the records dated up to its application."""
    layout = json.loads((folder / "layout.json").read_text())
    key, applied_on = layout["key"], layout["applied_on"]
    loans = pd.read_parquet(folder / "loans.parquet")
    roles = {"join_key": [key], "time_stamp": [applied_on], "target": [layout["target"]]}
    training_loans = engine_frame(loans[~is_test].reset_index(drop=True), "training", roles)
    all_loans = engine_frame(loans, "loans", roles)
    lists = {name: list_frame(folder, layout, name) for name in layout["list_dates"]}

    model = getml.data.DataModel(all_loans.to_placeholder("loans"))
    for name, date in layout["list_dates"].items():
        records = lists[name].to_placeholder(name)
        model.add(records)
        model.population.join(records, on=key, time_stamps=(applied_on, date))

    fastprop = getml.feature_learning.FastProp(
        loss_function=getml.feature_learning.loss_functions.CrossEntropyLoss,
        n_most_frequent=FREQUENT_CATEGORIES,
        num_threads=1,
    )
    pipeline = getml.Pipeline(data_model=model, feature_learners=[fastprop])
    pipeline.fit(training_loans, lists, check=False)
    return pd.DataFrame(pipeline.transform(all_loans, lists)).add_prefix("feature_")


if __name__ == "__main__":
    folder, scratch = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as home:
        getml.engine.launch(
            home_directory=home,
            allow_remote_ips=False,
            allow_push_notifications=False,
            launch_browser=False,
        )
        try:
            getml.engine.set_project("lists")
            started = time.perf_counter()
            inputs = learn(folder, np.load(scratch / "is_test.npy"))
            (scratch / "seconds.txt").write_text(str(time.perf_counter() - started))
            inputs.to_parquet(scratch / "inputs.parquet")
        finally:
            getml.engine.shutdown()
