"""The log's applications and their outcomes, to test a strategy on or to learn from.

Only loans that are old enough have an outcome here, as in monitoring.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.arrays import Bools, Floats
from loanscore.deciding.decider import Decider
from loanscore.errors import UnusableData
from loanscore.names import match_names
from loanscore.offline.backtest import Past
from loanscore.offline.known import Known
from loanscore.schema.applications import Inputs
from loanscore.schema.lists import ListSchema
from loanscore.schema.schema import Schema
from loanscore.tables.sheet import Sheet
from loanscore.tables.typed import from_cells
from loanscore.values.notation import UNKNOWN_NOTATION
from loanscore_app.log.applications import as_they_stand
from loanscore_app.log.attempts import name_of
from loanscore_app.log.database import Database
from loanscore_app.log.entries import EDITION
from loanscore_app.log.export import export_blocks
from loanscore_app.log.ids import now, stem_of
from loanscore_app.log.loans.reading import judged_outcomes_of, outcomes_of
from loanscore_app.log.logged import Logged
from loanscore_app.log.portions import in_portions
from loanscore_app.log.records import records_in
from loanscore_app.log.rereading import reread
from loanscore_app.log.standings import standings_of

if TYPE_CHECKING:
    # At run time, this import would load `loanscore.words`, which is slow. The service imports
    # this file for its back-tests, and does not need that package.
    from loanscore_app.log.as_lent import AsLent

_DECISIONS_AT_ONCE = 5000


class _Parsed(NamedTuple):
    """Some logged applications, as one side of the back-test reads them."""

    X: Floats
    failed: Bools
    absent: set[str]
    """The fields that this side needs, and that some of the applications were logged without."""


def loans_in_log(database: Database, found: Iterator["AsLent"], *, horizon_days: float) -> Sheet:
    """The export's rows for the live decisions that have a loan or an outcome."""
    live = as_they_stand(
        database, (one.exported() for one in found if "trial" not in one.decision.record)
    )
    blocks = export_blocks(database, live, horizon_days=horizon_days, with_months=False)
    is_followed = pc.field("loan").is_valid() | pc.field("defaulted").is_valid()
    table = pa.concat_tables(block.filter(is_followed) for block in blocks)
    if not len(table):
        raise UnusableData(
            "The log knows of no loan that was made on these decisions. Give it your tape with "
            "`loanscore loans load TAPE`, or report outcomes to /outcomes."
        )
    return Sheet(table, lines=np.arange(1, len(table) + 1), source="the log")


def past_in_log(
    database: Database,
    found: Iterator[Logged],
    live: Decider,
    proposed: Decider,
    *,
    horizon_days: float,
) -> Past:
    """Each application counts once, unless either side cannot read it. Trials are left out."""
    at = now()
    rows_for_live = [live.schema.stack([])]
    rows_for_proposed = [proposed.schema.stack([])]
    outcomes = [np.empty(0)]
    absent: set[str] = set()
    unreadable = 0
    too_young = 0
    have_same_facts = live.version.name == proposed.version.name and live.judge.rulebook.reads_as(
        proposed.judge.rulebook
    )
    for decisions in _by_decider(database, (one for one in found if "trial" not in one.record)):
        for_live = _parse(decisions, live)
        for_proposed = for_live if have_same_facts else _parse(decisions, proposed)
        sound = ~(for_live.failed | for_proposed.failed)
        rows_for_live.append(for_live.X[sound])
        rows_for_proposed.append(for_proposed.X[sound])
        decision_ids = [logged.record["decision_id"] for logged in decisions]
        judged = judged_outcomes_of(database, decision_ids, horizon_days, at)
        outcomes.append(np.array([judged.get(name, np.nan) for name in decision_ids])[sound])
        too_young += len(outcomes_of(database, decision_ids, horizon_days).keys() - judged.keys())
        absent |= for_live.absent | for_proposed.absent
        unreadable += int((~sound).sum())
    y = np.concatenate(outcomes)

    notes = []
    if absent:
        notes.append(f"Where the log lacks {', '.join(sorted(absent))}, it counts as a gap.")
    if too_young:
        notes.append(
            f"{too_young:,} outcomes are not counted, since their loans are not yet "
            f"{horizon_days:g} days old. If your loans end sooner, set LOANSCORE_HORIZON_DAYS."
        )
    return Past(
        for_live=np.concatenate(rows_for_live),
        for_proposed=np.concatenate(rows_for_proposed),
        known=Known(y, weight=np.ones(len(y)), outcome_weight=np.where(np.isnan(y), 0.0, 1.0)),
        unreadable=unreadable,
        notes=tuple(notes),
    )


def _by_decider(database: Database, decisions: Iterator[Logged]) -> Iterator[list[Logged]]:
    """Runs of standing decisions that one version and strategy made, none of which is very long."""
    pages = in_portions(
        decisions, lambda logged: records_in(logged.record), most_items=_DECISIONS_AT_ONCE
    )
    for page in pages:
        # During a test, two of them decide by turns.
        standing = sorted(_not_superseded(database, page), key=_decider_of)
        for _, run in groupby(standing, _decider_of):
            yield list(run)


def _not_superseded(database: Database, decisions: list[Logged]) -> list[Logged]:
    names = {logged.record["decision_id"]: name_of(logged.record) for logged in decisions}
    with database.reading() as connection:
        standings = standings_of(database, connection, names)
    superseded = {name for name, standing in standings.items() if standing.superseded_by}
    return [logged for logged in decisions if logged.record["decision_id"] not in superseded]


def _decider_of(logged: Logged) -> tuple[str, str, int]:
    """Decisions that have this in common have rows of facts that are laid out alike."""
    return logged.record["version"], logged.record.get("strategy", ""), logged.entry.edition or 0


def _parse(decisions: list[Logged], decider: Decider) -> _Parsed:
    if _decider_of(decisions[0]) == (decider.version.name, decider.strategy.id, EDITION):
        X = np.array([logged.record["parsed"] for logged in decisions], np.float64)
        return _Parsed(X, failed=np.zeros(len(X), bool), absent=set())
    absent: set[str] = set()
    sent = [_as_needed(logged.record["inputs"], decider.schema, absent) for logged in decisions]
    if decisions[0].record["version"] == decider.version.name:
        return _Parsed(*_as_first_parsed(decisions, sent, decider), absent)
    parts = [decider.schema.parse(block) for block in _as_they_came(decisions, sent)]
    X = np.concatenate([part.X for part in parts])
    return _Parsed(X, np.concatenate([part.failed for part in parts]), absent)


def _as_they_came(decisions: list[Logged], sent: list[Inputs]) -> Iterator[Sheet | list[Inputs]]:
    """Put the rows that came in one table back into a table. Those that came as JSON stay a list.

    A date such as `03/04/2022` can be read only beside the other dates of its column.
    """

    def table_of(row: int) -> str | None:
        entry = decisions[row].entry
        return None if entry.rows.came_as_json else stem_of(entry.id)

    for table, rows in groupby(range(len(sent)), table_of):
        own = [sent[row] for row in rows]
        if table:
            columns = {name: [inputs.get(name) for inputs in own] for name in own[0]}
            yield from_cells(columns, np.arange(len(own)), "the log", UNKNOWN_NOTATION)
        else:
            yield own


def _as_needed(inputs: Inputs, schema: Schema, absent: set[str]) -> Inputs:
    """An application under a schema's names. What it lacks is a gap, and is added to `absent`."""
    own_ids = [name for one in schema.lists for name, _ in one.own_ids]
    keys = match_names([*schema.sent_names, *own_ids], inputs)
    absent.update(name for name in schema.sent_names if name not in keys)
    sent = dict.fromkeys(schema.sent_names) | {name: inputs[key] for name, key in keys.items()}
    for one in schema.lists:
        records = sent[one.name]
        if isinstance(records, list):
            sent[one.name] = [_with_every_field(record, one, absent) for record in records]
    return sent


def _with_every_field(record: object, schema: ListSchema, absent: set[str]) -> object:
    if not isinstance(record, dict):
        return record
    keys = match_names(schema.names, record)
    lacking = [name for name in schema.names if name not in keys]
    absent.update(f"{schema.name}.{name}" for name in lacking)
    return record | dict.fromkeys(lacking) if lacking else record


def _as_first_parsed(
    decisions: list[Logged], sent: list[Inputs], decider: Decider
) -> tuple[Floats, Bools]:
    """Rows, and which of them failed, for decisions that this very version made.

    The model's inputs are taken as they were logged. Only what formulas need is read again.
    """
    schema = decider.schema
    fields = schema.formula_fields
    input_count = schema.input_count
    X = np.full((len(decisions), schema.width), np.nan)
    failed = np.zeros(len(decisions), bool)
    for row, (logged, inputs) in enumerate(zip(decisions, sent, strict=True)):
        X[row, :input_count] = logged.parsed(decider.version.schema)[:input_count]
        logged_values = logged.record.get("parsed", [])[input_count:]
        try:
            X[row, input_count : input_count + len(fields)] = [
                reread(field, inputs[field.name], logged_values) for field in fields
            ]
        except ValueError:
            failed[row] = True

    # Deriving fills in the reductions. It also works the derived inputs out anew, which is undone.
    as_logged = X[:, :input_count].copy()
    reread_records = schema.reread_lists(X, sent)
    schema.derive(X, reread_records.lists)
    X[:, :input_count] = as_logged
    return X, failed | reread_records.failed
