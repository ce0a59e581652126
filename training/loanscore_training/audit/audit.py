"""The audit: from a book's training rows to the schema and the rows that a model may learn from."""

from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.deciding.phrasebook import Phrasebook
from loanscore.errors import InvalidSetting, UnusableData
from loanscore.messages import Option
from loanscore.schema.fields import NumberField
from loanscore.schema.schema import Schema
from loanscore.version.audit_summary import (
    AuditSummary,
    AuditWarning,
    Direction,
    DroppedRows,
    Finding,
    ListSummary,
    TapeSummary,
)
from loanscore.version.screen import Segment
from loanscore.words.loading import vocabulary_of
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.derived.adding import add_derived
from loanscore_training.audit.directions import choose_directions, directions_of_found
from loanscore_training.audit.input_rules import with_rules, with_rules_of_formulas
from loanscore_training.audit.protected import protected_mention
from loanscore_training.audit.selection import require_an_input, select_inputs
from loanscore_training.audit.slices import Batch
from loanscore_training.audit.stand_ins import read_excluded
from loanscore_training.audit.unfunded import applicants_of, never_lent_to
from loanscore_training.data.book import Book
from loanscore_training.data.closed_loans import require_enough
from loanscore_training.data.field_profiles import with_ranges
from loanscore_training.data.loans import Loans
from loanscore_training.data.named_columns import nameable
from loanscore_training.data.splitting import FOLDS, assign_folds

_FEWEST_OF_EACH = 10
"""The training rows need so many defaults and good loans, and so many groups with a default."""
_SUSPICIOUS_AUC = 0.95


@dataclass(frozen=True, kw_only=True)
class Audit:
    loans: Loans
    """The training rows, with only the inputs that may be used."""
    rows: Array
    """The positions of those loans among the book's closed loans."""
    segments: tuple[Segment, ...]
    """The kinds of application that are to be referred."""
    withheld: list[Finding]
    overridden: list[Finding]
    """Findings that `--keep` or `--use-protected` set aside."""
    warnings: list[Finding]
    dropped: list[DroppedRows]
    directions: list[Direction]
    gaps_that_mean_never: list[AuditWarning]
    never_lent_to: list[AuditWarning]
    undescribed: list[str]
    withheld_codes: dict[str, list[float]]
    """The bureau codes in withheld columns, which a strategy's rules may still name."""
    lists: list[ListSummary]
    from_lists: list[str]
    """The inputs that rest on a list."""
    tape: TapeSummary | None

    @property
    def schema(self) -> Schema:
        return self.loans.schema

    def gives_outcome_away(self, X: Floats) -> Bools:
        """Whether each parsed row is of a kind that was left out of training for that reason."""
        is_of_the_kind = np.zeros(len(X), dtype=bool)
        for segment in self.segments:
            if not segment.unfunded:
                is_of_the_kind |= segment.holds(X[:, self.schema.names.index(segment.column)])
        return is_of_the_kind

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
            undescribed=self.undescribed,
            withheld_codes=self.withheld_codes,
            derived=self.schema.derived,
            lists=self.lists,
            tape=self.tape,
        )


def audit(book: Book) -> Audit:
    """Choose the inputs and the rows to train on, and give each input its rules."""
    settings = book.settings
    _require_enough_to_cross_validate(book)
    vocabulary = vocabulary_of(settings)
    derived = add_derived(book, select_inputs(book, vocabulary), vocabulary)
    selection = derived.selection
    require_an_input(selection)
    inputs = selection.inputs

    # An input that was found has its direction already, and its name is no guide to its meaning.
    named = inputs.only([name for name in inputs.schema.names if name not in derived.found])
    y = book.closed.y[selection.rows]
    directions = choose_directions(named.schema, named.of_loans, y, settings, vocabulary)
    directions += directions_of_found(derived.found, settings)
    schema, gaps_that_mean_never = with_rules(
        inputs.schema, inputs.X, directions, settings, vocabulary
    )
    schema = with_rules_of_formulas(schema, derived.from_lists, derived.found, settings)
    gaps_that_mean_never = [
        gap for gap in gaps_that_mean_never if gap.column not in derived.from_lists
    ]
    loans = _loans(book, schema, inputs.of_loans, selection.rows)
    loans = replace(loans, fold_choices=derived.fold_choices)

    segments = tuple(batch.segment for batch in selection.batches)
    unfunded = {}
    if book.applicants:
        unfunded = never_lent_to(loans, inputs.of_applicants)
        segments += tuple(unfunded)
        loans = replace(loans, applicants=applicants_of(loans, inputs.of_applicants, segments))

    return Audit(
        loans=loans,
        rows=selection.rows,
        segments=segments,
        withheld=[
            selection.withheld[name]
            for name in nameable(book.closed.sheet, settings)
            if name in selection.withheld
        ],
        overridden=selection.overridden,
        warnings=_warnings(book, schema, vocabulary, selection.quick_auc),
        dropped=book.dropped + [_dropped_batch(batch) for batch in selection.batches],
        directions=directions,
        gaps_that_mean_never=gaps_that_mean_never,
        never_lent_to=list(unfunded.values()),
        undescribed=Phrasebook(schema, settings.reasons).undescribed(),
        withheld_codes={
            name: codes
            for name in book.closed.sheet.table.column_names
            if name in selection.withheld and (codes := _written_codes(book, name))
        },
        lists=derived.lists,
        from_lists=derived.from_lists,
        tape=book.tape,
    )


def _require_enough_to_cross_validate(book: Book) -> None:
    y = book.closed.y[book.split.training]
    require_enough(y, "The training part of the table", least=_FEWEST_OF_EACH)

    # Related rows stay in one fold, so a few large groups would leave folds empty.
    groups = book.split.groups[book.split.training]
    fold_sizes = np.bincount(assign_folds(y, groups, seed=0), minlength=FOLDS)
    groups_with_a_default = len(set(groups[y == 1]))
    if not fold_sizes.all() or groups_with_a_default < _FEWEST_OF_EACH:
        raise UnusableData(
            f"The training rows form only {len(set(groups)):,} groups that share an id or repeat "
            "each other: too few to cross-validate. Check that ",
            Option("id"),
            " names each loan or borrower.",
        )


def _loans(book: Book, schema: Schema, X: Floats, rows: Array) -> Loans:
    y = book.closed.y[rows]
    weight = book.closed.weight
    return Loans(
        schema=schema,
        X=X,
        y=y,
        groups=book.split.groups[rows],
        amounts=_amounts(book, rows),
        weight=None if weight is None else weight[rows],
    )


def _amounts(book: Book, rows: Array) -> Floats | None:
    """The sum lent in each of these loans, if the lender has named its column."""
    business = book.settings.business
    if not business:
        return None
    amount = book.closed.columns[business.amount]
    if not isinstance(amount.field, NumberField) or not (amount.values > 0).any():
        raise InvalidSetting(f"business.amount: {business.amount} does not hold sums of money.")
    return np.asarray(amount.values[rows])


def _dropped_batch(batch: Batch) -> DroppedRows:
    why = f"{batch.evidence} They were left out, and such applications are referred."
    return DroppedRows(batch.rows, why)


def _warnings(
    book: Book, schema: Schema, vocabulary: Vocabulary, quick_auc: float
) -> list[Finding]:
    warnings = []
    for name in schema.names:
        if name in schema.derived:
            continue
        finding = book.closed.columns[name].finding
        if finding and finding.kind == "warning":
            warnings.append(finding)
        is_allowed = name in book.settings.use_protected
        if not is_allowed and (why := protected_mention(name, vocabulary)):
            warnings.append(Finding(name, "warning", why))
    for name in (*book.settings.required, *book.settings.directions):
        if name not in schema.names:
            why = "The config file has a rule for it, which has no effect: it is not an input."
            warnings.append(Finding(name, "warning", why))
    if quick_auc >= _SUSPICIOUS_AUC:
        why = (
            f"A quick model reaches an AUC of {quick_auc:.3f}, which is rare in lending. The audit "
            "can blame no column; confirm that every input is known at application."
        )
        warnings.append(Finding("(all inputs)", "warning", why))
    return warnings


def _written_codes(book: Book, name: str) -> list[float]:
    """A column's bureau codes, as callers would send them."""
    column = book.closed.columns.get(name) or read_excluded(book, name)
    if column is None:
        return []
    values = column.values[book.split.training]
    if not isinstance(column.field, NumberField) or np.isnan(values).all():
        return []

    field = with_ranges(column.field, values, required=False)
    assert isinstance(field, NumberField)
    reading = field.reading
    placeholders = {placeholder for _, placeholder in (*reading.words, *reading.moved)}
    unmoved = [code for code in reading.codes if code not in placeholders]
    moved = [code for code, _ in reading.moved]
    return sorted(unmoved + moved)
