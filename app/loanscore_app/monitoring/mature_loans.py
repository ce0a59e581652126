"""The outcomes of each model's loans that are old enough to judge, added up."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from loanscore.arrays import Array, Floats
from loanscore_app.log.loans.maturity import Maturity
from loanscore_app.log.loans.totals import Breakdown
from loanscore_app.monitoring.loan_sums import recent_sums_by, sums_by


class LoanTotals(NamedTuple):
    """Sums over groups of loans. Each array has one entry for each group."""

    key: Floats
    """The day, or the score, that the group's loans share."""
    loans: Floats
    defaults: Floats
    predicted_defaults: Floats
    """The sum of the loans' probabilities."""
    cutoffs: Floats
    """The sum of the cutoffs under which the loans were approved."""

    @classmethod
    def from_rows(cls, rows: list[list[Any]] | Floats) -> "LoanTotals":
        return cls(*np.array(rows, float).T)

    def take(self, groups: Array) -> "LoanTotals":
        return self.from_rows(np.column_stack(self)[groups])


@dataclass(frozen=True, kw_only=True)
class Matured:
    """One model's mature loans, grouped in two ways."""

    version: str
    model: str
    by_day: LoanTotals
    by_score: LoanTotals


def matured(connection: sa.Connection, maturity: Maturity) -> list[Matured]:
    """The loans of each model that have matured in the last year."""
    rows_of: defaultdict[tuple[str, str], list[list[Any]]] = defaultdict(list)
    for row in recent_sums_by(connection, maturity, Breakdown.DAY, Breakdown.SCORE):
        figures = [row.number, row.judged, row.defaults, row.judged_probability, row.cutoffs]
        rows_of[row.subject, row.breakdown].append(figures)

    found = []
    for subject in sorted({subject for subject, _ in rows_of}):
        version, _, model = subject.rpartition(" ")
        by_day = LoanTotals.from_rows(rows_of[subject, Breakdown.DAY])
        by_score = LoanTotals.from_rows(rows_of[subject, Breakdown.SCORE])
        found.append(Matured(version=version, model=model, by_day=by_day, by_score=by_score))
    return found


def too_young(connection: sa.Connection, maturity: Maturity) -> int:
    """The number of loans that have an outcome, but are not yet mature."""
    return sum(row.known - row.judged for row in sums_by(connection, maturity, Breakdown.ORIGIN))
