"""The log as a table."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pydantic_core import to_json

from loanscore.deciding.answers import FIELDS, NESTED_FIELDS
from loanscore.tables.writing import write_table
from loanscore_app.log.database import Database
from loanscore_app.log.ids import iso_time, now
from loanscore_app.log.loans.reading import histories_of, judged_outcomes_of, loans_of, shown_months
from loanscore_app.log.outcomes import outcomes_of
from loanscore_app.log.portions import in_portions
from loanscore_app.log.records import ShownRecord, records_in

_COLUMNS = pa.schema(
    {name: shown.arrow_type for name, shown in FIELDS.items()}
    | dict.fromkeys(["caller", "request_id", "inputs", "review", "loan"], pa.string())
    | dict.fromkeys(["withdrawal", "superseded_by"], pa.string())
    | {"defaulted": pa.int64(), "exported_at": pa.string(), "horizon_days": pa.float64()}
)
_NESTED = (*NESTED_FIELDS, "inputs", "review", "withdrawal", "loan")
_ROWS_PER_BLOCK = 10_000


def export_decisions(
    database: Database, decisions: Iterator[ShownRecord], out: Path, *, horizon_days: float
) -> int:
    """Write the decisions to a file, and return how many there were.

    Inputs differ between versions, so they go in one column, as JSON. Every outcome is written.
    With `exported_at` and `horizon_days`, a reader can tell which loans were too young to judge.
    """
    count = 0
    at = now()
    of_every_row = {"exported_at": iso_time(at), "horizon_days": horizon_days}

    def blocks() -> Iterator[pa.Table]:
        """There is always one, so that an empty export still has its header."""
        nonlocal count
        for page in in_portions(decisions, records_in, most_items=_ROWS_PER_BLOCK):
            decision_ids = [decision["decision_id"] for decision in page]
            reported = outcomes_of(database, decision_ids, horizon_days)
            loans = _loans(database, decision_ids, horizon_days, at)
            rows = [_as_row(decision, reported, loans) | of_every_row for decision in page]
            count += len(rows)
            yield pa.Table.from_pylist(rows, _COLUMNS)
        if not count:
            yield _COLUMNS.empty_table()

    write_table(blocks(), out, _NESTED)
    return count


def _loans(
    database: Database, decision_ids: list[str], horizon_days: float, at: int
) -> dict[str, bytes]:
    """Each loan as JSON, with its months, and whether it is old enough to be judged."""
    with database.reading() as connection:
        loans = loans_of(database, connection, decision_ids)
        histories = histories_of(database, connection, list(loans))
    judged = judged_outcomes_of(database, list(loans), horizon_days, at)
    return {
        name: to_json({**loan, "judged": name in judged, "months": months})
        for (name, loan), months in zip(loans.items(), shown_months(histories), strict=True)
    }


def _as_row(
    decision: ShownRecord, reported: dict[str, int], loans: dict[str, bytes]
) -> dict[str, object]:
    row: dict[str, object] = {
        name: to_json(value) if name in _NESTED else value for name, value in decision.items()
    }
    # Ids may be texts or numbers, and a column has one type.
    row["id"] = None if decision["id"] is None else str(decision["id"])
    row["defaulted"] = reported.get(decision["decision_id"])
    row["loan"] = loans.get(decision["decision_id"])
    return row
