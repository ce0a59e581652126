"""How the champion treats the groups of each protected column, and which inputs reveal them."""

from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.statistics import auc, mean, or_ones, share_interval
from loanscore_training.audit.groups import EMPTY, members
from loanscore_training.audit.probe import alone
from loanscore_training.data.applied import values_in
from loanscore_training.data.recognition import Recognised
from loanscore_training.fitting.run import Run
from loanscore_training.words.vocabulary import Vocabulary, load_vocabulary

LEAST_ROWS = 30
STRONG = 0.75
"""The AUC at which one input, alone, is a strong stand-in for membership of a group."""
FOUR_FIFTHS = 0.8
_LEAST_TO_PICK_OUT = 15


@dataclass(frozen=True)
class Group:
    label: str
    rows: int
    approval_rate: float
    interval: tuple[float, float]
    auc: float | None
    predicted: float | None
    observed: float | None

    @property
    def too_small(self) -> bool:
        return self.rows < LEAST_ROWS


@dataclass(frozen=True)
class Fairness:
    column: str
    groups: list[Group]
    stand_ins: list[tuple[str, float]]
    """Empty if no group has enough rows to measure them by."""

    @property
    def measured(self) -> list[Group]:
        return [group for group in self.groups if not group.too_small]

    def ratio(self, group: Group) -> float:
        """Its approval rate over the highest of any group that is large enough."""
        return group.approval_rate / (max(other.approval_rate for other in self.measured) or 1)


def fairness(run: Run) -> list[Fairness]:
    findings = run.audit.withheld + run.audit.overridden
    names = [
        f.column for f in findings if f.kind == "protected" and f.column in run.book.closed.columns
    ]
    vocabulary = load_vocabulary(run.book.settings.vocabulary)
    return [_of_column(run, run.book.closed.columns[name], vocabulary) for name in names]


def _of_column(run: Run, column: Recognised, vocabulary: Vocabulary) -> Fairness:
    """From out-of-fold and test rows together, since a small group needs every row there is."""
    parts = run.contenders[run.champion].out_of_fold, run.tested
    y = np.concatenate([part.loans.y for part in parts])
    risk = np.concatenate([part.probability for part in parts])
    weight = np.concatenate([or_ones(part.loans.weight, len(part.loans)) for part in parts])
    approved = np.concatenate([part.approved(run.strategy) for part in parts])
    name, loan_date = column.field.name, run.book.closed.loan_date
    # Approval rates are those of all applicants, where their table has this column.
    asking = run.tested.arriving if run.book.applied(name) is not None else None
    more = len(asking.loans) if asking else 0
    dated = _judged(run, run.book.closed.columns[loan_date], more) if loan_date else None
    parted = members(_judged(run, column, more), dated, vocabulary)
    counted, applied = weight, slice(len(y))
    if asking:
        approved, counted, applied = (
            asking.approved(run.strategy),
            np.ones(more),
            slice(len(y), None),
        )
    groups = []
    for label, everyone in parted.items():
        if (own := everyone[applied]).any():
            rows, rate = everyone[: len(y)], mean(approved[own], counted[own]).value
            mixed = 0 < y[rows].sum() < rows.sum()
            groups.append(
                Group(
                    label,
                    int(own.sum()),
                    rate,
                    share_interval(approved[own], counted[own]),
                    auc(y[rows], risk[rows], weight[rows]).value if mixed else None,
                    mean(risk[rows], weight[rows]).value if rows.any() else None,
                    mean(y[rows], weight[rows]).value if rows.any() else None,
                )
            )
    X = np.concatenate([part.loans.X for part in parts])
    lent_to = {label: rows[: len(y)] for label, rows in parted.items()}
    return Fairness(name, groups, _stand_ins(run, name, X, lent_to))


def _judged(run: Run, column: Recognised, applicants: int) -> Recognised:
    """A column with the values of the out-of-fold rows, the test rows and so many applicants."""
    tested = values_in(run.test.sheet, column)
    tested = np.full(len(run.test.loans), np.nan) if tested is None else tested
    held_out = column.values[run.audit.rows[run.search.study.held_out]]
    applied = run.book.applied(column.field.name)
    applied = np.full(applicants, np.nan) if applied is None else applied[:applicants]
    return replace(column, values=np.concatenate([held_out, tested, applied]))


def _stand_ins(run: Run, name: str, X: Floats, groups: dict[str, Bools]) -> list[tuple[str, float]]:
    """Measured where the attribute is known, or a gap that a join left in both would tell all."""
    known = np.random.default_rng(0).permutation(np.flatnonzero(~groups[EMPTY]))[:20_000]
    sides = sorted((rows[known].astype(int) for rows in groups.values()), key=np.sum, reverse=True)
    sides = [s for s in sides if min(s.sum(), len(s) - s.sum()) >= _LEAST_TO_PICK_OUT][:8]
    powers = [
        (field.name, max(alone(field, values, side) for side in sides))
        for field, values in zip(run.audit.schema.fields, X[known].T, strict=True)
        if sides and field.name not in (name, run.book.closed.loan_date)
    ]
    return sorted(powers, key=lambda pair: -pair[1])[:3]
