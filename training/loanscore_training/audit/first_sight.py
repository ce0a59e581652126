"""What the settings, a column's name and its cells say of it, before any outcome is looked at."""

import numpy as np

from loanscore.errors import InvalidSetting
from loanscore.messages import Message, Option
from loanscore.schema.fields import DateField
from loanscore.version.audit_summary import Finding
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.names import after_the_loan
from loanscore_training.audit.protected import protected_attribute
from loanscore_training.audit.same_date import same_date
from loanscore_training.data.applied import LACKED_BY_APPLICANTS, unknown_at_application
from loanscore_training.data.book import Book
from loanscore_training.data.logged import LoggedLoans
from loanscore_training.data.recognition import Recognised
from loanscore_training.settings import Settings

_DAYS_OF_GRACE = 31
"""A date may be this much later than the loan's, since either may be recorded by its month."""
_MOST_LATER = 0.05
"""A date is a leak if it is later than the loan's in a larger share of its rows."""


def at_first_sight(name: str, book: Book, vocabulary: Vocabulary) -> Finding | None:
    """The first reason that there is to withhold a column, if there is any."""
    settings = book.settings
    column = book.closed.columns.get(name)
    why_protected = _why_protected(name, book, vocabulary)

    if finding := _named_for_another_use(name, settings):
        return finding
    # What a formula names must be judged like any input, since the formula inherits the verdict.
    exclusion = None if name in book.formula_fields else excluded(name, settings)
    if column is None or (exclusion and name in settings.exclude):
        return exclusion
    if why_protected:
        return Finding(name, "protected", why_protected)
    if name == settings.id and settings.tape:
        return Finding(name, "identifier", "It joins the tape.")
    if name == settings.id and isinstance(book.closed.sheet, LoggedLoans):
        return Finding(name, "identifier", "It is the application's id in the log.")
    if name == settings.id:
        return Finding(name, "identifier", Message("It was named with ", Option("id"), "."))
    for schema in book.lists.values():
        if name == schema.key:
            return Finding(name, "identifier", f"It joins the list {schema.name}.")
    if name == book.closed.loan_date:
        return Finding(name, "leak", LACKED_BY_APPLICANTS) if _applicants_lack(name, book) else None
    if exclusion:
        return exclusion
    if column.finding and column.finding.kind != "warning":
        return column.finding
    if why := _why_known_too_late(column, book, vocabulary):
        return Finding(name, "leak", why)
    return _against_the_loan_date(column, book, vocabulary)


def excluded(name: str, settings: Settings) -> Finding | None:
    """The finding against a column that the lender has said not to use."""
    if name in settings.exclude:
        return Finding(name, "excluded", Message("It was named with ", Option("exclude"), "."))
    if settings.inputs and name not in settings.inputs + settings.keep:
        return Finding(name, "excluded", Message("It is not among ", Option("inputs"), "."))
    return None


def _why_protected(name: str, book: Book, vocabulary: Vocabulary) -> str | None:
    """Why a column is protected, if it is. Such a column may not be named with --keep alone."""
    settings = book.settings
    why: str | None = Message("It was named with ", Option("protected"), ".")
    if name not in settings.protected:
        column = book.closed.columns.get(name)
        why = protected_attribute(name, column, vocabulary, book.closed.lent_on)
    if why:
        refuse_to_keep_protected(name, why, settings)
    return why


def refuse_to_keep_protected(name: str, why: str, settings: Settings) -> None:
    """Stop if a protected column is named with --keep alone."""
    if name in settings.keep and name not in settings.use_protected:
        raise InvalidSetting(
            Option("keep"),
            f" cannot override {name}, which is protected. ",
            why,
            " If the law lets you score it, pass ",
            Option("use_protected"),
            f" {name}.",
        )


def _named_for_another_use(name: str, settings: Settings) -> Finding | None:
    if name == settings.weight:
        return Finding(name, "weight", Message("It was named with ", Option("weight"), "."))
    if name == settings.months:
        return Finding(
            name,
            "leak",
            Message("It was named with ", Option("months"), ", and is known only afterwards."),
        )
    if name == settings.benchmark:
        return Finding(name, "lenders_own", Message("It was named with ", Option("benchmark"), "."))
    return None


def _applicants_lack(name: str, book: Book) -> bool:
    return book.applicants is not None and book.applied(name) is None


def _why_known_too_late(column: Recognised, book: Book, vocabulary: Vocabulary) -> str | None:
    """Why a column is not known at application, by the applicants, the tape or its name."""
    name = column.field.name
    if book.applicants and (why := unknown_at_application(column, book.applied(name))):
        return why
    if name in book.settings.inputs:
        return None
    if name in book.also_on_the_tape:
        return "The tape has a column of this name, which says how a loan went after it was made."
    return after_the_loan(name, vocabulary)


def _against_the_loan_date(
    column: Recognised, book: Book, vocabulary: Vocabulary
) -> Finding | None:
    """Find a column that repeats the loan's date, or a date that cannot be counted back from it."""
    name = column.field.name
    is_a_date = isinstance(column.field, DateField)
    loan_date = book.closed.loan_date
    if not loan_date:
        why: str = Message(
            "It is a date, and with no ",
            Option("date"),
            " for the loan's own it cannot be made a duration.",
        )
        return Finding(name, "unusable", why) if is_a_date else None

    lent_on = book.closed.columns[loan_date].values
    if finding := same_date(column.field, column.values, lent_on, loan_date):
        return finding
    if not is_a_date:
        return None
    if _applicants_lack(loan_date, book):
        why = f"It is a date, and applicants have no {loan_date} to count it back from."
        return Finding(name, "unusable", why)

    days_later = (column.values - lent_on)[book.split.training]
    dated_rows = (~np.isnan(days_later)).sum()
    later_share = (days_later > _DAYS_OF_GRACE).sum() / max(dated_rows, 1)
    is_set_in_advance = vocabulary.is_about(vocabulary.known_in_advance, name)
    if later_share > _MOST_LATER and not is_set_in_advance:
        why = (
            f"It is later than the loan's own date, {loan_date}, in {later_share:.0%} of its rows."
        )
        return Finding(name, "leak", why)
    return None
