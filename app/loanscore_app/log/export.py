"""The log as a table."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pydantic_core import to_json

from loanscore.deciding.decisions import FIELDS, NESTED_FIELDS, Record
from loanscore.tables.writing import write_table
from loanscore_app.log.database import Database
from loanscore_app.log.ids import iso_time, now
from loanscore_app.log.outcomes import outcomes_of

_COLUMNS = pa.schema(
    {name: shown.arrow_type for name, shown in FIELDS.items()}
    | dict.fromkeys(["caller", "request_id", "inputs", "review"], pa.string())
    | {"defaulted": pa.int64(), "exported_at": pa.string(), "horizon_days": pa.float64()}
)
_NESTED = (*NESTED_FIELDS, "inputs", "review")
_BLOCK = 10_000


def export_decisions(
    database: Database, decisions: Iterator[Record], out: Path, *, horizon_days: float
) -> int:
    """Inputs differ between versions, so they go in one column, as JSON.

    Every outcome is written. With `exported_at` and `horizon_days`, a reader can tell which loans
    were still too young to judge.
    """
    count = 0
    of_every_row = {"exported_at": iso_time(now()), "horizon_days": horizon_days}

    def blocks() -> Iterator[pa.Table]:
        nonlocal count
        while True:
            rows = list(islice(decisions, _BLOCK))
            known = outcomes_of(database, [row["decision_id"] for row in rows])
            for row in rows:
                row["defaulted"] = known.get(row["decision_id"])
                row |= {name: to_json(row[name]) for name in _NESTED if name in row}
                row |= of_every_row
                row["id"] = None if row["id"] is None else str(row["id"])
            count += len(rows)
            yield pa.Table.from_pylist(rows, _COLUMNS)
            if len(rows) < _BLOCK:
                return

    write_table(blocks(), out, _NESTED)
    return count
