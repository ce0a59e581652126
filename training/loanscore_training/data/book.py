"""A lender's table with its outcomes read, its columns recognised and its test rows set aside."""

from dataclasses import dataclass, field, replace

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.errors import InvalidSetting, UnusableData
from loanscore.names import find_column, match_names
from loanscore.schema.fields import DateField
from loanscore.schema.identifiers import id_key
from loanscore.tables.sheet import Sheet
from loanscore.values.dates import iso_date
from loanscore.version.summary import DroppedRows
from loanscore_training.data import splitting
from loanscore_training.data.applied import values_in, with_applicants
from loanscore_training.data.grouping import count_column
from loanscore_training.data.logged import LoggedLoans
from loanscore_training.data.observation import Meanings, Observed, observe
from loanscore_training.data.recognition import Recognised, recognise
from loanscore_training.data.target import open_values, outcome_values
from loanscore_training.settings import FieldSettings, Settings
from loanscore_training.words.vocabulary import Vocabulary, load_vocabulary

LEAST_OF_EACH = 15
"""Enough for two in the test rows and each of five folds, and for SMOTE's five neighbours."""
MOST_COLUMNS = 2000
_MOST_WEIGHTS = 8
_LISTS = ("inputs", "exclude", "keep", "protected", "use_protected", "required")


@dataclass(frozen=True)
class Book:
    """Closed loans only."""

    settings: Settings
    """With every column named as the table spells it."""
    sheet: Sheet
    columns: dict[str, Recognised]
    y: Array
    groups: Array
    training: Array
    """The rows of `sheet` that may be trained on."""
    test_sheet: Sheet
    test_y: Array
    loan_date: str | None
    dropped: list[DroppedRows]
    meanings: Meanings
    weight: Floats | None = None
    test_weight: Floats | None = None
    applicants: Sheet | None = None
    applied: dict[str, Floats] = field(default_factory=dict)
    """The applicants' values, for the columns that their table has."""
    vintages: tuple[Observed, Floats | None] | None = None
    """Under a horizon: all loans, the young ones too, and their dates."""

    def tested_on(self, held: Bools) -> "Book":
        """With these of its own rows as the test rows."""
        return replace(
            self,
            training=np.flatnonzero(~held),
            test_sheet=self.sheet.take(np.flatnonzero(held)),
            test_y=self.y[held],
            test_weight=None if self.weight is None else self.weight[held],
        )


def open_book(
    sheet: Sheet, settings: Settings, test: Sheet | None = None, applicants: Sheet | None = None
) -> Book:
    book = _closed_loans(sheet, _spelt_as_in(sheet, settings), applicants, by_date=test is None)
    settings = book.settings
    if test is None:
        groups = _groups(book.sheet, None, book.columns, settings)
        days = book.columns[settings.date].values if settings.date else None
        testing = _test_rows(book.y, groups, days, settings)
        book, held = book.tested_on(testing), groups[testing]
    else:
        observed = observe(test, settings, book.meanings)
        note = DroppedRows(int((~observed.closed).sum()), "They are test rows that are still open.")
        book = replace(
            book,
            test_sheet=test.take(np.flatnonzero(observed.closed)),
            test_y=observed.outcome[observed.closed].astype(np.int64),
            test_weight=observed.weights(settings),
            dropped=[*book.dropped, note],
        )
        groups, held = np.split(
            _groups(book.sheet, book.test_sheet, book.columns, settings), [len(book.y)]
        )
    training = np.flatnonzero(~np.isin(groups, held))
    why = "They repeat a test row or share its id, so they cannot also be trained on."
    repeated = DroppedRows(len(book.training) - len(training), why)
    dropped = [*_left_out_in_reading(sheet, test, applicants), *book.dropped, repeated]
    return replace(book, groups=groups, training=training, dropped=[d for d in dropped if d.count])


def _left_out_in_reading(*sheets: Sheet | None) -> list[DroppedRows]:
    return [
        DroppedRows(part.rows, part.sentence(sheet.source))
        for sheet in sheets
        if sheet is not None
        for part in sheet.left_out
    ]


def _closed_loans(
    sheet: Sheet, settings: Settings, applicants: Sheet | None, *, by_date: bool
) -> Book:
    """A book in which every row is still a training row."""
    if not sheet:
        raise UnusableData(f"{sheet.source} has a header but no rows.")
    if isinstance(sheet, LoggedLoans):
        sheet.require_outcomes()
    target = sheet.column(settings.target)
    meanings = outcome_values(settings.target, target, settings.bad, settings.good)
    observed = everyone = observe(sheet, settings, meanings)
    unjudged = observed.dropped(settings, open_values(target, meanings[0] | meanings[1]))
    if isinstance(sheet, LoggedLoans):
        unjudged = replace(unjudged, why=sheet.why_unjudged)
    closed, dropped = observed.closed, [unjudged]
    check = f"that {settings.months} is in months" if settings.horizon else "--bad and --good"
    require_enough(observed.outcome[closed], sheet.source, check=check)
    names = [name for name in sheet.table.column_names if name != settings.target]
    declared = dict(settings.fields)
    if settings.date:
        declared[settings.date] = declared.get(settings.date, FieldSettings()).model_copy(
            update={"kind": "date"}
        )
    columns = {c.field.name: c for c in recognise(sheet, _needed(names, settings), declared)}
    loan_date = settings.date or _own_date(columns, load_vocabulary(settings.vocabulary))
    vintages = (
        (everyone, columns[loan_date].values if loan_date else None) if settings.horizon else None
    )
    if settings.date and by_date:
        mature, note = _mature(columns[settings.date], closed, settings)
        closed, observed = closed & mature, observed.take(mature)
        dropped.append(note)
        require_enough(everyone.outcome[closed], f"The mature part of {sheet.source}")
    y, applied = everyone.outcome[closed].astype(np.int64), dict[str, Floats]()
    if not closed.all():
        sheet = sheet.take(np.flatnonzero(closed))
        columns = {name: replace(c, values=c.values[closed]) for name, c in columns.items()}
    require_no_weight(columns, y, settings)
    require_no_count(sheet, columns, settings)
    if applicants is not None:
        columns, applied = with_applicants(columns, applicants)
    rows = np.arange(len(y))
    book = Book(settings, sheet, columns, y, rows, rows, sheet, y, loan_date, dropped, meanings)
    weight = observed.weights(settings)
    return replace(book, weight=weight, applicants=applicants, applied=applied, vintages=vintages)


def require_no_weight(
    columns: dict[str, Recognised], y: Array, settings: Settings, otherwise: str = ""
) -> None:
    """Withheld as a leak, a sample's weight would leave every probability far too high."""
    told = (settings.months, settings.benchmark, *settings.exclude, *settings.keep)
    for name, column in columns.items() if not (settings.weight or settings.base_rate) else ():
        if column.field.kind == "number" and name not in told and (column.values > 0).all():
            levels, which = np.unique(column.values, return_inverse=True)
            bad, loans = np.bincount(which, y), np.bincount(which)
            if 1 < len(levels) <= _MOST_WEIGHTS and not np.minimum(bad, loans - bad).any():
                raise UnusableData(
                    f"{name} has {len(levels)} positive values, and each is only on defaults or "
                    "only "
                    "on good loans, as a sample's weights are. If it says how many loans each row "
                    f"stands for, add --weight {name}. If not, add "
                    f"{otherwise or f'--exclude {name}'}."
                )


def require_no_count(
    sheet: Sheet, columns: dict[str, Recognised], settings: Settings, otherwise: str = ""
) -> None:
    """Without its count, a group of a thousand good loans would weigh as much as one default."""
    if settings.weight:
        return
    told = (settings.months, settings.benchmark, *settings.exclude, *settings.keep)
    numbers = [name for name, column in columns.items() if column.field.kind == "number"]
    name = count_column(sheet, settings.target, [name for name in numbers if name not in told])
    if name:
        raise UnusableData(
            f"{sheet.source} seems to have one row for each group of like loans: many rows differ "
            f"only in {settings.target} and {name}. If {name} says how many loans each row stands "
            f"for, add --weight {name}. If not, add {otherwise or f'--keep {name}'}."
        )


def require_enough(
    y: Array, where: str, least: int = LEAST_OF_EACH, *, check: str = "--bad and --good"
) -> None:
    for outcome, called in ((1, "defaults"), (0, "good loans")):
        if (found := int((y == outcome).sum())) < least:
            raise UnusableData(
                f"{where} has {found} {called} among {len(y):,} closed loans, and at least {least} "
                f"are needed. Add loans, or check {check}."
            )


def _spelt_as_in(sheet: Sheet, settings: Settings) -> Settings:
    names = sheet.table.column_names
    if len(names) > MOST_COLUMNS:
        raise UnusableData(
            f"{sheet.source} has {len(names):,} columns; the limit is {MOST_COLUMNS:,}."
        )
    target = find_column(settings.target, names, "--target")

    def other(name: str, option: str) -> str:
        if (found := find_column(name, names, option)) == target:
            raise InvalidSetting(f"{option}: {target} is the target. Name another column.")
        return found

    update: dict[str, object] = {"target": target}
    for option in ("id", "date", "weight", "months", "benchmark"):
        if name := getattr(settings, option):
            update[option] = other(name, f"--{option}")
    for option in _LISTS:
        flag = f"--{option.replace('_', '-')}"
        update[option] = tuple(other(name, flag) for name in getattr(settings, option))
    for section in ("directions", "fields"):
        update[section] = {other(k, section): v for k, v in getattr(settings, section).items()}
    if business := settings.business:
        amount = other(business.amount, "business.amount")
        update["business"] = business.model_copy(update={"amount": amount})
    return settings.model_copy(update=update)


def _needed(names: list[str], settings: Settings) -> list[str]:
    """A column that the lender has ruled out is not read, so it cannot stop the run."""
    special = {
        settings.date,
        settings.benchmark,
        settings.business and settings.business.amount,
        *settings.protected,
    }
    needed = [name for name in names if name not in settings.exclude or name in special]
    if not needed:
        raise UnusableData("The table has no column besides the target. Add the inputs.")
    return needed


def _mature(date: Recognised, closed: Bools, settings: Settings) -> tuple[Bools, DroppedRows]:
    """Under a horizon no weight could mend the latest loans, which are to be the test rows."""
    days = date.values
    if len(np.unique(days[closed & ~np.isnan(days)])) < 2:
        raise InvalidSetting(f"--date: {date.field.name} holds fewer than two different dates.")
    last = splitting.last_mature_day(days, ~closed, 0.05 if settings.horizon else 0.5)
    young = days > last
    if not young.any():
        return ~young, DroppedRows(0, "")
    return ~young, DroppedRows(
        int((young & closed).sum()),
        f"They were made after {iso_date(last)}, and {np.mean(~closed[young]):.0%} of those loans "
        "are still open, so the closed ones are no fair sample.",
    )


def earnings(book: Book, y: Array, amounts: Floats | None) -> Floats | None:
    """What each loan made or lost. One of unknown size counts as the median."""
    business = book.settings.business
    if not business or amounts is None or np.isnan(amounts).all():
        return None
    amounts = np.where(np.isnan(amounts), np.nanmedian(amounts), amounts)
    return np.asarray(amounts * np.where(y == 1, -business.loss_given_default, business.margin))


def _groups(
    sheet: Sheet, test: Sheet | None, columns: dict[str, Recognised], settings: Settings
) -> Array:
    """Group numbers for the rows of `sheet`, followed by those of `test`."""
    content = []
    for name, column in columns.items():
        if name not in (settings.id, settings.weight) and not (
            column.finding and column.finding.kind != "warning"
        ):
            more = values_in(test, column) if test is not None else np.empty(0)
            if more is not None:
                content.append(np.concatenate([column.values, more]))
    sheets = [sheet, test] if test is not None else [sheet]
    keys = [splitting.fingerprints(content)] if content else []
    if settings.id:
        ids: list[str | None] = []
        for part in sheets:
            found = match_names([settings.id], part.table.column_names)
            cells = part.table[found[settings.id]].to_pylist() if found else [None] * len(part)
            ids += map(id_key, cells)
        keys.append(np.array(ids, dtype=object))
    return splitting.related(sum(len(part) for part in sheets), keys)


def _test_rows(y: Array, groups: Array, days: Floats | None, settings: Settings) -> Bools:
    if days is not None:
        return splitting.latest(days)
    return splitting.shuffled_places(y, groups, settings.seed) < splitting.TEST_SHARE


def _own_date(columns: dict[str, Recognised], vocabulary: Vocabulary) -> str | None:
    """The column that, by its name, says when the loan was made."""
    dates = [
        name
        for name, column in columns.items()
        if isinstance(column.field, DateField) and np.isnan(column.values).mean() < 0.05
    ]
    entries = vocabulary.loan_dates.values()
    return next((n for entry in entries for n in dates if vocabulary.names(entry, n)), None)
