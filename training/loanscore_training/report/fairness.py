"""How the champion treats the groups of each protected column, and which inputs reveal them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.statistics import auc, mean, or_ones, share_interval
from loanscore.words.loading import vocabulary_of
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.groups import EMPTY, members
from loanscore_training.audit.probe import alone
from loanscore_training.data.recognition import Recognised
from loanscore_training.evaluation.protected_columns import protected_columns, values_in_test_rows
from loanscore_training.fitting.run import Run

LEAST_ROWS = 30
"""A smaller group is listed, but not judged."""
STRONG = 0.75
"""The AUC at which one input, alone, is a strong stand-in for membership of a group."""
FOUR_FIFTHS = 0.8
_LEAST_TO_PICK_OUT = 15
_MOST_ROWS_PROBED = 20_000
_MOST_GROUPS_PROBED = 8
_MOST_STAND_INS = 3


@dataclass(frozen=True, kw_only=True)
class Group:
    label: str
    rows: int
    approval_rate: float
    interval: tuple[float, float]
    """The 95% interval of the approval rate."""
    auc: float | None
    predicted: float | None
    """The mean probability of the group's loans."""
    observed: float | None
    """The default rate of the group's loans."""

    @property
    def too_small(self) -> bool:
        return self.rows < LEAST_ROWS


class StandIn(NamedTuple):
    input: str
    auc: float
    """How well the input, alone, picks out the group that it picks out best."""


@dataclass(frozen=True)
class Fairness:
    column: str
    groups: list[Group]
    stand_ins: list[StandIn]
    """The inputs that best reveal the column. There are none if every group is too small."""

    @property
    def measured(self) -> list[Group]:
        return [group for group in self.groups if not group.too_small]

    def ratio(self, group: Group) -> float:
        """A group's approval rate, over the highest of any group that is large enough."""
        highest = max(other.approval_rate for other in self.measured)
        return group.approval_rate / (highest or 1)

    def falls_short(self, group: Group) -> bool:
        return self.ratio(group) < FOUR_FIFTHS


class _JudgedLoans(NamedTuple):
    """The out-of-fold rows and then the test rows. A small group needs every row there is."""

    X: Floats
    y: Array
    risk: Floats
    weight: Floats
    approved: Bools


def fairness(run: Run) -> list[Fairness]:
    vocabulary = vocabulary_of(run.book.settings)
    columns = protected_columns(run.book, run.audit)
    if not columns:
        return []
    loans = _judged_loans(run)
    return [_fairness_by(column, run, loans, vocabulary) for column in columns]


def _judged_loans(run: Run) -> _JudgedLoans:
    parts = [run.contenders[run.champion].out_of_fold, run.tested]
    return _JudgedLoans(
        X=np.concatenate([part.loans.X for part in parts]),
        y=np.concatenate([part.loans.y for part in parts]),
        risk=np.concatenate([part.probability for part in parts]),
        weight=np.concatenate([or_ones(part.loans.weight, len(part.loans)) for part in parts]),
        approved=np.concatenate([part.approved(run.strategy) for part in parts]),
    )


def _fairness_by(
    column: Recognised, run: Run, loans: _JudgedLoans, vocabulary: Vocabulary
) -> Fairness:
    name = column.field.name
    applicants = run.tested.arriving if run.book.applied(name) is not None else None
    applicant_count = len(applicants.loans) if applicants else 0
    all_members = _members(run, column, applicant_count, vocabulary)
    loan_count = len(loans.y)
    loans_of_group = {label: rows[:loan_count] for label, rows in all_members.items()}

    # Approval rates are those of all applicants, if their table has this column.
    if applicants:
        decided_of_group = {label: rows[loan_count:] for label, rows in all_members.items()}
        approved = applicants.approved(run.strategy)
        weight = np.ones(applicant_count)
    else:
        decided_of_group = loans_of_group
        approved = loans.approved
        weight = loans.weight

    groups = [
        _group(label, loans, loans_of_group[label], approved=approved[rows], weight=weight[rows])
        for label, rows in decided_of_group.items()
        if rows.any()
    ]
    return Fairness(name, groups, _stand_ins(run, name, loans.X, loans_of_group))


def _members(
    run: Run, column: Recognised, applicant_count: int, vocabulary: Vocabulary
) -> dict[str, Bools]:
    """Each group's members, among the judged loans followed by so many applicants."""

    def for_these_rows(whole: Recognised) -> Recognised:
        out_of_fold = whole.values[run.audit.rows[run.search.study.held_out]]
        tested = values_in_test_rows(run.test, whole)
        applied = run.book.applied(whole.field.name)
        if applied is None:
            applied = np.full(applicant_count, np.nan)
        values = np.concatenate([out_of_fold, tested, applied[:applicant_count]])
        return replace(whole, values=values)

    # A date of birth becomes an age by way of the loan's date.
    loan_date = run.book.closed.loan_date
    loan_dates = for_these_rows(run.book.closed.columns[loan_date]) if loan_date else None
    return members(for_these_rows(column), loan_dates, vocabulary)


def _group(
    label: str, loans: _JudgedLoans, is_member: Bools, *, approved: Bools, weight: Floats
) -> Group:
    """One group's figures. `approved` and `weight` are those of its own applications."""
    y = loans.y[is_member]
    risk = loans.risk[is_member]
    loan_weight = loans.weight[is_member]
    has_loans = len(y) > 0
    has_both_outcomes = 0 < y.sum() < len(y)
    return Group(
        label=label,
        rows=len(approved),
        approval_rate=mean(approved, weight).value,
        interval=share_interval(approved, weight),
        auc=auc(y, risk, loan_weight).value if has_both_outcomes else None,
        predicted=mean(risk, loan_weight).value if has_loans else None,
        observed=mean(y, loan_weight).value if has_loans else None,
    )


def _stand_ins(run: Run, name: str, X: Floats, groups: dict[str, Bools]) -> list[StandIn]:
    """The inputs that best pick out any one group of the protected column `name`."""
    # Only rows where the attribute is known are used. Otherwise a gap that a join left in both the
    # attribute and an input would make that input look like a perfect stand-in.
    known_rows = np.flatnonzero(~groups[EMPTY])
    probed = np.random.default_rng(0).permutation(known_rows)[:_MOST_ROWS_PROBED]

    memberships = [rows[probed].astype(int) for rows in groups.values()]
    largest_first = sorted(memberships, key=np.sum, reverse=True)
    targets = [is_member for is_member in largest_first if _can_be_picked_out(is_member)]
    targets = targets[:_MOST_GROUPS_PROBED]
    if not targets:
        return []

    stand_ins = []
    for field, values in zip(run.audit.schema.fields, X[probed].T, strict=True):
        if field.name not in (name, run.book.closed.loan_date):
            best_auc = max(alone(field, values, is_member) for is_member in targets)
            stand_ins.append(StandIn(field.name, best_auc))
    stand_ins.sort(key=lambda stand_in: stand_in.auc, reverse=True)
    return stand_ins[:_MOST_STAND_INS]


def _can_be_picked_out(is_member: Array) -> bool:
    """Whether there are enough rows both inside a group and outside it."""
    inside = int(is_member.sum())
    outside = len(is_member) - inside
    return min(inside, outside) >= _LEAST_TO_PICK_OUT
