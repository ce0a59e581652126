"""Find the fields of earlier records that were brought up to date after the application.

An earlier loan that was repaid a month after the application shows no such date. But its status
may still say "repaid", and its balance 0. docs/reference/lists.md gives the rules.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import DateField, Field, NumberField
from loanscore.schema.lists import ListSchema
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.probe import CHANCE, alone

_FEWEST_RECORDS = 10
_DAYS_OF_GRACE = 31
"""A date that is later by no more than this may only be when a bank posted a payment."""
_LEAST_MUCH_LATER = 0.01
_TELLS_APART = 0.9
_CANNOT_TELL = 0.7
_FOLLOWS = 0.9
_MUCH_MORE = 0.1
_BEYOND_CHANCE = 3


class History(NamedTuple):
    """Some earlier records. Each array has one row for each."""

    known: Floats
    as_exported: Floats
    """The records' fields, without and with their later dates."""
    applied_on: Floats
    y: Array
    """The date and the outcome of the loan that the record belongs to."""


def updated_since(
    schema: ListSchema, history: History, vocabulary: Vocabulary
) -> Iterator[tuple[str, str]]:
    """Each such field's name, with the evidence."""
    known, as_exported = history.known, history.as_exported
    dates = [at for at, field in enumerate(schema.fields) if isinstance(field, DateField)]
    for date in dates:
        days = as_exported[:, date]
        is_later = np.isnan(known[:, date]) & ~np.isnan(days)
        if is_later.sum() < _FEWEST_RECORDS:
            continue
        name = schema.names[date]
        much_later = float(np.mean(days - history.applied_on > _DAYS_OF_GRACE))
        if much_later >= _LEAST_MUCH_LATER and vocabulary.is_about(
            vocabulary.records.updated, name
        ):
            # It held an earlier date at the application, so its gap says that more was to come.
            yield name, f"In {much_later:.0%} of the records, it was set after the application."
        # The day of the export dates the state of an account, but changes no payment.
        is_of_the_export = len(np.unique(days)) == 1
        if is_of_the_export and not vocabulary.is_about(
            vocabulary.records.opening, str(schema.date)
        ):
            much_later = 0.0
        spans = [days - as_exported[:, other] for other in dates if other != date]
        for field, values in zip(schema.fields, known.T, strict=True):
            if isinstance(field, DateField):
                continue
            if _foretells(field, values, is_later, is_empty=np.isnan(days)):
                yield field.name, f"It tells whether {name} was filled in after the application."
            elif isinstance(field, NumberField) and _follows(values, spans, is_later):
                yield field.name, f"It follows {name}, even where that is after the application."
            elif _tells_more_later(field, values, history.y, is_later, ~np.isnan(known[:, date])):
                why = f"It tells far more of the outcome where {name} is after the application."
                yield field.name, why
            elif much_later >= _LEAST_MUCH_LATER and _may_change(field.name, name, vocabulary):
                why = (
                    f"It may change over a record's life, and {much_later:.0%} of the earlier "
                    f"records were changed over a month after the application, as {name} shows."
                )
                yield field.name, why


def _may_change(name: str, later_date: str, vocabulary: Vocabulary) -> bool:
    """If a date says outright that records were updated, only what is surely fixed stays."""
    words = vocabulary.records
    if vocabulary.is_about(words.changing, name):
        return True
    return vocabulary.is_about(words.updated, later_date) and not vocabulary.is_about(
        words.fixed, name
    )


def _tells_more_later(
    field: Field, values: Floats, y: Array, is_later: Bools, had_ended: Bools
) -> bool:
    """A record that had ended could not change, so it shows how much the field honestly tells."""
    powers = []
    variance = 0.0
    for rows in (is_later, had_ended):
        rarer_count = min(y[rows].sum(), (1 - y[rows]).sum())
        if rarer_count < _FEWEST_RECORDS:
            return False
        powers.append(max(alone(field, values[rows], y[rows]), CHANCE))
        # This is the most that the variance of an AUC can be.
        variance += 1 / (4 * rarer_count)
    return bool(powers[0] - powers[1] >= max(_MUCH_MORE, _BEYOND_CHANCE * np.sqrt(variance)))


def _foretells(field: Field, values: Floats, is_later: Bools, *, is_empty: Bools) -> bool:
    """Whether records that ended later look like those that had ended, and unlike open ones."""
    if is_empty.sum() < _FEWEST_RECORDS:
        return False
    if _apart(field, values, is_later, is_empty) < _TELLS_APART:
        return False
    had_ended = ~is_later & ~is_empty
    if had_ended.sum() < _FEWEST_RECORDS:
        return True
    return _apart(field, values, is_later, had_ended) < _CANNOT_TELL


def _apart(field: Field, values: Floats, first: Bools, second: Bools) -> float:
    """The AUC with which a field tells two kinds of record apart."""
    is_either = first | second
    return alone(field, values[is_either], first[is_either].astype(int))


def _follows(values: Floats, spans: list[Floats], is_later: Bools) -> bool:
    """Whether a number counts the days up to a later date, as days late do."""
    for span in spans:
        # A count of days late stays at 0 for a loan that was repaid early.
        is_compared = is_later & (values != 0) & ~np.isnan(values + span)
        pair = pd.DataFrame({"number": values[is_compared], "span": span[is_compared]})
        if len(pair) >= _FEWEST_RECORDS and (pair.nunique() >= _FEWEST_RECORDS).all():
            correlation = pair.corr(method="spearman").to_numpy()[0, 1]
            if abs(correlation) >= _FOLLOWS:
                return True
    return False
