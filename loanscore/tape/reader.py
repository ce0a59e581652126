"""Read a tape, a block at a time, into typed columns. A bad row spoils no other."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from loanscore.arrays import Bools, Floats, Ints
from loanscore.errors import UnreadableTable, quoted
from loanscore.messages import Interface
from loanscore.names import suggestion
from loanscore.schema.notation import SettledNotation
from loanscore.tables.sheet import Sheet
from loanscore.tape.block import Block
from loanscore.tape.default_rule import DefaultRule
from loanscore.tape.fields import AS_OF_DAY, BOOKED_ON, MONTH_COUNT, number_fields
from loanscore.tape.headings import headings_of, unclaimed_arrears
from loanscore.tape.json_rows import sheet_of_objects
from loanscore.tape.rates import RateScale
from loanscore.tape.rows import Figures, Status, TapeRows, last_day_of, month_of
from loanscore.tape.settings import COLUMNS, TapeSettings
from loanscore.tape.statuses import Meaning
from loanscore.values.dates import read_date

_MOST_NAMES_LISTED = 40
_NEEDS_MONTH_ZERO = (
    "the months count back from one that the tape does not name; say which under [tape], as in "
    'month_zero = "2024-03"'
)
_EXPLAIN_THE_STATUS = (
    "is no status that is known; list it under [tape], as open, repaid or written_off"
)


class _Statuses(NamedTuple):
    """What the statuses of a block's rows mean, with an entry for each row."""

    status: Ints
    days: Floats
    is_behind: Bools
    is_only_closed: Bools
    unknown: Counter[str]
    assumed: Counter[str]


class TapeReader:
    """Reads one file or one request. What a block settles, such as a notation, holds later too."""

    def __init__(
        self,
        settings: TapeSettings,
        *,
        interface: Interface = Interface.PYTHON,
        may_count_back: bool = False,
    ) -> None:
        """Rows' errors are worded for the users of `interface`.

        Months that count back from an unnamed one mean something only within their own file. They
        are errors unless `may_count_back` is set.
        """
        self._settings = settings
        self._interface = interface
        self._may_count_back = may_count_back
        self._rule = DefaultRule(settings)
        self._glossary = self._rule.glossary()
        self._rates = RateScale(settings.rates)
        self._settled: SettledNotation = {}
        self._counts_back = settings.months_ago

    def read(self, block: Sheet | Sequence[object]) -> TapeRows:
        """Read a block of a table, or a list of JSON objects.

        A table that lacks a column which is needed raises `UnreadableTable`.
        """
        if isinstance(block, Sheet):
            return self._read(block, self.headings(block), nulls_are_blank=True)
        names = {name: None for row in block if isinstance(row, dict) for name in row}
        self._require_no_unclaimed_arrears(names, "The tape")
        sheet = sheet_of_objects(block, self._settings, self._rule)
        headings = {name: name for name in sheet.table.column_names}
        return self._read(sheet, headings, nulls_are_blank=False)

    def headings(self, sheet: Sheet) -> dict[str, str]:
        """The table's own heading for each column that is read."""
        present = sheet.table.column_names
        others = [name for name in self._rule.names if name not in COLUMNS]
        headings = headings_of(self._settings, present, others)
        it_has = f"It has: {', '.join(present[:_MOST_NAMES_LISTED])}"
        for column, name in self._settings.named_columns.items():
            if name and column not in headings:
                raise UnreadableTable(
                    f"{sheet.source} has no column {name!r}{suggestion(name, present)}, which "
                    f"[tape] gives as its {column}. {it_has}"
                )
        if not headings.keys() & {"id", "decision_id"}:
            raise UnreadableTable(
                f"{sheet.source} does not say which loan each row is about. Name that column under "
                f'[tape] in the config file, as in id = "ACCT_NO". {it_has}'
            )
        if "as_of" not in headings:
            raise UnreadableTable(
                f"{sheet.source} does not say which month each row is about. Name that column "
                f'under [tape] in the config file, as in as_of = "MONTH". {it_has}'
            )
        if lacking := self._rule.lacking(headings):
            listed = " or ".join(f"{name!r}{suggestion(name, present)}" for name in lacking)
            raise UnreadableTable(
                f"{sheet.source} could not show any default. A default is "
                f"{self._settings.default_when!r}, and it has no column {listed}. Name its own "
                f"columns under [tape] in the config file, or change default_when. {it_has}"
            )
        self._require_no_unclaimed_arrears(present, sheet.source)
        return headings

    def _require_no_unclaimed_arrears(self, present: Iterable[str], source: str) -> None:
        """Otherwise only the statuses would be read, and most defaults would go unseen."""
        heading = unclaimed_arrears(self._settings, present)
        if heading and "days_past_due" in self._rule.names and heading not in self._rule.names:
            raise UnreadableTable(
                f"{source} has no column days_past_due, but it has {heading!r}. If that counts "
                f'days, write days_past_due = "{heading}" under [tape] in the config file. If the '
                'tape has no such days, write days_past_due = "".'
            )

    def _read(self, sheet: Sheet, headings: dict[str, str], *, nulls_are_blank: bool) -> TapeRows:
        fields = number_fields("," if sheet.notation.semicolons else ".")
        all_fields = [*self._rule.own_fields, *fields.values(), AS_OF_DAY, BOOKED_ON]
        block = Block(sheet, headings, all_fields, self._settled, self._interface)

        ids = block.ids("id")
        decision_ids = block.ids("decision_id")
        has_neither = pc.and_(ids.is_null(), decision_ids.is_null()).to_numpy(zero_copy_only=False)
        block.reject(has_neither, "id" if block.has("id") else "decision_id", "is missing")

        day, month_count = self._months(block)
        booked_on = block.values(BOOKED_ON)
        block.reject(month_of(day) < month_of(booked_on), "as_of", "is before the loan was booked")

        numbers = {name: block.values(field) for name, field in fields.items()}
        for name in ("amount", "rate", "term"):
            block.reject(numbers[name] < 0, name, "cannot be negative")
        # Some systems blank a closed loan's terms with zeros.
        for name in ("amount", "term"):
            numbers[name] = np.where(numbers[name] == 0, np.nan, numbers[name])
        numbers["rate"] = self._rates_of(block, numbers["rate"])

        statuses = self._statuses(block)
        # A loan that closed with a loss was not repaid.
        closed_with_a_loss = statuses.is_only_closed & (numbers["loss"] > 0)
        status = np.where(closed_with_a_loss, Status.WRITTEN_OFF, statuses.status)
        has_days = np.full(len(block), block.has("days_past_due"))
        if not nulls_are_blank:
            has_days = block.cells("days_past_due").cells.is_valid().to_numpy()
        blank_is_none = has_days & ~statuses.is_behind & (status != Status.WRITTEN_OFF)
        numbers["days_past_due"] = _days(numbers["days_past_due"], statuses.days, blank_is_none)

        # The glossary has judged the statuses, which may be numbers in some rows and not in others.
        others = {
            field.name: block.values(field, forgiving=field.name == "status")
            for field in self._rule.own_fields
        }
        in_default = self._rule.holds(numbers | others, status)
        status = np.where(_is_paid_down(status, numbers) & ~in_default, Status.REPAID, status)

        self._settled = block.notation.settled
        return TapeRows(
            ids=ids,
            decision_ids=decision_ids,
            lines=sheet.lines,
            figures=Figures(
                day=day,
                month_count=month_count,
                booked_on=booked_on,
                status=status.astype(np.int8),
                in_default=in_default,
                **numbers,
            ),
            errors=dict(sorted(block.errors.items())),
            unknown_statuses=statuses.unknown,
            codes_taken_as_open=statuses.assumed,
        )

    def _months(self, block: Block) -> tuple[Floats, Floats]:
        """Each row's day, or else its count of months."""
        day = block.values(AS_OF_DAY)
        texts, positions = block.cells("as_of").distinct
        count = np.array([MONTH_COUNT.parse(text) for text in texts], np.float64)[positions]
        block.reject(np.isnan(day) & np.isnan(count), "as_of", "is missing")
        if self._settings.months_ago:
            count = 0 - np.abs(count)

        if month_zero := self._settings.month_zero:
            zero = month_of(np.array([read_date(month_zero)[True]], np.float64))
            day = np.where(np.isnan(count), day, last_day_of(zero + count))
            return day, np.full(len(block), np.nan)
        # One negative number among months on book is a slip, and says nothing of the zeros.
        self._counts_back |= bool((count < 0).sum() > (count > 0).sum())
        if not self._counts_back:
            block.reject(count < 0, "as_of", "months on book cannot be negative")
        elif self._may_count_back:
            block.reject(count > 0, "as_of", "is above 0, and the other months count back from 0")
        else:
            block.reject(~np.isnan(count), "as_of", _NEEDS_MONTH_ZERO)
        return day, count

    def _rates_of(self, block: Block, written: Floats) -> Floats:
        has_sign = pc.fill_null(pc.match_substring(block.cells("rate").text, "%"), False)
        return self._rates.fractions(written, has_percent_sign=has_sign.to_numpy())

    def _statuses(self, block: Block) -> _Statuses:
        texts, positions = block.cells("status").distinct
        counts = np.bincount(positions, minlength=len(texts)).tolist()
        meanings = []
        unknown = Counter[str]()
        assumed = Counter[str]()
        is_unknown = np.zeros(len(texts), bool)
        for place, text in enumerate(texts):
            meaning = self._glossary.meaning(text)
            if meaning is None:
                is_unknown[place] = True
                unknown[str(text)] += counts[place]
            elif meaning.is_assumed:
                assumed[str(text)] += counts[place]
            meanings.append(meaning or Meaning(Status.UNSAID))
        for row in np.flatnonzero(is_unknown[positions]).tolist():
            text = texts[positions[row]]
            block.reject_row(row, "status", f"{quoted(text)} {_EXPLAIN_THE_STATUS}")
        return _Statuses(
            status=np.array([one.status for one in meanings], np.int8)[positions],
            days=np.array([one.days for one in meanings], np.float64)[positions],
            is_behind=np.array([one.is_behind for one in meanings], bool)[positions],
            is_only_closed=np.array([one.is_only_closed for one in meanings], bool)[positions],
            unknown=unknown,
            assumed=assumed,
        )


def _days(written: Floats, of_status: Floats, blank_is_none: Bools) -> Floats:
    """The days past due: as they are written, or else as the status implies."""
    days = np.where(np.isnan(written), of_status, written)
    days = np.where(np.isnan(days) & blank_is_none, 0.0, days)
    # A loan that is paid ahead is not past due.
    return np.asarray(np.maximum(days, 0))


def _is_paid_down(status: Ints, numbers: dict[str, Floats]) -> Bools:
    """The rows with no status that show a repayment. A card, which has no term, stays open at 0."""
    has_a_term = ~np.isnan(numbers["term"])
    has_no_loss = ~(numbers["loss"] > 0)
    return np.asarray(
        (status == Status.UNSAID) & (numbers["balance"] == 0) & has_a_term & has_no_loss
    )
