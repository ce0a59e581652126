"""How the champion treats the groups of each protected column, and which inputs reveal them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.schema.dates import iso_date
from loanscore.schema.fields import CategoryField, DateField
from loanscore.statistics import auc
from loanscore_training.audit.probe import alone
from loanscore_training.audit.protected import is_age
from loanscore_training.data.book import values_in
from loanscore_training.data.recognition import Recognised
from loanscore_training.fitting.run import Run

LEAST_ROWS = 30
STRONG = 0.75
"""The AUC at which one input, alone, is a strong stand-in for membership of a group."""
FOUR_FIFTHS = 0.8
_AGES = (24, 39, 61)
"""The last band begins at 62, from which Regulation B calls an applicant elderly."""


@dataclass(frozen=True)
class Group:
    label: str
    rows: int
    approval_rate: float
    auc: float | None
    predicted: float
    observed: float


@dataclass(frozen=True)
class Fairness:
    column: str
    groups: list[Group]
    stand_ins: list[tuple[str, float]]

    def ratio(self, group: Group) -> float:
        """Its approval rate over the highest of any group."""
        return group.approval_rate / (max(other.approval_rate for other in self.groups) or 1)


def fairness(run: Run) -> list[Fairness]:
    findings = run.audit.withheld + run.audit.overridden
    names = [f.column for f in findings if f.kind == "protected" and f.column in run.book.columns]
    return [_of_column(run, run.book.columns[name]) for name in names]


def _of_column(run: Run, column: Recognised) -> Fairness:
    y, risk = run.test.loans.y, run.probabilities[run.champion]
    approved = run.tested.approved(run.strategy)
    tested = values_in(run.test.sheet, column)
    groups = [
        Group(
            label,
            int(rows.sum()),
            float(approved[rows].mean()),
            auc(y[rows], risk[rows]).value if 0 < y[rows].sum() < rows.sum() else None,
            float(risk[rows].mean()),
            float(y[rows].mean()),
        )
        for label, rows in ({} if tested is None else _members(column, tested)).items()
    ]
    sample = np.random.default_rng(0).permutation(len(run.audit.rows))[:20_000]
    members = _members(column, column.values[run.audit.rows[sample]]).values()
    sides = [rows.astype(int) for rows in members if rows.sum() <= len(rows) - LEAST_ROWS]
    powers = [
        (field.name, max((alone(field, values, side) for side in sides), default=0.5))
        for field, values in zip(run.audit.schema.fields, run.audit.loans.X[sample].T, strict=True)
        if field.name != column.field.name
    ]
    return Fairness(column.field.name, groups, sorted(powers, key=lambda pair: -pair[1])[:3])


def _members(column: Recognised, values: Floats) -> dict[str, Bools]:
    """Groups that are large enough to judge. Their bounds come from the whole table."""
    field, known = column.field, column.values[~np.isnan(column.values)]
    levels, counts = np.unique(known, return_counts=True)
    if isinstance(field, CategoryField) or len(levels) <= 8:
        common = np.sort(levels[np.argsort(-counts, kind="stable")[:8]])
        label = field.code_label if isinstance(field, CategoryField) else "{:g}".format
        groups = {label(level): values == level for level in common}
    else:
        years = is_age(field.name) and 10 < np.median(known) < 100
        edges = _AGES if years else np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="lower"))
        show = iso_date if isinstance(field, DateField) else "{:g}".format
        groups = {f"up to {show(edges[0])}": values <= edges[0]}
        groups |= {
            f"over {show(a)}, up to {show(b)}": (values > a) & (values <= b)
            for a, b in pairwise(edges)
        }
        groups[f"over {show(edges[-1])}"] = values > edges[-1]
    groups["(empty)"] = np.isnan(values)
    return {label: rows for label, rows in groups.items() if rows.sum() >= LEAST_ROWS}
