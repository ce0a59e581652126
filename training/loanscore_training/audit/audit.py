"""The audit: from a book's training rows to the schema and the rows that a model may learn from."""

from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.errors import InvalidSetting, LoanscoreError, UnusableData
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore.schema.schema import Schema
from loanscore.version.screen import Segment
from loanscore.version.summary import AuditSummary, AuditWarning, Direction, DroppedRows, Finding
from loanscore_training.audit.directions import choose_directions
from loanscore_training.audit.first_sight import at_first_sight
from loanscore_training.audit.input_rules import with_rules
from loanscore_training.audit.leaks import LeakHunt
from loanscore_training.audit.names import leaking_families
from loanscore_training.audit.unfunded import applicants_of, never_lent_to
from loanscore_training.data.book import Book
from loanscore_training.data.closed_loans import require_enough
from loanscore_training.data.field_profiles import pool_rare, with_ranges
from loanscore_training.data.loans import Loans
from loanscore_training.data.recognition import recognise
from loanscore_training.data.splitting import FOLDS, assign_folds
from loanscore_training.words.vocabulary import (
    Vocabulary,
    load_vocabulary,
)


@dataclass(frozen=True)
class Audit:
    loans: Loans
    rows: Array
    """Where in the book those loans are."""
    segments: tuple[Segment, ...]
    withheld: list[Finding]
    overridden: list[Finding]
    """Findings that `--keep` or `--use-protected` set aside."""
    warnings: list[Finding]
    dropped: list[DroppedRows]
    directions: list[Direction]
    gaps_that_mean_never: list[AuditWarning]
    never_lent_to: list[AuditWarning]
    withheld_codes: dict[str, list[float]]

    @property
    def schema(self) -> Schema:
        return self.loans.schema

    def summary(self, dropped_from_test: list[DroppedRows], inherited: list[str]) -> AuditSummary:
        return AuditSummary(
            inputs=self.schema.names,
            withheld=self.withheld,
            overridden=self.overridden,
            warnings=[AuditWarning(found.column, found.why) for found in self.warnings],
            dropped_rows=self.dropped + dropped_from_test,
            directions=self.directions,
            gaps_that_mean_never=self.gaps_that_mean_never,
            inherited=inherited,
            withheld_codes=self.withheld_codes,
        )


def audit(book: Book) -> Audit:
    settings, y = book.settings, book.closed.y[book.split.training]
    require_enough(y, "The training part of the table", least=10)
    _require_unrelated(y, book.split.groups[book.split.training])
    vocabulary = load_vocabulary(settings.vocabulary)
    findings = {n: found for n in _names(book) if (found := at_first_sight(n, book, vocabulary))}
    suspects = {name: found.why for name, found in findings.items() if found.kind == "leak"}
    # The months that a loan was watched follow its outcome by design, and prove no other leak.
    suspects.pop(str(settings.months), None)
    examined = [
        name
        for name in book.closed.columns
        if name not in findings or name in suspects or _overrides(findings[name], book)
    ]
    schema, X = _training_values(book, examined)
    applied = X[len(y) :]  # Fields are profiled on the applicants too, and judged on loans alone.
    hunt = LeakHunt(
        schema.fields, X[: len(y)], y, book.split.groups[book.split.training], keep=settings.keep
    )
    hunt.run({name: why for name, why in suspects.items() if name in schema.names})
    findings |= {name: Finding(name, "leak", why) for name, why in hunt.leaks.items()}
    findings = _by_name(book, findings, vocabulary) | findings
    X, y = X[np.append(hunt.rows, np.ones(len(applied), bool))], y[hunt.rows]
    segments = tuple(batch.segment for batch in hunt.batches)
    rules = {segment.column for segment in segments}
    for name, values in zip(schema.names, X.T, strict=True):
        if len(np.unique(values)) < 2 and name not in (*findings, *rules, schema.loan_date):
            findings[name] = Finding(name, "unusable", "It does not vary among the training rows.")
    overridden = [found for found in findings.values() if _overrides(found, book)]
    withheld = {
        name: f for name, f in findings.items() if f not in overridden and name not in rules
    }
    schema, X = _settled(book, schema, X, withheld)
    directions = choose_directions(schema, X[: len(y)], y, settings, vocabulary)
    schema, nevers = with_rules(schema, X, directions, settings, vocabulary)
    why = (
        "Other columns pick them out too, so they were left out, and such applications are "
        "referred."
    )
    dropped = [DroppedRows(batch.rows, f"{batch.evidence} {why}") for batch in hunt.batches]
    rows = book.split.training[hunt.rows]
    weight = None if book.closed.weight is None else book.closed.weight[rows]
    loans = Loans(
        schema,
        X[: len(y)],
        y,
        book.split.groups[rows],
        book.earnings(y, _amounts(book, rows)),
        weight,
    )
    unfunded = dict(never_lent_to(loans, X[len(y) :])) if len(applied) else {}
    segments += tuple(unfunded)
    if len(applied):
        loans = replace(loans, applicants=applicants_of(loans, X[len(y) :], segments))
    return Audit(
        loans,
        rows,
        segments,
        [withheld[name] for name in _names(book) if name in withheld],
        overridden,
        _warnings(book, schema, hunt.auc),
        book.dropped + dropped,
        directions,
        nevers,
        list(unfunded.values()),
        withheld_codes={name: codes for name in withheld if (codes := _written_codes(book, name))},
    )


def _written_codes(book: Book, name: str) -> list[float]:
    """A column's bureau codes, as callers would send them."""
    try:
        column = (
            book.closed.columns.get(name)
            or recognise(book.closed.sheet, [name], book.settings.fields)[0]
        )
    except LoanscoreError:
        # An excluded column has not been read yet, and must not be able to stop the run.
        return []
    values = column.values[book.split.training]
    if not isinstance(column.field, NumberField) or np.isnan(values).all():
        return []
    field = with_ranges(column.field, values, required=False)
    assert isinstance(field, NumberField)
    stand_ins = {code for _, code in (*field.reading.words, *field.reading.moved)}
    own = [code for code in field.reading.codes if code not in stand_ins]
    return sorted([*own, *(number for number, _ in field.reading.moved)])


def _by_name(
    book: Book, findings: dict[str, Finding], vocabulary: Vocabulary
) -> dict[str, Finding]:
    """Findings that give way to any from the evidence, and that `inputs` sets aside."""
    settings, names = (
        book.settings,
        [name for name in _names(book) if name != book.closed.loan_date],
    )
    leaks = [name for name, f in findings.items() if f.kind == "leak" and name not in settings.keep]
    found = {
        n: Finding(n, "leak", why) for n, why in leaking_families(names, leaks, vocabulary).items()
    }
    why = (
        "By its name it is the lender's own grade, price or estimate. A model that used it would "
        "repeat past decisions, and could not run before it is set."
    )
    found |= {
        n: Finding(n, "lenders_own", why)
        for n in names
        if vocabulary.names(vocabulary.lenders_own, n)
    }
    return {name: finding for name, finding in found.items() if name not in settings.inputs}


def _amounts(book: Book, rows: Array) -> Floats | None:
    if not (business := book.settings.business):
        return None
    amount = book.closed.columns[business.amount]
    if not isinstance(amount.field, NumberField) or not (amount.values > 0).any():
        raise InvalidSetting(f"business.amount: {business.amount} does not hold sums of money.")
    return np.asarray(amount.values[rows])


def _require_unrelated(y: Array, groups: Array) -> None:
    """Related rows stay in one fold, so a few large groups would leave folds empty."""
    folds = assign_folds(y, groups, 0)
    if min(np.bincount(folds, minlength=FOLDS)) == 0 or len(set(groups[y == 1])) < 10:
        raise UnusableData(
            f"The training rows form only {len(set(groups)):,} groups that share an id or repeat "
            "each other: too few to cross-validate. Check that --id names each loan or borrower."
        )


def _names(book: Book) -> list[str]:
    return [name for name in book.closed.sheet.table.column_names if name != book.settings.target]


def _overrides(finding: Finding, book: Book) -> bool:
    if finding.column in (book.settings.weight, book.settings.months):
        return False
    if finding.kind == "protected":
        return finding.column in book.settings.use_protected
    return finding.kind != "excluded" and finding.column in book.settings.keep


def _training_values(book: Book, names: list[str]) -> tuple[Schema, Floats]:
    """The training rows, and then any applicants."""
    more = 0 if book.applicants is None else book.applicants.rows
    fields, X = [], np.empty((len(book.split.training) + more, len(names)), order="F")
    for at, name in enumerate(names):
        field, values = (
            book.closed.columns[name].field,
            book.closed.columns[name].values[book.split.training],
        )
        applied = book.applied(name)
        values = np.append(values, np.full(more, np.nan) if applied is None else applied)
        if isinstance(field, CategoryField):
            field, codes = pool_rare(field, values)
            values = np.append(codes, np.nan)[np.nan_to_num(values, nan=-1).astype(int)]
        elif isinstance(field, DateField) and not book.closed.loan_date:
            raise InvalidSetting(f"{name} is a date. To use it, name the loan's own with --date.")
        fields.append(field)
        X[:, at] = values
    own = book.closed.loan_date if book.closed.loan_date in names else None
    schema = Schema(tuple(fields), book.settings.id, own)
    return schema, schema.finished(X)


def _settled(
    book: Book, schema: Schema, X: Floats, withheld: dict[str, Finding]
) -> tuple[Schema, Floats]:
    """The final inputs. The loan's date is one only if another date is counted back from it."""
    own = schema.loan_date
    kept = [field for field in schema.fields if field.name not in withheld]
    if own and sum(isinstance(field, DateField) for field in kept) == 1:
        why = "It is the loan's own date, and every future date would be new to the model."
        withheld[own] = Finding(own, "unusable", why)
    names = [name for name in schema.names if name not in withheld]
    if not names:
        listed = " ".join(f"{name}: {found.why}" for name, found in list(withheld.items())[:5])
        raise UnusableData(f"No column is left to train on. {listed} --keep overrides a finding.")
    X = np.ascontiguousarray(X[:, [schema.names.index(name) for name in names]])
    schema, fields = schema.only(names), list[Field]()
    for field, values in zip(schema.fields, X.T, strict=True):
        field = with_ranges(field, values, required=field.name in book.settings.required)
        if field.name == own:
            latest_day = float(np.nanmax(book.closed.columns[own].values[book.split.training]))
            field = replace(field, seen=replace(field.seen, typical=latest_day))
        fields.append(field)
    return replace(schema, fields=tuple(fields)), X


def _warnings(book: Book, schema: Schema, power: float) -> list[Finding]:
    warnings = []
    for name in schema.names:
        if (note := book.closed.columns[name].finding) and note.kind == "warning":
            warnings.append(note)
    for name in (*book.settings.required, *book.settings.directions):
        if name not in schema.names:
            why = "The config file has a rule for it, which has no effect: it is not an input."
            warnings.append(Finding(name, "warning", why))
    if power >= 0.95:
        why = (
            f"A quick model reaches an AUC of {power:.3f}, which is rare in lending. The audit "
            "can blame no column; confirm that every input is known at application."
        )
        warnings.append(Finding("(all inputs)", "warning", why))
    return warnings
