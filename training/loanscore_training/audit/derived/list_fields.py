"""Read a list's fields, and judge them by their words, their values and their times."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loanscore.arrays import Floats, Ints
from loanscore.formulas.reducing import as_known
from loanscore.messages import Message, Option
from loanscore.names import find_column, match_names
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore.schema.lists import ListSchema
from loanscore.version.audit_summary import Finding
from loanscore.version.settings import ListSettings
from loanscore.words.loading import vocabulary_of
from loanscore.words.protected import is_protected_kind
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.derived.own_records import require_no_own_record
from loanscore_training.audit.derived.sample import ListSample
from loanscore_training.audit.derived.updates import History, updated_since
from loanscore_training.audit.first_sight import refuse_to_keep_protected
from loanscore_training.audit.protected import protected_attribute
from loanscore_training.data.field_profiles import pool_rare, with_ranges
from loanscore_training.data.list_files import own_columns
from loanscore_training.data.recognition import Recognised
from loanscore_training.data.record_fields import descriptions_in_list, read_records
from loanscore_training.data.unusable import are_long_and_unrounded

_RECORDS_RECOGNISED = 50_000
_RECORDS_EXAMINED = 200_000
_FEW_VALUES = 20
_OF_THE_SAMPLE = "That is among the earlier records that were examined."


@dataclass(frozen=True, kw_only=True)
class ExaminedList:
    schema: ListSchema
    """It has every column of the list that is no id."""
    values: dict[str, Floats]
    """Each field's values in some records, as their applications could know them."""
    ages: Floats | None
    """The days from each of those records to its application, if both have dates."""
    findings: dict[str, Finding]
    """By the field's own name. A finding itself names the list too."""
    vocabulary: Vocabulary

    def is_described(self, name: str) -> bool:
        """Whether the lender or the trade's words say what a field is."""
        field = self.schema.fields[self.schema.names.index(name)]
        vocabulary = self.vocabulary
        words = vocabulary.records
        known = (vocabulary.money, words.in_advance, words.changing, words.owed, words.plain)
        if field.wording.label or name == self.schema.date or vocabulary.meaning_of(name):
            return True
        return any(vocabulary.is_about(phrases, name) for phrases in known)

    @cached_property
    def protected_kinds(self) -> list[tuple[str, str]]:
        """Each field and category that is passed over, in the fields that may be used."""
        return [
            (field.name, label)
            for field in self.schema.fields
            if isinstance(field, CategoryField) and field.name not in self.findings
            for label in field.categories
            if self.is_protected_kind(label)
        ]

    def is_protected_kind(self, label: str) -> bool:
        """Whether records of a category, such as a pension, give a protected attribute away."""
        return is_protected_kind(label, self.vocabulary)


def examine(joined: ListSchema, sample: ListSample) -> ExaminedList:
    """`joined` says how the list joins the loans, and has no field but its date."""
    settings = sample.book.settings
    name = joined.name
    file = sample.sheet.lists[name]
    ids = [*filter(None, [joined.key]), *(own for _, own in joined.own_ids)]
    id_columns = match_names(ids, own_columns(file)).values()
    names = [column for column in own_columns(file) if column not in id_columns]
    some_records = file.sheet.take(_some_of(len(file.sheet), _RECORDS_RECOGNISED))
    other_names = [column for column in names if column != joined.date]
    columns = read_records(name, some_records, other_names, settings)

    vocabulary = vocabulary_of(settings).with_descriptions(descriptions_in_list(name, settings))
    findings = {}
    for column_name, column in columns.items():
        if finding := _at_first_sight(name, column, sample, vocabulary):
            findings[column_name] = finding

    fields = [_stored(column, findings.get(own)) for own, column in columns.items()]
    has_undated = sample.joined[name].left_out.undated > 0
    dates = [replace(date, seen=replace(date.seen, gaps=has_undated)) for date in joined.fields]
    schema = replace(joined, fields=(*dates, *fields))
    schema = replace(schema, in_advance=_set_in_advance(schema, sample, vocabulary))

    records = sample.records(schema)
    require_no_own_record(schema, records, sample)
    of_loans = np.column_stack([_dates_of_loans(schema, sample), sample.y])
    rows = as_known(schema, records, of_loans)
    examined = _some_of(len(rows), _RECORDS_EXAMINED)
    known, applied_on, y = rows[examined, :-2], rows[examined, -2], rows[examined, -1]
    history = History(
        known=known,
        as_exported=records.parsed.values[records.known[examined]],
        applied_on=applied_on,
        y=y.astype(np.int64),
    )
    for column_name, why in updated_since(schema, history, vocabulary):
        findings.setdefault(column_name, Finding(f"{name}.{column_name}", "leak", why))

    values = dict(zip(schema.names, known.T, strict=True))
    has_ages = schema.date and not np.isnan(applied_on).all()
    ages = applied_on - values[str(schema.date)] if has_ages else None
    if ages is not None and schema.as_of:
        schema = replace(schema, oldest_days=float(np.nanmax(ages)))
    return ExaminedList(
        schema=schema,
        values=values,
        ages=ages,
        findings=findings,
        vocabulary=vocabulary,
    )


def date_of_loans(schema: ListSchema, sample: ListSample) -> str | None:
    """The loans' column from which the ages of a list's records are counted."""
    return schema.as_of or sample.book.closed.loan_date


def _dates_of_loans(schema: ListSchema, sample: ListSample) -> Floats:
    date = date_of_loans(schema, sample)
    if not date:
        return np.full(len(sample.rows), np.nan)
    return np.asarray(sample.book.closed.columns[date].values[sample.rows])


def _some_of(count: int, most: int) -> Ints:
    """At most so many positions. They are drawn at random, since lists repeat in steps."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def _at_first_sight(
    list_name: str, column: Recognised, sample: ListSample, vocabulary: Vocabulary
) -> Finding | None:
    """A name that would make a column of the loans a leak says nothing of a record's."""
    settings = sample.book.settings
    name = f"{list_name}.{column.field.name}"
    why: str | None = Message("It was named with ", Option("protected"), ".")
    if name not in settings.protected:
        why = _why_protected(column, vocabulary)
    if why:
        refuse_to_keep_protected(name, why, settings)
        return Finding(name, "protected", why)
    if why := _why_an_id(column, vocabulary):
        return Finding(name, "identifier", f"{why} {_OF_THE_SAMPLE}")
    if column.finding and column.finding.kind != "warning":
        return Finding(name, column.finding.kind, f"{column.finding.why} {_OF_THE_SAMPLE}")
    return None


def _why_protected(column: Recognised, vocabulary: Vocabulary) -> str | None:
    field = column.field
    if not isinstance(field, CategoryField):
        if is_protected_kind(field.name, vocabulary):
            return "By its name it records a kind of payment that gives a protected attribute away."
        return protected_attribute(field.name, column, vocabulary)
    # A few protected kinds of record are passed over one by one, and spoil no others.
    kinds = [
        code for code, label in enumerate(field.categories) if is_protected_kind(label, vocabulary)
    ]
    is_of_such_a_kind = np.isin(column.values, kinds)
    if is_of_such_a_kind.mean() < 0.5:
        column = replace(column, values=column.values[~is_of_such_a_kind])
    return protected_attribute(field.name, column, vocabulary)


def _why_an_id(column: Recognised, vocabulary: Vocabulary) -> str | None:
    """Among records an id repeats, as an account's does in each of its months."""
    name = column.field.name
    levels = np.unique(column.values[~np.isnan(column.values)])
    if not isinstance(column.field, NumberField) or len(levels) <= _FEW_VALUES:
        return None
    if (levels % 1).any() or vocabulary.is_about(vocabulary.money, name):
        return None
    if any(vocabulary.names(entry, name) for entry in vocabulary.identifiers.values()):
        return f"Its name says so, and it has {len(levels):,} different values."
    if are_long_and_unrounded(levels[levels != 0]):
        return f"It has {len(levels):,} different long numbers, as accounts have."
    return None


def _stored(column: Recognised, finding: Finding | None) -> Field:
    """The field as a version keeps it. It keeps nobody's name or account number."""
    field, values = column.field, column.values
    if finding and finding.kind in ("identifier", "unusable"):
        return replace(field, categories=()) if isinstance(field, CategoryField) else field
    if isinstance(field, CategoryField):
        field, values = pool_rare(field, values)
        field = replace(field, rare=())
    return with_ranges(field, values, required=False)


def _set_in_advance(
    schema: ListSchema, sample: ListSample, vocabulary: Vocabulary
) -> tuple[str, ...]:
    said = sample.book.settings.lists.get(schema.name, ListSettings())
    if said.in_advance is not None:
        asker = f"lists.{schema.name}.in_advance"
        return tuple(find_column(name, schema.names, asker) for name in said.in_advance)
    return tuple(
        field.name
        for field in schema.fields
        if isinstance(field, DateField)
        and field.name != schema.date
        and vocabulary.is_about(vocabulary.records.in_advance, field.name)
    )
