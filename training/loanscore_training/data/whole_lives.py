"""All the loans of a table over their whole lives, from --months, from a tape or from the log."""

from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.lifetime.prospects import in_whole_months
from loanscore.schema.fields import NumberField
from loanscore.statistics import or_ones
from loanscore.strategy.loan_terms import months_in_a_period_of
from loanscore.tables.sheet import Sheet
from loanscore.tape.rows import month_of
from loanscore.words.asked_terms import likely_terms
from loanscore_training.data.closed_loans import ClosedLoans
from loanscore_training.data.lives import Lives
from loanscore_training.data.logged import LoggedLoans
from loanscore_training.data.observation import Observed, read_endings
from loanscore_training.data.recognition import recognise
from loanscore_training.settings import Settings

_MONTHS_OF_GRACE = 6
_MOST_OUTLIVING = 0.2
"""A column holds no terms in months if a larger share of loans outlive it by more than that."""


@dataclass(frozen=True, kw_only=True)
class WholeLives:
    """Every loan of a table, the young ones too. Its `term` is the one lent, in whole months."""

    sheet: Sheet
    lives: Lives
    horizon: float
    """In months."""


def whole_lives(
    sheet: Sheet, closed: ClosedLoans, settings: Settings, on_a_tape: Lives | None
) -> WholeLives | None:
    """None if the months of the loans are not known."""
    if isinstance(sheet, LoggedLoans) and sheet.lives is not None:
        lives, horizon = sheet.lives, float(sheet.horizon_months)
    elif closed.history and settings.horizon:
        lives = _in_the_table(sheet, closed, settings) if on_a_tape is None else on_a_tape
        weight = _weights(closed.history.observed, lives, settings)
        lives, horizon = replace(lives, weight=weight), settings.horizon
    else:
        return None

    term = _credible(lives.term, lives)
    if np.isnan(term).any():
        asked_for = _credible(_terms_asked_for(sheet, settings), lives)
        term = np.where(np.isnan(term), asked_for, term)
    return WholeLives(sheet=sheet, lives=replace(lives, term=term), horizon=horizon)


def _in_the_table(sheet: Sheet, closed: ClosedLoans, settings: Settings) -> Lives:
    assert closed.history
    endings = read_endings(sheet, settings, closed.meanings)
    days = closed.history.days
    unknown = np.full(len(sheet), np.nan)
    return Lives(
        seen_after=np.zeros(len(sheet)),
        seen_for=endings.seen_for,
        defaulted=endings.defaulted,
        repaid=endings.repaid,
        term=unknown,
        booked=unknown if days is None else month_of(days),
        weight=np.ones(len(sheet)),
    )


def _weights(observed: Observed, lives: Lives, settings: Settings) -> Floats:
    """A table with --base-rate was sampled by its target, which is a default at any age."""
    weight = or_ones(observed.sampled, len(lives))
    if not settings.base_rate:
        return weight
    of_closed = observed.weights(settings.model_copy(update={"base_rate": None}))
    assert of_closed is not None
    has_defaulted = lives.defaulted[observed.closed]
    in_all = of_closed @ observed.outcome[observed.closed] / settings.base_rate
    left_for_others = in_all - of_closed[has_defaulted].sum()
    if left_for_others <= 0 or has_defaulted.all():
        return weight
    factor = left_for_others / of_closed[~has_defaulted].sum()
    return np.where(lives.defaulted, weight, weight * factor)


def _terms_asked_for(sheet: Sheet, settings: Settings) -> Floats:
    """In months. They are gaps unless just one column of numbers is named as a term is."""
    names = [
        name
        for name in sheet.table.column_names
        if name not in (settings.months, *settings.outcome_columns)
    ]
    found = likely_terms(names)
    if len(found) == 1:
        (column,) = recognise(sheet, found)
        if isinstance(column.field, NumberField):
            return np.asarray(column.values * months_in_a_period_of(column.field))
    return np.full(len(sheet), np.nan)


def _credible(term: Floats, lives: Lives) -> Floats:
    """Terms in whole months, or else gaps if they seem to be in a longer unit."""
    term = in_whole_months(term)
    outliving = (lives.seen_for > term + _MONTHS_OF_GRACE).sum()
    if outliving > _MOST_OUTLIVING * (~np.isnan(term)).sum():
        return np.full(len(term), np.nan)
    return term
