"""The log as a table."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pydantic_core import to_json

from loanscore.deciding.answers import FIELDS, NESTED_FIELDS
from loanscore.tables.writing import write_table
from loanscore_app.log.database import Database
from loanscore_app.log.ids import iso_time, now
from loanscore_app.log.outcomes import outcomes_of
from loanscore_app.log.portions import in_portions
from loanscore_app.log.records import ShownRecord, records_in

_COLUMNS = pa.schema(
    {name: shown.arrow_type for name, shown in FIELDS.items()}
    | dict.fromkeys(["caller", "request_id", "inputs", "review"], pa.string())
    | {"defaulted": pa.int64(), "exported_at": pa.string(), "horizon_days": pa.float64()}
)
_NESTED = (*NESTED_FIELDS, "inputs", "review")
_ROWS_PER_BLOCK = 10_000


def export_decisions(
    database: Database, decisions: Iterator[ShownRecord], out: Path, *, horizon_days: float
) -> int:
    """Write the decisions to a file, and return how many there were.

    Inputs differ between versions, so they go in one column, as JSON. Every outcome is written.
    With `exported_at` and `horizon_days`, a reader can tell which loans were too young to judge.
    """
    count = 0
    of_every_row = {"exported_at": iso_time(now()), "horizon_days": horizon_days}

    def blocks() -> Iterator[pa.Table]:
        """There is always one, so that an empty export still has its header."""
        nonlocal count
        for page in in_portions(decisions, records_in, most_items=_ROWS_PER_BLOCK):
            reported = outcomes_of(database, [decision["decision_id"] for decision in page])
            rows = [_as_row(decision, reported) | of_every_row for decision in page]
            count += len(rows)
            yield pa.Table.from_pylist(rows, _COLUMNS)
        if not count:
            yield _COLUMNS.empty_table()

    write_table(blocks(), out, _NESTED)
    return count


def _as_row(decision: ShownRecord, reported: dict[str, int]) -> dict[str, object]:
    row: dict[str, object] = {
        name: to_json(value) if name in _NESTED else value for name, value in decision.items()
    }
    # Ids may be texts or numbers, and a column has one type.
    row["id"] = None if decision["id"] is None else str(decision["id"])
    row["defaulted"] = reported.get(decision["decision_id"])
    return row
