"""Expressions that turn the columns of the lender's table into the numbers that a model scores.

The query calls that table `a`.
"""

from collections import defaultdict

from loanscore.exporting.sql.syntax import (
    Dialect,
    When,
    as_double,
    case,
    exact,
    identifier,
    real,
    text,
)
from loanscore.exporting.unpacked import Unpacked, codebook
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.values.dates import DAYS_IN_MONTH

_WORDS_FOR_A_GAP = ("", "nan", "na", "n/a", "null")
_WORDS_OF_A_FLAG = (("false", 0.0), ("true", 1.0))
_LENGTH_OF_A_DATE = len("2024-01-31")


def sent(name: str) -> str:
    """A column of the lender's table, as it stands."""
    return f"a.{identifier(name)}"


def input_value(model: Unpacked, column: int, dialect: Dialect) -> str:
    """An input as a number, as a date's months before the loan, or as a category's code."""
    field = model.fields[column]
    if isinstance(field, CategoryField):
        return _category_code(field)
    if isinstance(field, DateField):
        days_before_loan = f"{_day(model.loan_date, dialect)} - {_day(field.name, dialect)}"
        return f"{as_double(days_before_loan)} / {real(DAYS_IN_MONTH)}"
    return _number(field, dialect)


def is_undated(model: Unpacked, dialect: Dialect) -> str:
    """Whether the loan's own date is empty."""
    return f"({_day(model.loan_date, dialect)}) IS NULL"


def _folded(name: str) -> str:
    """A column as text, trimmed and in lower case."""
    return f"lower(trim(CAST({sent(name)} AS TEXT)))"


def _category_code(field: CategoryField) -> str:
    book = codebook(field)
    original_case = {label.strip().lower(): label.strip() for label in field.categories}
    spellings_of_code = defaultdict(list)
    for spelling, code in book.codes.items():
        spellings_of_code[code].append(text(spelling))
        if not spelling.isascii():
            # Engines differ on the case of other scripts, so each folds those labels for itself.
            variants = {original_case.get(spelling, spelling), spelling.upper()}
            spellings_of_code[code] += [f"lower({text(variant)})" for variant in sorted(variants)]

    branches = [When(f"{sent(field.name)} IS NULL", str(book.gap))]
    for code, spellings in spellings_of_code.items():
        branches.append(When(f"{_folded(field.name)} IN ({', '.join(spellings)})", str(code)))
    return case(branches, otherwise=str(book.unknown), multiline=True)


def _day(name: str, dialect: Dialect) -> str:
    """A column's day as it is written, whatever time and zone may follow it."""
    day = f"NULLIF(substr(CAST({sent(name)} AS TEXT), 1, {_LENGTH_OF_A_DATE}), '')"
    if dialect != "sqlite":
        return f"CAST({day} AS DATE)"
    is_a_gap_or_a_date = f"{day} IS NULL OR date({day}) = {day}"
    branch = When(is_a_gap_or_a_date, f"julianday({day})")
    return case([branch], otherwise=_sqlite_error(name, expected="date"))


def _number(field: NumberField, dialect: Dialect) -> str:
    as_sent = sent(field.name)
    folded = _folded(field.name)

    words = list(field.reading.words)
    if field.seen.low == 0 and field.seen.high == 1:
        words += _WORDS_OF_A_FLAG
    branches = [When(f"{folded} = {text(word)}", exact(code, dialect)) for word, code in words]

    gaps = ", ".join(text(word) for word in (*_WORDS_FOR_A_GAP, *field.reading.strays))
    branches.append(When(f"{as_sent} IS NULL OR {folded} IN ({gaps})", "NULL"))

    if dialect == "sqlite":
        # SQLite drops digits when it writes a number as text, so the column is cast as it stands.
        value = as_double(as_sent)
        is_other_text = f"typeof({as_sent}) = 'text' AND {value} <> {as_sent}"
        branches.append(When(is_other_text, _sqlite_error(field.name, expected="number")))
    else:
        # By way of its text, a column of type REAL keeps the decimal that it was given.
        value = as_double(folded)

    for number, code in field.reading.moved:
        branches.append(When(f"{value} = {exact(number, dialect)}", exact(code, dialect)))
    return case(branches, otherwise=value, multiline=True)


def _sqlite_error(name: str, *, expected: str) -> str:
    """An expression that stops the query, where SQLite would have read text as some number.

    A query has no way to raise an error. So the message is given to a function as a JSON path, and
    the function complains by quoting it.
    """
    message = text(f"Not a {expected}, in {name}: ")
    return f"json_extract('{{}}', {message} || {sent(name)})"
