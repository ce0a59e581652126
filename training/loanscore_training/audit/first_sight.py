"""What the settings, a column's name and its cells say of it, before any outcome is looked at."""

import numpy as np

from loanscore.errors import InvalidSetting
from loanscore.schema.fields import DateField
from loanscore.version.summary import Finding
from loanscore_training.audit.names import after_the_loan
from loanscore_training.audit.protected import protected_attribute
from loanscore_training.audit.same_date import same_date
from loanscore_training.data.applied import unknown_at_application
from loanscore_training.data.book import Book
from loanscore_training.words.vocabulary import Vocabulary


def at_first_sight(name: str, book: Book, vocabulary: Vocabulary) -> Finding | None:
    settings, column = book.settings, book.columns.get(name)
    lent_on = book.columns[book.loan_date].values if book.loan_date else None
    protection = protected_attribute(name, column, vocabulary, lent_on)
    if name in settings.protected:
        protection = "It was named with --protected."
    if protection and name in settings.keep and name not in settings.use_protected:
        raise InvalidSetting(
            f"--keep cannot override {name}, which is protected. {protection} If the law lets you "
            f"score it, pass --use-protected {name}."
        )
    if name == settings.weight:
        return Finding(name, "weight", "It was named with --weight.")
    if name == settings.months:
        return Finding(name, "leak", "It was named with --months, and is known only afterwards.")
    if name == settings.benchmark:
        return Finding(name, "lenders_own", "It was named with --benchmark.")
    if not column or name in settings.exclude:
        return Finding(name, "excluded", "It was named with --exclude.")
    if protection:
        return Finding(name, "protected", protection)
    if name == settings.id:
        return Finding(name, "identifier", "It was named with --id.")
    if name == book.loan_date:
        lacking = book.applicants is not None and name not in book.applied
        return Finding(name, "leak", str(unknown_at_application(column, None))) if lacking else None
    if settings.inputs and name not in settings.inputs + settings.keep:
        return Finding(name, "excluded", "It is not among --inputs.")
    if column.finding and column.finding.kind != "warning":
        return column.finding
    if book.applicants is not None and (
        why := unknown_at_application(column, book.applied.get(name))
    ):
        return Finding(name, "leak", why)
    if name not in settings.inputs and (why := after_the_loan(name, vocabulary)):
        return Finding(name, "leak", why)
    if lent_on is not None and (
        again := same_date(column.field, column.values, lent_on, str(book.loan_date))
    ):
        return again
    if isinstance(column.field, DateField):
        if lent_on is None:
            why = (
                "It is a date, and with no --date for the loan's own it cannot be made a duration."
            )
            return Finding(name, "unusable", why)
        if book.applicants is not None and book.loan_date not in book.applied:
            why = f"It is a date, and applicants have no {book.loan_date} to count it back from."
            return Finding(name, "unusable", why)
        ahead = (column.values - lent_on)[book.training]
        # A month's grace, since one of the two may be recorded only by its month.
        later = (ahead > 31).sum() / max((~np.isnan(ahead)).sum(), 1)
        if later > 0.05 and not vocabulary.known_in_advance.within(*vocabulary.readings(name)):
            why = (
                f"It is later than the loan's own date, {book.loan_date}, in {later:.0%} of "
                "its rows."
            )
            return Finding(name, "leak", why)
    return None
