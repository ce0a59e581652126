"""The log's applications and outcomes, for a back-test."""

from collections.abc import Iterator
from itertools import groupby, islice

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.deciding.backtest import Past
from loanscore.deciding.decider import Decider
from loanscore.deciding.known import Known
from loanscore.names import match_names
from loanscore_app.log.database import Database
from loanscore_app.log.lookup import Logged
from loanscore_app.log.outcomes import outcomes_of
from loanscore_app.log.rereading import reread


def past_in_log(
    database: Database, found: Iterator[Logged], live: Decider, proposed: Decider
) -> Past:
    live_ones, absent = (logged for logged in found if "trial" not in logged.record), set[str]()
    sides = [[decider.schema.stack([])] for decider in (live, proposed)]
    y, unreadable = list[float](), 0
    while page := list(islice(live_ones, 5000)):
        for _, alike in groupby(page, lambda logged: logged.record["version"]):
            decisions = list(alike)
            parsed = [_parsed(decisions, decider, absent) for decider in (live, proposed)]
            sound = ~(parsed[0][1] | parsed[1][1])
            for side, (X, _) in zip(sides, parsed, strict=True):
                side.append(X[sound])
            y += _outcomes(database, decisions)[sound].tolist()
            unreadable += int((~sound).sum())
    lacking = f"Where the log lacks {', '.join(sorted(absent))}, it counts as a gap."
    rows = np.concatenate(sides[0]), np.concatenate(sides[1])
    return Past(
        rows,
        Known(np.array(y), np.ones(len(y)), 1.0 * ~np.isnan(y)),
        unreadable,
        notes=(lacking,) * bool(absent),
    )


def _parsed(decisions: list[Logged], decider: Decider, absent: set[str]) -> tuple[Floats, Bools]:
    """Rows, and which of them failed. This version's own inputs are taken as they were parsed."""
    schema = decider.schema
    same_version = decisions[0].record["version"] == decider.version.name
    sent = []
    for logged in decisions:
        inputs = logged.record["inputs"]
        keys = match_names(schema.names, inputs)
        absent.update(name for name in schema.names if name not in keys)
        sent.append({name: inputs.get(keys.get(name)) for name in schema.names})
    if not same_version:
        parsed = schema.parse(sent)
        return parsed.X, parsed.failed

    input_count = len(schema.inputs)
    X = np.full((len(decisions), input_count + len(schema.formula_fields)), np.nan)
    failed = np.zeros(len(decisions), bool)
    for row, (logged, values) in enumerate(zip(decisions, sent, strict=True)):
        X[row, :input_count] = logged.parsed(decider.version.schema)[:input_count]
        logged_values = logged.record.get("parsed", [])[input_count:]
        try:
            X[row, input_count:] = [
                reread(field, values[field.name], logged_values) for field in schema.formula_fields
            ]
        except ValueError:
            failed[row] = True
    return X, failed


def _outcomes(database: Database, decisions: list[Logged]) -> Floats:
    ids = [logged.record["decision_id"] for logged in decisions]
    known = outcomes_of(database, ids)
    return np.array([known.get(decision) for decision in ids], np.float64)
