"""Where the loans that were made say nothing of those who applied."""

from collections.abc import Iterator, Sequence

import lightgbm
import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore.values.numbers import LARGEST
from loanscore.version.screen import Screen, Segment
from loanscore.version.summary import AuditWarning
from loanscore_training.audit.directions import ordinary
from loanscore_training.audit.probe import MOST_ROWS, QUICK
from loanscore_training.data.loans import Applicants, Loans

_SELDOM = 0.04
"""A kind's share of the loans over its share of the applicants, below which it was not lent to."""
_LEAST_EXPECTED = 12
"""Loans of a kind that there would be if it had been. Fewer could be absent by chance."""


def never_lent_to(loans: Loans, applied: Floats) -> Iterator[tuple[Segment, AuditWarning]]:
    for at in loans.columns:
        field, made, asked = loans.schema.fields[at], loans.X[:, at], applied[:, at]
        for segment, where in _kinds(field, made, asked):
            count, share = int(segment.holds(made).sum()), float(segment.holds(asked).mean())
            if _is_unfunded(count, share * len(made), share * len(asked)):
                why = f"{share:.1%} of applicants have {where}, and {count:,} of the loans."
                yield segment, AuditWarning(field.name, why)


def _is_unfunded(loans: Array | int, expected: Array | float, applicants: Array | float) -> Bools:
    return np.asarray(
        (loans <= _SELDOM * expected) & (np.minimum(expected, applicants) >= _LEAST_EXPECTED)
    )


def _kinds(field: Field, made: Floats, asked: Floats) -> Iterator[tuple[Segment, str]]:
    yield Segment(field.name, gap=True, unfunded=True), "a gap"
    codes: Sequence[float] = field.reading.codes if isinstance(field, NumberField) else ()
    if isinstance(field, CategoryField):
        codes = range(field.levels)
    for code in map(float, codes):
        label = field.code_label(code)  # type: ignore[union-attr]
        yield Segment(field.name, code, code, unfunded=True), repr(label)
    if isinstance(field, CategoryField):
        return
    sizes = len(made) / len(asked)
    made, asked = (values[ordinary(field, values)] for values in (made, asked))
    for sign in (1, -1) if len(made) and len(asked) else ():
        # Each tail begins just past a value that was lent to. The best holds most unfunded
        # applicants.
        own, others = np.sort(sign * made), np.sort(sign * asked)
        marks = np.unique(own)
        loans, applicants = (
            len(part) - part.searchsorted(marks, "right") for part in (own, others)
        )
        fitting = _is_unfunded(loans, sizes * applicants, applicants)
        if fitting.any():
            mark = marks[np.where(fitting, sizes * applicants - 4 * loans, -np.inf).argmax()]
            coded = [sign * code for code in codes if sign * code > mark]
            far = np.nextafter(min(coded, default=LARGEST), -np.inf)
            low, high = sorted([sign * np.nextafter(mark, np.inf), sign * far])
            where = f"{'more' if sign > 0 else 'less'} than {sign * mark:g}"
            yield Segment(field.name, float(low), float(high), unfunded=True), where


def applicants_of(loans: Loans, applied: Floats, segments: tuple[Segment, ...]) -> Applicants:
    """The typical borrower's like is taken always to be lent to, and others as they are rarer."""
    screened, random = Screen(loans.schema, segments).apply(applied), np.random.default_rng(0)
    made, asked = (
        loans.encoding.apply(X[random.permutation(len(X))[:MOST_ROWS]])
        for X in (loans.population, screened.X)
    )
    data = lightgbm.Dataset(
        np.concatenate([made, asked]),
        np.repeat([1, 0], [len(made), len(asked)]),
        categorical_feature=np.flatnonzero(loans.categorical).tolist(),
    )
    model = lightgbm.train(QUICK | {"num_leaves": 6, "min_gain_to_split": 12}, data, 80)
    odds, usual = (
        np.asarray(model.predict(X, raw_score=True, num_threads=1))
        for X in (loans.encoding.apply(screened.X), made)
    )
    rejected = np.clip(1 - np.exp(odds - np.median(usual)), 0, 1)
    return Applicants(screened.X, screened.referred, rejected)
