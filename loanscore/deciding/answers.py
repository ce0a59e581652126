"""Many decisions as one table, for batch replies, scored files and data frames."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json, to_json

from loanscore.arrays import Bools
from loanscore.deciding.decider import Decider, Scores
from loanscore.deciding.screen import DECISIONS
from loanscore.schema.schema import Applications


def answer_table(
    decider: Decider, applications: Applications, scores: Scores, *, reasons: bool = False
) -> pa.Table:
    """A row for each application. One with an error has that, its id and nothing else."""
    rows, failed = len(applications.X), failures(applications)
    errors = pa.nulls(rows, pa.string())
    if applications.errors:
        errors = pa.array([applications.errors.get(row) for row in range(rows)], pa.string())
    columns = {
        "id": pa.nulls(rows, pa.string()) if applications.ids is None else applications.ids,
        "version": constant(decider.version.name, failed),
        "model": constant(decider.name, failed),
        "probability": pa.array(scores.probability, mask=failed),
        "score": pa.array(np.rint(scores.score).astype(np.int64), mask=failed),
        "decision": pa.array(DECISIONS).take(pa.array(scores.decision, mask=failed)),
        "cutoff": constant(decider.cutoff, failed),
        "warnings": _warnings(decider, scores, failed),
    }
    if reasons:
        texts = list(map(to_json, decider.reasons_each(applications.X, scores)))
        columns["reasons"] = pa.array(texts, pa.string(), mask=failed)
    if decider.version.simulated:
        columns["simulated"] = constant(True, failed)
    return pa.table(columns | {"error": errors})


def as_records(table: pa.Table) -> list[dict[str, Any]]:
    """A table of answers as JSON objects, in which only `id` may be null."""
    loads = cache(from_json)  # Rows with the same warnings share one list.
    records = []
    for row in table.to_pylist():
        record = {name: value for name, value in row.items() if value is not None or name == "id"}
        for name in ("warnings", "reasons"):
            if name in record:
                record[name] = loads(record[name])
        records.append(record)
    return records


def failures(applications: Applications) -> Bools:
    failed = np.zeros(len(applications.X), dtype=bool)
    failed[list(applications.errors)] = True
    return failed


def constant(value: Any, failed: Bools) -> pa.Array:
    return pa.array([value]).take(pa.array(np.zeros(len(failed), np.int8), mask=failed))


def _warnings(decider: Decider, scores: Scores, failed: Bools) -> pa.Array:
    """Rows share a few patterns of flags, so each pattern is worded once."""
    rows, width = scores.flags.shape
    patterns = pc.dictionary_encode(
        pa.Array.from_buffers(pa.binary(width), rows, [None, pa.py_buffer(scores.flags)])
    )
    texts = [to_json(decider.screen.warnings(flags)) for flags in patterns.dictionary.to_pylist()]
    return pa.array(texts, pa.string()).take(pa.array(patterns.indices.to_numpy(), mask=failed))
