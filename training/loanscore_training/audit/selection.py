"""Choose the columns and the rows that a model may learn from.

docs/reference/audit.md gives the rules.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array
from loanscore.errors import UnusableData
from loanscore.messages import Message, Option, joined_message
from loanscore.schema.fields import DateField
from loanscore.schema.schema import Schema
from loanscore.version.audit_summary import Finding
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.first_sight import at_first_sight, excluded
from loanscore_training.audit.input_values import InputValues, input_values, profiled
from loanscore_training.audit.leaks import Leaks, find_leaks
from loanscore_training.audit.lenders_terms import lenders_terms
from loanscore_training.audit.names import leaking_families
from loanscore_training.audit.slices import Batch
from loanscore_training.audit.stand_ins import stand_ins
from loanscore_training.audit.surprises import stray_batches
from loanscore_training.data.book import Book
from loanscore_training.data.list_files import made_up_keys
from loanscore_training.settings import Settings

_MOST_LISTED = 5

_Findings = dict[str, Finding]
"""The one finding against each column that has any, by the column's name."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    inputs: InputValues
    rows: Array
    """The positions of the loans in `inputs` among the book's closed loans."""
    withheld: _Findings
    overridden: list[Finding]
    batches: list[Batch]
    """The kinds of loan that were left out for giving their outcome away."""
    quick_auc: float
    """What a quick model reaches once the leaks are gone."""


def select_inputs(book: Book, vocabulary: Vocabulary) -> Selection:
    findings = {}
    for name in _column_names(book):
        if finding := at_first_sight(name, book, vocabulary):
            findings[name] = finding

    examined, leaks = _hunt_for_leaks(book, findings)
    findings |= {name: Finding(name, "leak", why) for name, why in leaks.columns.items()}
    by_name = _by_name_alone(book, findings, vocabulary)
    findings = by_name | findings
    examined = examined.keeping_loans(leaks.is_kept)
    rows = book.split.training[leaks.is_kept]

    # The service needs the column that marks a batch, in order to refer such applications.
    marking_batches = {batch.segment.column for batch in leaks.batches}
    findings |= _unvarying(examined, but_for={*findings, *marking_batches})

    usable = [
        name
        for name in examined.schema.names
        if name not in findings or is_overridden(findings[name], book.settings)
    ]
    so_far = [*by_name.values(), *findings.values()]
    findings |= stand_ins(book, examined.only(usable), rows, findings=so_far, vocabulary=vocabulary)

    overridden = []
    withheld = {}
    for name, finding in findings.items():
        if is_overridden(finding, book.settings):
            overridden.append(finding)
        elif name not in marking_batches:
            withheld[name] = finding
    for name in book.formula_fields - {book.closed.loan_date, *withheld, *marking_batches}:
        if exclusion := excluded(name, book.settings):
            withheld[name] = exclusion
    withheld |= _needless_loan_date(examined.schema, withheld)
    inputs = examined.only([name for name in examined.schema.names if name not in withheld])

    # These are sought last, so that no rows are lost for a column that is withheld anyway.
    strays, is_kept = stray_batches(
        inputs.schema,
        inputs.of_loans,
        y=book.closed.y[rows],
        groups=book.split.groups[rows],
        keep=book.settings.keep,
    )
    return Selection(
        inputs=profiled(inputs.keeping_loans(is_kept), book),
        rows=rows[is_kept],
        withheld=withheld,
        overridden=overridden,
        batches=leaks.batches + strays,
        quick_auc=leaks.quick_auc,
    )


def _column_names(book: Book) -> list[str]:
    sheet = book.closed.sheet
    no_inputs = (*book.settings.outcome_columns, *made_up_keys(sheet))
    return [name for name in sheet.table.column_names if name not in no_inputs]


def _hunt_for_leaks(book: Book, findings: _Findings) -> tuple[InputValues, Leaks]:
    """Examine the columns that may still be used, and the known leaks, which others may follow."""
    settings = book.settings
    # The months that a loan was watched follow its outcome by design, and prove no other leak.
    known_leaks = {
        name: finding.why
        for name, finding in findings.items()
        if finding.kind == "leak" and name != settings.months and _can_be_examined(name, book)
    }
    names = [
        name
        for name in book.closed.columns
        if name not in findings or name in known_leaks or is_overridden(findings[name], settings)
    ]
    examined = input_values(book, names)
    leaks = find_leaks(
        examined.schema.fields,
        examined.of_loans,
        y=book.closed.y[book.split.training],
        groups=book.split.groups[book.split.training],
        known={name: why for name, why in known_leaks.items() if name in names},
        keep=settings.keep,
    )
    return examined, leaks


def _can_be_examined(name: str, book: Book) -> bool:
    """A date is examined as a duration, and so only beside the loan's own."""
    is_a_date = isinstance(book.closed.columns[name].field, DateField)
    return bool(book.closed.loan_date) or not is_a_date


def _by_name_alone(book: Book, findings: _Findings, vocabulary: Vocabulary) -> _Findings:
    """The weakest findings. Any other takes their place, and --inputs sets them aside."""
    settings = book.settings
    names = [name for name in _column_names(book) if name != book.closed.loan_date]
    leaks = [
        name
        for name, finding in findings.items()
        if finding.kind == "leak" and name not in settings.keep
    ]
    found = {}
    for name, why in leaking_families(names, leaks, vocabulary).items():
        found[name] = Finding(name, "leak", why)
    found |= lenders_terms(names, book, findings, vocabulary)
    return {name: finding for name, finding in found.items() if name not in settings.inputs}


def _unvarying(examined: InputValues, *, but_for: Collection[str]) -> _Findings:
    found = {}
    for name, values in zip(examined.schema.names, examined.X.T, strict=True):
        if name in but_for or name == examined.schema.loan_date:
            continue
        if len(np.unique(values)) < 2:
            found[name] = Finding(name, "unusable", "It does not vary among the training rows.")
    return found


def is_overridden(finding: Finding, settings: Settings) -> bool:
    """Whether the lender has said to use the column in spite of the finding."""
    if finding.kind == "excluded" or finding.column in (settings.weight, settings.months):
        return False
    if finding.kind == "protected":
        return finding.column in settings.use_protected
    return finding.column in settings.keep


def _needless_loan_date(schema: Schema, withheld: _Findings) -> _Findings:
    """The loan's own date is an input only if another date is counted back from it."""
    dates = [
        field
        for field in schema.fields
        if isinstance(field, DateField) and field.name not in withheld
    ]
    if not schema.loan_date or len(dates) != 1:
        return {}
    why = "It is the loan's own date, and every future date would be new to the model."
    return {schema.loan_date: Finding(schema.loan_date, "unusable", why)}


def require_an_input(selection: Selection) -> None:
    if selection.inputs.schema.fields:
        return
    reasons = [Message(f"{name}: ", finding.why) for name, finding in selection.withheld.items()]
    listed = joined_message(" ", reasons[:_MOST_LISTED])
    raise UnusableData(
        "No column is left to train on. ", listed, " ", Option("keep"), " overrides a finding."
    )
