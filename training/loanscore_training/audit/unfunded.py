"""Where the loans that were made say nothing of those who applied."""

from collections.abc import Iterator
from typing import NamedTuple

import lightgbm
import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore.values.numbers import LARGEST
from loanscore.version.audit_summary import AuditWarning
from loanscore.version.screen import Screen, Segment
from loanscore_training.audit.probe import MOST_ROWS, QUICK
from loanscore_training.data.field_profiles import ordinary
from loanscore_training.data.loans import Applicants, Loans

_SELDOM = 0.04
"""A kind's share of the loans over its share of the applicants, below which it was not lent to."""
_FEWEST_EXPECTED = 12
"""Had a kind been lent to, there would be this many such loans. Fewer could be absent by chance."""
_COST_OF_A_LOAN = 4
"""In choosing where a tail begins, a loan inside it counts as much as so many missing ones."""
_SMOOTH = {"num_leaves": 6, "min_gain_to_split": 12}
_TREES = 80


class _Kind(NamedTuple):
    """A kind of applicant, known by the value of one input."""

    segment: Segment
    described: str
    """What such applicants have, such as "a gap" or "more than 40"."""


def never_lent_to(loans: Loans, applied: Floats) -> dict[Segment, AuditWarning]:
    """The kinds of applicant who were seldom or never lent to, each with the evidence."""
    found = {}
    for column in loans.columns:
        field = loans.schema.fields[column]
        of_loans = loans.X[:, column]
        of_applicants = applied[:, column]
        for kind in _kinds(field, of_loans, of_applicants):
            count = int(kind.segment.holds(of_loans).sum())
            share = float(kind.segment.holds(of_applicants).mean())
            if _is_unfunded(count, expected=share * len(loans), applicants=share * len(applied)):
                why = (
                    f"{share:.1%} of applicants have {kind.described}, and {count:,} of the loans."
                )
                found[kind.segment] = AuditWarning(field.name, why)
    return found


def _is_unfunded(
    loans: Array | int, *, expected: Array | float, applicants: Array | float
) -> Bools:
    """`expected` is how many loans there would be, had such applicants been lent to as others."""
    is_seldom = loans <= _SELDOM * expected
    is_no_chance = np.minimum(expected, applicants) >= _FEWEST_EXPECTED
    return np.asarray(is_seldom & is_no_chance)


def _kinds(field: Field, of_loans: Floats, of_applicants: Floats) -> Iterator[_Kind]:
    """The kinds that are worth testing: a gap, each code or category, and the two tails."""
    yield _Kind(Segment(field.name, gap=True, unfunded=True), "a gap")
    if not isinstance(field, DateField):
        for code in _codes(field):
            segment = Segment(field.name, code, code, unfunded=True)
            yield _Kind(segment, repr(field.code_label(code)))
    if not isinstance(field, CategoryField):
        for sign in (1, -1):
            if tail := _unfunded_tail(field, of_loans, of_applicants, sign=sign):
                yield tail


def _codes(field: Field) -> list[float]:
    if isinstance(field, CategoryField):
        return [float(code) for code in range(field.levels)]
    if isinstance(field, NumberField):
        return [float(code) for code in field.reading.codes]
    return []


def _unfunded_tail(
    field: Field, of_loans: Floats, of_applicants: Floats, *, sign: int
) -> _Kind | None:
    """The upper tail that holds the most unfunded applicants, or the lower if `sign` is -1.

    All values are multiplied by `sign`, so that the tail is always the upper one.
    """
    lent = np.sort(sign * of_loans[ordinary(field, of_loans)])
    asked = np.sort(sign * of_applicants[ordinary(field, of_applicants)])
    if not len(lent) or not len(asked):
        return None

    # A tail begins just past a value that was lent to.
    marks = np.unique(lent)
    loans_beyond = len(lent) - lent.searchsorted(marks, "right")
    applicants_beyond = len(asked) - asked.searchsorted(marks, "right")
    expected = len(of_loans) / len(of_applicants) * applicants_beyond
    is_unfunded = _is_unfunded(loans_beyond, expected=expected, applicants=applicants_beyond)
    if not is_unfunded.any():
        return None
    merit = np.where(is_unfunded, expected - _COST_OF_A_LOAN * loans_beyond, -np.inf)
    mark = marks[merit.argmax()]

    # It ends just short of any code that lies further out.
    codes_beyond = [sign * code for code in _codes(field) if sign * code > mark]
    start = np.nextafter(mark, np.inf)
    end = np.nextafter(min(codes_beyond, default=LARGEST), -np.inf)
    low, high = sorted([float(sign * start), float(sign * end)])
    comparison = "more" if sign > 0 else "less"
    return _Kind(
        Segment(field.name, low, high, unfunded=True), f"{comparison} than {sign * mark:g}"
    )


def applicants_of(loans: Loans, applied: Floats, segments: tuple[Segment, ...]) -> Applicants:
    """Screen the applicants, and estimate for each the chance of having been rejected.

    An applicant like the typical borrower is taken always to be lent to. Any other is lent to less
    often, by as much as such applicants are rarer among the loans.
    """
    screened = Screen(loans.schema, segments).apply(applied)
    random = np.random.default_rng(0)
    lent = loans.encoding.apply(_sample(loans.population, random))
    asked = loans.encoding.apply(_sample(screened.X, random))

    is_a_loan = np.repeat([1, 0], [len(lent), len(asked)])
    categorical = np.flatnonzero(loans.categorical).tolist()
    data = lightgbm.Dataset(
        np.concatenate([lent, asked]), is_a_loan, categorical_feature=categorical
    )
    model = lightgbm.train(QUICK | _SMOOTH, data, _TREES)

    def log_odds_of_a_loan(X: Floats) -> Floats:
        return np.asarray(model.predict(X, raw_score=True, num_threads=1))

    typical = np.median(log_odds_of_a_loan(lent))
    chance_of_a_loan = np.exp(log_odds_of_a_loan(loans.encoding.apply(screened.X)) - typical)
    rejected = np.clip(1 - chance_of_a_loan, 0, 1)
    return Applicants(X=screened.X, referred=screened.referred, rejected=rejected)


def _sample(X: Floats, random: np.random.Generator) -> Floats:
    return np.asarray(X[random.permutation(len(X))[:MOST_ROWS]])
