"""Made-up applications, with the service's answers, for the receiving team to reconcile."""

import math
from typing import Any

import numpy as np

from loanscore.exporting.unpacked import Unpacked
from loanscore.schema.applications import Inputs
from loanscore.schema.fields import CategoryField, DateField
from loanscore.values.dates import DAYS_IN_MONTH, iso_date
from loanscore.values.numbers import LARGEST

CASES = 300
_LOAN_DAY = 20_000
"""Since 1970. Only the time from other dates to it matters."""


def made_up(model: Unpacked, *, reasons: bool, days: bool) -> list[dict[str, Inputs]]:
    """Each case's `inputs` and `expected`. With `days`, a date is the days since 1970."""
    version, random = model.decider.version, np.random.default_rng(0)
    typical, columns = version.schema.example(), {}
    for field in model.inputs:
        values = _telling_values(model, version.schema.names.index(field.name))
        shuffled = [values[at % len(values)] for at in random.permutation(CASES)]
        if field.name == model.loan_date:
            shuffled = [_LOAN_DAY] * CASES
        elif not isinstance(field, DateField):  # Far values everywhere would give extremes only.
            for at in np.flatnonzero(random.random(CASES) < 0.4):
                shuffled[at] = typical[field.name]
        columns[field.name] = shuffled
    rows = [
        dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)
    ]
    dates = [field.name for field in model.inputs if isinstance(field, DateField)]
    dated = [row | {n: iso_date(row[n]) for n in dates if row[n] is not None} for row in rows]
    decider = model.decider
    applications = version.schema.parse([typical | row for row in dated])
    cases = []
    for row, answer in zip(
        rows if days else dated,
        decider.decide(applications, reasons=reasons).records(),
        strict=True,
    ):
        expected = {name: answer[name] for name in ("probability", "score")}
        if reasons:
            expected["reasons"] = [reason["code"] for reason in answer["reasons"]]
        cases.append({"inputs": row, "expected": expected})
    return cases


def _telling_values(model: Unpacked, column: int) -> list[Any]:
    """A gap, every code, and values on a split and just past it, spread over them all."""
    field = model.fields[column]
    if isinstance(field, CategoryField):
        return [None, "not a known category", *field.rare[:1], *field.categories]
    edges = [edge for edge in model.thresholds(column) if abs(edge) < LARGEST]
    edges = edges[:: len(edges) // 100 + 1]
    if isinstance(field, DateField):
        spans = [math.floor(edge * DAYS_IN_MONTH) + past for edge in edges for past in (0, 1)]
        return [None, *(_LOAN_DAY - span for span in spans if abs(span) < 50_000)]
    past = [math.nextafter(edge, math.inf) for edge in edges]
    return [
        None,
        *field.reading.codes,
        *(number for number, _ in field.reading.moved),
        *edges,
        *past,
    ]
