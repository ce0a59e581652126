"""The loans of a table whose outcomes are known, with their columns recognised."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.errors import InvalidSetting, UnusableData
from loanscore.messages import Message, Option
from loanscore.tables.sheet import Sheet
from loanscore.values.dates import iso_date
from loanscore.version.audit_summary import DroppedRows
from loanscore.version.settings import FieldSettings
from loanscore.words.loading import vocabulary_of
from loanscore.words.prose import label_of
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.data.list_files import made_up_keys
from loanscore_training.data.loan_dates import named_dates, own_date
from loanscore_training.data.logged import LoggedLoans
from loanscore_training.data.observation import Observed, observe
from loanscore_training.data.recognition import Recognised, recognise
from loanscore_training.data.splitting import last_mature_day
from loanscore_training.data.target import MEANINGS_ON_A_TAPE, Meanings, open_values, outcome_values
from loanscore_training.data.unnamed_weights import require_no_count, require_no_weight
from loanscore_training.settings import Settings

_THE_OUTCOMES = Message(Option("bad"), " and ", Option("good"))
LEAST_OF_EACH = 15
"""Enough defaults, and enough good loans, for two in the test rows and in each of five folds, and
for SMOTE's five neighbours."""
_MOST_OPEN = 0.5
"""The loans of a day are mature if a smaller share of them than this is still open."""
_MOST_OPEN_UNDER_A_HORIZON = 0.05
"""It is stricter, since no weight could mend the latest loans, which are to be the test rows."""


@dataclass(frozen=True, kw_only=True)
class History:
    """Every loan of a table that is judged at a horizon, the young ones too."""

    observed: Observed
    days: Floats | None
    """When each loan was made, if the table says."""


@dataclass(frozen=True, kw_only=True)
class ClosedLoans:
    """The sheet, the columns, `y` and `weight` all have one row for each closed loan."""

    sheet: Sheet
    rows: Array
    """The loans' positions in the whole table."""
    columns: dict[str, Recognised]
    y: Array
    """1 for a default."""
    weight: Floats | None
    meanings: Meanings
    loan_date: str | None
    """The column that says when each loan was made."""
    history: History | None
    """It is kept only under a horizon."""
    unjudged: list[DroppedRows]
    """The table's other loans, and why they were left out."""

    @property
    def lent_on(self) -> Floats | None:
        """The day on which each loan was made, if the table says."""
        return self.columns[self.loan_date].values if self.loan_date else None


def read_closed_loans(
    sheet: Sheet, settings: Settings, *, only_mature: bool, formula_fields: Collection[str] = ()
) -> ClosedLoans:
    """With `only_mature` and --date, loans are left out if many of their age are still open.

    `formula_fields` are read even if the lender has excluded them.
    """
    if not sheet:
        raise UnusableData(f"{sheet.source} has a header but no rows.")
    if isinstance(sheet, LoggedLoans):
        sheet.require_outcomes()
    target = sheet.column(settings.target)
    if settings.tape:
        meanings = MEANINGS_ON_A_TAPE
    else:
        meanings = outcome_values(settings.target, target, settings.bad, settings.good)
    every_loan = observe(sheet, settings, meanings)
    still_open = every_loan.dropped(settings, open_values(target, meanings))
    if isinstance(sheet, LoggedLoans):
        still_open = replace(still_open, why=sheet.why_unjudged)
    check = _what_to_check(settings)
    require_enough(every_loan.outcome[every_loan.closed], sheet.source, check=check)

    vocabulary = vocabulary_of(settings)
    columns = _recognised_columns(sheet, settings, vocabulary, formula_fields)
    loan_date = next(iter(named_dates(settings)), None)
    loan_date = loan_date or own_date(columns, every_loan.closed, vocabulary)
    history = None
    if settings.horizon:
        days = columns[loan_date].values if loan_date else None
        history = History(observed=every_loan, days=days)

    unjudged = [still_open]
    is_kept = every_loan.closed
    to_weigh = every_loan
    if settings.date and only_mature:
        is_mature, too_young = _mature(columns[settings.date], every_loan.closed, settings)
        unjudged.append(too_young)
        is_kept = is_kept & is_mature
        to_weigh = every_loan.take(is_mature)
        require_enough(every_loan.outcome[is_kept], f"The mature part of {sheet.source}")

    y = every_loan.outcome[is_kept].astype(np.int64)
    if not is_kept.all():
        sheet = sheet.take(np.flatnonzero(is_kept))
        columns = {
            name: replace(column, values=column.values[is_kept]) for name, column in columns.items()
        }
    require_no_weight(columns, y, settings)
    require_no_count(sheet, columns, settings)
    return ClosedLoans(
        sheet=sheet,
        rows=np.flatnonzero(is_kept),
        columns=columns,
        y=y,
        weight=to_weigh.weights(settings),
        meanings=meanings,
        loan_date=loan_date,
        history=history,
        unjudged=unjudged,
    )


def _what_to_check(settings: Settings) -> str:
    """What the user should look at, if there are too few defaults or good loans."""
    if settings.tape:
        return Message(Option("default_when"), " and ", Option("horizon"))
    return f"that {settings.months} is in months" if settings.horizon else _THE_OUTCOMES


def require_enough(
    y: Array, where: str, *, least: int = LEAST_OF_EACH, check: str = _THE_OUTCOMES
) -> None:
    """Refuse too few defaults or good loans. `check` is what the user should look at."""
    for outcome, called in ((1, "defaults"), (0, "good loans")):
        found = int((y == outcome).sum())
        if found < least:
            raise UnusableData(
                f"{where} has {found} {called} among {len(y):,} closed loans, and at least {least} "
                f"are needed. Add loans, or check ",
                check,
                ".",
            )


def _recognised_columns(
    sheet: Sheet, settings: Settings, vocabulary: Vocabulary, formula_fields: Collection[str]
) -> dict[str, Recognised]:
    declared = dict(settings.fields)
    for name, (description, *_) in settings.all_descriptions().items():
        said = declared.get(name, FieldSettings())
        declared[name] = said.model_copy(
            update={"label": said.label or label_of(name, description)}
        )
    for name in named_dates(settings):
        declared[name] = declared.get(name, FieldSettings()).model_copy(update={"kind": "date"})
    names = _needed_names(sheet, settings, formula_fields)
    columns = recognise(sheet, names, declared, vocabulary)
    return {column.field.name: column for column in columns}


def _needed_names(sheet: Sheet, settings: Settings, formula_fields: Collection[str]) -> list[str]:
    """A column that the lender has excluded is not read, so that it cannot stop the run."""
    has_another_use = {settings.benchmark, *named_dates(settings), *settings.protected}
    has_another_use.update(formula_fields)
    if settings.business:
        has_another_use.add(settings.business.amount)
    unread = {*settings.outcome_columns, *made_up_keys(sheet)}
    unread |= set(settings.exclude) - has_another_use
    needed = [name for name in sheet.table.column_names if name not in unread]
    if not needed and not sheet.lists:
        raise UnusableData("The table has no column besides the target. Add the inputs.")
    return needed


def _mature(date: Recognised, is_closed: Bools, settings: Settings) -> tuple[Bools, DroppedRows]:
    """Which loans are of an age at which most have run their course, and a note on the others."""
    days = date.values
    if len(np.unique(days[is_closed & ~np.isnan(days)])) < 2:
        raise InvalidSetting(
            Option("date"), f": {date.field.name} holds fewer than two different dates."
        )
    most_open = _MOST_OPEN_UNDER_A_HORIZON if settings.horizon else _MOST_OPEN
    last_day = last_mature_day(days, ~is_closed, most_open)
    is_young = days > last_day
    if not is_young.any():
        return ~is_young, DroppedRows(0, "")
    open_share = np.mean(~is_closed[is_young])
    why = (
        f"They were made after {iso_date(last_day)}, and {open_share:.0%} of those loans "
        "are still open, so the closed ones are no fair sample."
    )
    return ~is_young, DroppedRows(int((is_young & is_closed).sum()), why)
