"""Other people's engines, each running an export on a data frame of its inputs."""

import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import psycopg
import pytest
from pypmml import Model

from loanscore.exporting.export import export
from loanscore.values.dates import DAYS_IN_MONTH, iso_date
from tests.conftest import needs

ENGINES = {"postgresql": 1e-9, "sqlite": 1e-9, "duckdb": 1e-9, "onnx": 1e-6, "pmml": 1e-6}
_TYPES = {"number": "DOUBLE PRECISION", "category": "TEXT", "date": "DATE"}


def exported(loaded, model, engine, folder):
    """The export's file, and its cases."""
    form, told = (
        (engine, {})
        if engine in ("onnx", "pmml", "points")
        else ("sql", {"dialect": engine, "carry": ["row"]})
    )
    file, cases, _ = export(loaded.decider(model), form, Path(folder, f"{model}.{engine}"), **told)
    return file, list(map(json.loads, cases.read_text().splitlines()))


def run(engine, file, schema, rows, postgres=None):
    """`rows` are dicts. Their dates may be ISO text or days since 1970."""
    kinds = {field.name: field.kind for field in schema.fields if field.name in rows[0]}
    rows = [{name: _value(row[name], kind, engine) for name, kind in kinds.items()} for row in rows]
    if engine == "onnx":
        session = onnxruntime.InferenceSession(file)
        feed = {
            sent.name: np.array([[row[sent.name] or ""] for row in rows], object)
            if "string" in sent.type
            else np.array([[row[sent.name]] for row in rows], np.float64)
            for sent in session.get_inputs()
        }
        return pd.DataFrame(
            dict(zip(["probability", "score"], map(np.ravel, session.run(None, feed)), strict=True))
        )
    if engine == "pmml":
        needs("java")
        model = Model.load(file.read_text())
        return pd.DataFrame(json.loads(model.predict(json.dumps(rows))))
    if engine == "points":
        return pd.DataFrame([_added_up(file, row, schema.loan_date) for row in rows])
    if engine == "postgresql":
        connection = psycopg.connect(postgres.new_database().replace("+psycopg", ""))
    else:
        connection = sqlite3.connect(":memory:") if engine == "sqlite" else duckdb.connect()
    kinds, rows = kinds | {"row": "number"}, [row | {"row": at} for at, row in enumerate(rows)]
    with closing(connection):
        cursor, marks = connection.cursor(), ["%s" if engine == "postgresql" else "?"] * len(kinds)
        columns = [
            '"{}" {}'.format(name.replace('"', '""'), _TYPES[kind]) for name, kind in kinds.items()
        ]
        cursor.execute(f"CREATE TABLE applications ({', '.join(columns)})")
        cursor.executemany(
            f"INSERT INTO applications VALUES ({', '.join(marks)})",
            [list(row.values()) for row in rows],
        )
        answers = cursor.execute(file.read_text()).fetchall()
        return pd.DataFrame(
            answers, columns=[column[0] for column in cursor.description]
        ).sort_values("row")


def _value(value, kind, engine):
    if value is None or kind != "date":
        return value
    day = np.datetime64(value, "D").astype(int).item()
    return day if engine in ("onnx", "points") else iso_date(day)


def _added_up(file, row, loan_date):
    """As the notes say to."""
    points = {}
    for line in csv.DictReader(file.read_text().splitlines()):
        name = line["input"].removeprefix("'")
        value, when = row.get(name), line["when"]
        if when == "always" or (when == "empty" and value is None):
            points.setdefault(name, float(line["points"]))
        elif when == "not listed" and value is not None:
            points[name, "else"] = float(line["points"])
        elif when == "one of" and value in json.loads(line["values"]):
            points.setdefault(name, float(line["points"]))
        elif when in ("range", "months before the loan") and value is not None:
            value = value if when == "range" else (row[loan_date] - value) / DAYS_IN_MONTH
            if float(line["over"] or "-inf") < value <= float(line["up_to"] or "inf"):
                points.setdefault(name, float(line["points"]))
    total = sum(own for name, own in points.items() if type(name) is str or name[0] not in points)
    return {"probability": 1 / (1 + 50 * 2 ** ((total - 600) / 20)), "score": round(total)}


def assert_agree(engine, found, expected):
    assert found.probability.tolist() == pytest.approx(
        [e["probability"] for e in expected], abs=ENGINES.get(engine, 1e-9)
    )
    assert (found.score != [e["score"] for e in expected]).sum() <= (engine == "onnx")
    if "reasons" in expected[0] and engine != "points":
        codes = found.filter(regex="reason_._code").sort_index(axis=1).to_numpy().tolist()
        codes = map(dict.fromkeys, codes) if engine == "pmml" else codes  # It repeats the last.
        assert [[c for c in row if isinstance(c, str)] for row in codes] == [
            e["reasons"] for e in expected
        ]
