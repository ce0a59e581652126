"""A lender's table with its outcomes read, its columns recognised and its test rows set aside."""

from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.names import match_names
from loanscore.schema.identifiers import id_key
from loanscore.schema.lists import ListSchema
from loanscore.tables.sheet import Sheet
from loanscore.version.audit_summary import DroppedRows, TapeSummary
from loanscore.words.loading import vocabulary_of
from loanscore_training.data import splitting
from loanscore_training.data.applied import ApplicantTable, values_in, with_applicants
from loanscore_training.data.closed_loans import ClosedLoans, read_closed_loans
from loanscore_training.data.dictionary import with_descriptions
from loanscore_training.data.formula_names import fields_of_formulas
from loanscore_training.data.list_joins import joined_lists
from loanscore_training.data.named_columns import spelt_as_in
from loanscore_training.data.observation import observe
from loanscore_training.data.taped import TapedLoans, follow
from loanscore_training.data.whole_lives import WholeLives, whole_lives
from loanscore_training.settings import Settings


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """The test rows, as the lender's table has them."""

    sheet: Sheet
    y: Array
    weight: Floats | None


@dataclass(frozen=True, kw_only=True)
class Split:
    """Which of the closed loans are trained on, and which rows are the test."""

    groups: Array
    """A number for each closed loan. Loans that repeat each other, or share an id or a list's
    key, have the same."""
    training: Array
    """The positions of the closed loans that may be trained on."""
    test: HeldOut


@dataclass(frozen=True, kw_only=True)
class Book:
    """All that the audit and the training know of the lender's tables."""

    settings: Settings
    """The settings, with every column named as the table spells it."""
    closed: ClosedLoans
    split: Split
    applicants: ApplicantTable | None
    dropped: list[DroppedRows]
    """Every row that was left out on the way here, and why."""
    lists: dict[str, ListSchema]
    """How each list joins the loans."""
    formula_fields: frozenset[str]
    """The columns that the lender's formulas name."""
    tape: TapeSummary | None
    """How the outcomes were worked out, if a tape gave them."""
    also_on_the_tape: frozenset[str]
    """The table's columns that may be copies of those that gave the outcomes."""
    whole_lives: WholeLives | None
    """Every loan's life, if the months are known. `closed.rows` are the closed loans' places."""

    def applied(self, name: str) -> Floats | None:
        """The applicants' values of a column, or None if no table of applicants has it."""
        return self.applicants.values.get(name) if self.applicants else None

    def tested_on(self, is_test: Bools) -> "Book":
        """The same book, with these of its closed loans as the test rows."""
        split = Split(
            groups=self.split.groups,
            training=np.flatnonzero(~is_test),
            test=_held_out(self.closed, is_test),
        )
        return replace(self, split=split)


def open_book(
    sheet: Sheet, settings: Settings, test: Sheet | None = None, applicants: Sheet | None = None
) -> Book:
    """Read a table of loans. Without a `test` table, some of its own loans are the test rows."""
    followed = None
    not_followed: list[DroppedRows] = []
    if isinstance(sheet, TapedLoans):
        followed = follow(sheet, with_descriptions(sheet, settings))
        settings = settings.model_copy(update={"id": followed.id_column})
        sheet = followed.judged_loans
        not_followed += followed.dropped
    if isinstance(test, TapedLoans):
        followed_test = follow(test, with_descriptions(test, settings))
        test = followed_test.judged_loans
        not_followed += followed_test.dropped

    settings = with_descriptions(sheet, spelt_as_in(sheet, settings))
    formula_fields = fields_of_formulas(sheet, settings)
    closed = read_closed_loans(
        sheet, settings, only_mature=test is None, formula_fields=formula_fields
    )
    lists = joined_lists(closed, settings)
    applicant_table = None
    if applicants is not None:
        columns, applicant_table = with_applicants(closed.columns, applicants)
        closed = replace(closed, columns=columns)

    customers = [_ids(closed.sheet, name) for name in _customer_columns(closed, lists, settings)]
    if test is None:
        split, dropped_in_splitting = _split_own_rows(closed, settings, customers)
    else:
        split, dropped_in_splitting = _split_with_test_table(closed, test, settings)
        split = replace(split, groups=_merged(split.groups, customers))
    dropped = [
        *_left_out_in_reading(
            sheet, test, applicants, *(one.sheet for one in sheet.lists.values())
        ),
        *not_followed,
        *closed.unjudged,
        *dropped_in_splitting,
    ]
    return Book(
        settings=settings,
        closed=closed,
        split=split,
        applicants=applicant_table,
        dropped=[rows for rows in dropped if rows.count],
        lists=lists,
        formula_fields=formula_fields,
        tape=followed.summary if followed else None,
        also_on_the_tape=followed.also_on_the_tape if followed else frozenset(),
        whole_lives=whole_lives(sheet, closed, settings, followed.lives if followed else None),
    )


def _customer_columns(
    closed: ClosedLoans, lists: dict[str, ListSchema], settings: Settings
) -> list[str]:
    """The columns that say whose a loan is, if there are lists. One person's lists are alike."""
    if not lists:
        return []
    vocabulary = vocabulary_of(settings)
    of_people = [
        name
        for name, column in closed.columns.items()
        if column.finding
        and column.finding.kind == "identifier"
        and vocabulary.is_about(vocabulary.anyone, name)
    ]
    return [*of_people, *(schema.key for schema in lists.values() if schema.key)]


def _merged(groups: Array, customers: list[Array]) -> Array:
    return splitting.related(len(groups), [groups, *customers]) if customers else groups


def _left_out_in_reading(*sheets: Sheet | None) -> list[DroppedRows]:
    return [
        DroppedRows(part.rows, part.sentence(sheet.source))
        for sheet in sheets
        if sheet is not None
        for part in sheet.left_out
    ]


def _split_own_rows(
    closed: ClosedLoans, settings: Settings, customers: list[Array]
) -> tuple[Split, list[DroppedRows]]:
    """Test on the latest loans under --date, and otherwise on a stratified sample.

    A customer's earlier loan may be trained on when a later one is tested, as it will be in use.
    """
    repeats = _groups(closed, settings, test=None)
    groups = _merged(repeats, customers)
    if settings.date:
        is_test = splitting.latest(closed.columns[settings.date].values)
    else:
        places = splitting.shuffled_places(closed.y, groups, settings.seed)
        is_test = places < splitting.TEST_SHARE
    is_related = np.isin(repeats, repeats[is_test])
    split = Split(
        groups=groups, training=np.flatnonzero(~is_related), test=_held_out(closed, is_test)
    )
    return split, [_related_to_the_test(is_related & ~is_test)]


def _split_with_test_table(
    closed: ClosedLoans, table: Sheet, settings: Settings
) -> tuple[Split, list[DroppedRows]]:
    observed = observe(table, settings, closed.meanings)
    test = HeldOut(
        sheet=table.take(np.flatnonzero(observed.closed)),
        y=observed.outcome[observed.closed].astype(np.int64),
        weight=observed.weights(settings),
    )
    groups, test_groups = np.split(_groups(closed, settings, test=test.sheet), [len(closed.y)])
    is_related = np.isin(groups, test_groups)
    split = Split(groups=groups, training=np.flatnonzero(~is_related), test=test)
    open_count = int((~observed.closed).sum())
    still_open = DroppedRows(open_count, "They are test rows that are still open.")
    return split, [still_open, _related_to_the_test(is_related)]


def _held_out(closed: ClosedLoans, is_test: Bools) -> HeldOut:
    return HeldOut(
        sheet=closed.sheet.take(np.flatnonzero(is_test)),
        y=closed.y[is_test],
        weight=None if closed.weight is None else closed.weight[is_test],
    )


def _related_to_the_test(is_dropped: Bools) -> DroppedRows:
    why = "They repeat a test row or share its id, so they cannot also be trained on."
    return DroppedRows(int(is_dropped.sum()), why)


def _groups(closed: ClosedLoans, settings: Settings, *, test: Sheet | None) -> Array:
    """Group numbers for the closed loans, followed by those of the rows of `test`."""
    sheets = [closed.sheet] if test is None else [closed.sheet, test]
    keys = []
    contents = _contents(closed, settings, test)
    if contents:
        keys.append(splitting.fingerprints(contents))
    if settings.id:
        keys.append(np.concatenate([_ids(sheet, settings.id) for sheet in sheets]))
    rows = sum(len(sheet) for sheet in sheets)
    return splitting.related(rows, keys)


def _contents(closed: ClosedLoans, settings: Settings, test: Sheet | None) -> list[Floats]:
    """The columns in which two rows must agree to repeat each other, with the test's rows last."""
    contents = []
    for name, column in closed.columns.items():
        is_unusable = column.finding is not None and column.finding.kind != "warning"
        if is_unusable or name in (settings.id, settings.weight):
            continue
        test_values = np.empty(0) if test is None else values_in(test, column)
        if test_values is not None:
            contents.append(np.concatenate([column.values, test_values]))
    return contents


def _ids(sheet: Sheet, name: str) -> Array:
    found = match_names([name], sheet.table.column_names)
    cells = sheet.table[found[name]].to_pylist() if found else [None] * len(sheet)
    return np.array([id_key(cell) for cell in cells], dtype=object)
