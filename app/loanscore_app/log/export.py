"""The log as a table."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pydantic_core import to_json

from loanscore.deciding.answers import FIELDS, NESTED_FIELDS
from loanscore.tables.writing import write_table
from loanscore_app.log.database import Database
from loanscore_app.log.ids import iso_time, now
from loanscore_app.log.loans.reading import (
    histories_of,
    judged_outcomes_of,
    loans_of,
    outcomes_of,
    shown_months,
)
from loanscore_app.log.portions import in_portions
from loanscore_app.log.records import ShownRecord, records_in

_COLUMNS = pa.schema(
    {name: shown.arrow_type for name, shown in FIELDS.items()}
    | dict.fromkeys(["caller", "request_id", "inputs", "review", "loan"], pa.string())
    | dict.fromkeys(["withdrawal", "superseded_by", "as_lent"], pa.string())
    | {"defaulted": pa.int64(), "exported_at": pa.string(), "horizon_days": pa.float64()}
)
_NESTED = (*NESTED_FIELDS, "inputs", "review", "withdrawal", "loan", "as_lent")
_ROWS_PER_BLOCK = 10_000


def export_decisions(
    database: Database, decisions: Iterator[ShownRecord], out: Path, *, horizon_days: float
) -> int:
    """Write the decisions to a file, and return how many there were."""
    count = 0

    def counted_blocks() -> Iterator[pa.Table]:
        nonlocal count
        for block in export_blocks(database, decisions, horizon_days=horizon_days):
            count += len(block)
            yield block

    write_table(counted_blocks(), out, _NESTED)
    return count


def export_blocks(
    database: Database,
    decisions: Iterator[ShownRecord],
    *,
    horizon_days: float,
    with_months: bool = True,
) -> Iterator[pa.Table]:
    """The export's rows. There is always one block, so that an empty export still has its header.

    Inputs differ between versions, so they go in one column, as JSON. Every outcome is written.
    With `exported_at` and `horizon_days`, a reader can tell which loans were too young to judge.
    """
    at = now()
    of_every_row = {"exported_at": iso_time(at), "horizon_days": horizon_days}
    is_empty = True
    for page in in_portions(decisions, records_in, most_items=_ROWS_PER_BLOCK):
        is_empty = False
        decision_ids = [decision["decision_id"] for decision in page]
        reported = outcomes_of(database, decision_ids, horizon_days)
        loans = _loans(database, decision_ids, horizon_days, at, with_months=with_months)
        rows = [_as_row(decision, reported, loans) | of_every_row for decision in page]
        yield pa.Table.from_pylist(rows, _COLUMNS)
    if is_empty:
        yield _COLUMNS.empty_table()


def _loans(
    database: Database, decision_ids: list[str], horizon_days: float, at: int, *, with_months: bool
) -> dict[str, bytes]:
    """Each loan as JSON, with whether it is old enough to be judged."""
    with database.reading() as connection:
        loans = loans_of(database, connection, decision_ids)
        histories = histories_of(database, connection, list(loans)) if with_months else None
    judged = judged_outcomes_of(database, list(loans), horizon_days, at)
    shown = {name: {**loan, "judged": name in judged} for name, loan in loans.items()}
    if histories is not None:
        for loan, months in zip(shown.values(), shown_months(histories), strict=True):
            loan["months"] = months
    return {name: to_json(loan) for name, loan in shown.items()}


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
