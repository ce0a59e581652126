"""The log's applications and outcomes, for a back-test."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.deciding.decider import Decider
from loanscore.names import match_names
from loanscore.offline.backtest import Past
from loanscore.offline.known import Known
from loanscore.schema.applications import Inputs
from loanscore.schema.lists import ListSchema
from loanscore.schema.schema import Schema
from loanscore_app.log.database import Database
from loanscore_app.log.logged import Logged
from loanscore_app.log.outcomes import outcomes_of
from loanscore_app.log.portions import in_portions
from loanscore_app.log.records import records_in
from loanscore_app.log.rereading import reread

_DECISIONS_AT_ONCE = 5000


class _Parsed(NamedTuple):
    """Some logged applications, as one side of the back-test reads them."""

    X: Floats
    failed: Bools
    absent: set[str]
    """The fields that this side needs, and that some of the applications were logged without."""


def past_in_log(
    database: Database, found: Iterator[Logged], live: Decider, proposed: Decider
) -> Past:
    """Trials are left out, and so is an application that either side cannot read."""
    rows_for_live = [live.schema.stack([])]
    rows_for_proposed = [proposed.schema.stack([])]
    outcomes = [np.empty(0)]
    absent: set[str] = set()
    unreadable = 0
    for decisions in _by_version(logged for logged in found if "trial" not in logged.record):
        for_live = _parse(decisions, live)
        for_proposed = _parse(decisions, proposed)
        sound = ~(for_live.failed | for_proposed.failed)
        rows_for_live.append(for_live.X[sound])
        rows_for_proposed.append(for_proposed.X[sound])
        outcomes.append(_outcomes(database, decisions)[sound])
        absent |= for_live.absent | for_proposed.absent
        unreadable += int((~sound).sum())
    y = np.concatenate(outcomes)
    note = f"Where the log lacks {', '.join(sorted(absent))}, it counts as a gap."
    return Past(
        for_live=np.concatenate(rows_for_live),
        for_proposed=np.concatenate(rows_for_proposed),
        known=Known(y, weight=np.ones(len(y)), outcome_weight=np.where(np.isnan(y), 0.0, 1.0)),
        unreadable=unreadable,
        notes=(note,) if absent else (),
    )


def _by_version(decisions: Iterator[Logged]) -> Iterator[list[Logged]]:
    """Runs of decisions that one version made, none of which is very long."""
    pages = in_portions(
        decisions, lambda logged: records_in(logged.record), most_items=_DECISIONS_AT_ONCE
    )
    for page in pages:
        # During a test, two versions decide by turns.
        page.sort(key=_version_of)
        for _, run in groupby(page, _version_of):
            yield list(run)


def _version_of(logged: Logged) -> str:
    return logged.record["version"]


def _parse(decisions: list[Logged], decider: Decider) -> _Parsed:
    absent: set[str] = set()
    sent = [_as_needed(logged.record["inputs"], decider.schema, absent) for logged in decisions]
    if decisions[0].record["version"] == decider.version.name:
        return _Parsed(*_as_first_parsed(decisions, sent, decider), absent)
    applications = decider.schema.parse(sent)
    return _Parsed(applications.X, applications.failed, absent)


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


def _outcomes(database: Database, decisions: list[Logged]) -> Floats:
    """1 for a default, 0 for a good loan, and NaN where nothing has been reported."""
    decision_ids = [logged.record["decision_id"] for logged in decisions]
    reported = outcomes_of(database, decision_ids)
    return np.array([reported.get(name, np.nan) for name in decision_ids], np.float64)
