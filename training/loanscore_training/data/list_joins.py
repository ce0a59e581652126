"""Work out how each list joins the loans: by which key, and as of which date."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from loanscore.arrays import Bools
from loanscore.errors import InvalidSetting, UnusableData
from loanscore.messages import Option
from loanscore.names import find_column, match_names
from loanscore.schema.fields import DateField
from loanscore.schema.filed_records import Ids
from loanscore.schema.lists import ListSchema
from loanscore.tables.sheet import ListFile
from loanscore.version.settings import ListSettings
from loanscore.words.loading import vocabulary_of
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.data.closed_loans import ClosedLoans
from loanscore_training.data.list_files import own_columns
from loanscore_training.data.recognition import Recognised
from loanscore_training.data.record_fields import is_named_an_end, read_records
from loanscore_training.settings import Settings

_RECORDS_EXAMINED = 20_000
_MOST_DAYS_TO_POST = 7
_MOST_UNDATED = 0.05
_MOST_DAYS_TO_LEND = 180
_FEWEST_IDS = 20
_LEAST_VARIETY = 0.02
"""A key has at least so many different values for each loan. A product's id has fewer."""
_MOST_ROWS_OF_ONE_LOAN = 2
_LEAST_ON_ONE_DAY = 0.9
_LEAST_FOUND_UNDER_ANOTHER_NAME = 0.3


def joined_lists(closed: ClosedLoans, settings: Settings) -> dict[str, ListSchema]:
    """Each list's schema. Of its fields it has only the date, since the audit reads the others."""
    vocabulary = vocabulary_of(settings)
    return {
        name: _Join(name, file, closed, settings, vocabulary).schema()
        for name, file in closed.sheet.lists.items()
    }


class _Join:
    def __init__(
        self,
        name: str,
        file: ListFile,
        closed: ClosedLoans,
        settings: Settings,
        vocabulary: Vocabulary,
    ) -> None:
        self._name = name
        self._file = file
        self._closed = closed
        self._settings = settings
        self._said = settings.lists.get(name, ListSettings())
        self._vocabulary = vocabulary
        self._columns = own_columns(file)
        self._loans_columns = closed.sheet.table.column_names
        self._ids = cache(lambda column: Ids.of(file.sheet.column(column)))
        if not len(file.sheet):
            raise UnusableData(f"The list {name} has no records, in {file.sheet.source}.")
        step = len(file.sheet) // _RECORDS_EXAMINED + 1
        self._sample = file.sheet.take(np.arange(0, len(file.sheet), step))

    def schema(self) -> ListSchema:
        date = self._date()
        schema = ListSchema(name=self._name)
        if date:
            schema = replace(schema, fields=(date,), date=date.name)
        if not self._said.all_known:
            schema = replace(schema, as_of=self._as_of())
        key = self._key(schema.date)
        return replace(schema, key=key, own_ids=self._own_ids(key, schema.date))

    def _stop(self, why: str, remedy: str) -> InvalidSetting:
        return InvalidSetting(f"{why} Under [lists.{self._name}] in your config file, {remedy}.")

    def _in_list(self, column: str, setting: str) -> str:
        return find_column(column, self._columns, f"lists.{self._name}.{setting}")

    def _date(self) -> DateField | None:
        """The field that says when a record came to exist."""
        names = [self._in_list(self._said.date, "date")] if self._said.date else self._columns
        columns = read_records(self._name, self._sample, names, self._settings).values()
        found = [column for column in columns if isinstance(column.field, DateField)]
        if not self._said.date:
            found = self._likeliest([one for one in found if not self._is_a_birth(one.field.name)])
        dates = [column.field for column in found if isinstance(column.field, DateField)]
        if len(dates) == 1:
            return dates[0]
        if self._said.all_known:
            return None
        if dates:
            listed = ", ".join(date.name for date in dates)
            raise self._stop(
                f"It is not plain which date of the list {self._name} says when a record came to "
                f"exist. It has: {listed}.",
                'name that column with date = "NAME"',
            )
        raise self._stop(
            f"The list {self._name} has no date, so records from after an application cannot be "
            "left out.",
            'name its date with date = "NAME". If every record was known, as it stands, when its '
            "loan was applied for, write all_known = true",
        )

    def _likeliest(self, dates: list[Recognised]) -> list[Recognised]:
        """Those of a list's dates that may say when a record came to exist."""
        vocabulary = self._vocabulary
        # One day for all the records is that of the export.
        dates = [one for one in dates if len(np.unique(one.values)) > 1] or dates
        beginnings = [one for one in dates if not is_named_an_end(one.field.name, vocabulary)]
        # An instalment comes to count when it falls due.
        in_advance = vocabulary.records.in_advance
        due_dates = [one for one in dates if vocabulary.is_about(in_advance, one.field.name)]
        dates = beginnings or due_dates or dates
        # A payment is made on one day and posted on another. It is surely known by the later.
        if dates and (np.ptp([one.values for one in dates], axis=0) <= _MOST_DAYS_TO_POST).all():
            return [max(dates, key=lambda one: one.values.mean())]
        return dates

    def _is_a_birth(self, date: str) -> bool:
        return self._vocabulary.names(self._vocabulary.attributes["birth"], date)

    def _as_of(self) -> str:
        closed = self._closed
        if self._said.as_of:
            return self._said.as_of
        if closed.loan_date:
            return self._date_of_application(closed.loan_date)
        dates = [name for name, own in closed.columns.items() if isinstance(own.field, DateField)]
        found = f" Its dates are: {', '.join(dates)}." if dates else ""
        raise self._stop(
            f"No column of {closed.sheet.source} is plainly the date of the application, so "
            f"records of the list {self._name} from after it cannot be left out.{found}",
            'name that column with as_of = "NAME". If every record was known, as it stands, when '
            "its loan was applied for, write all_known = true",
        )

    def _date_of_application(self, loan_date: str) -> str:
        """The loan's own date may be the day on which it was paid out, some time after that."""
        columns = self._closed.columns
        days_before = {loan_date: 0.0}
        for name, column in columns.items():
            is_named_so = self._vocabulary.names(self._vocabulary.loan_dates["applied"], name)
            if is_named_so and isinstance(column.field, DateField):
                days = columns[loan_date].values - column.values
                if np.isnan(days).mean() < _MOST_UNDATED and np.nanmean(days) < _MOST_DAYS_TO_LEND:
                    days_before.setdefault(name, float(np.nanmean(days)))
        return max(days_before, key=days_before.__getitem__)

    def _key(self, date: str | None) -> str | None:
        """The loans' name for the key. A list that came in their own cells needs none."""
        if self._file.key:
            return None
        if self._said.key:
            key = find_column(self._said.key, self._loans_columns, f"lists.{self._name}.key")
            self._require_a_match(key, self._in_list(key, "key"))
            return key

        shared = self._shared_ids()
        if not shared:
            raise self._stop(
                f"{self._file.sheet.source} shares no column of ids with the loans.",
                'name the column that joins them with key = "NAME". It must have that name in both',
            )
        # The finest id is the key, unless it only finds each loan's own record in its history.
        matching = [name for name, own in shared.items() if self._matches(name, own).any()]
        histories = [
            name for name in matching if not self._finds_one_loan(name, shared[name], date)
        ]
        key = next(iter(histories or matching[::-1] or shared))
        self._require_a_match(key, shared[key])
        return key

    def _shared_ids(self) -> dict[str, str]:
        """The list's name for each of the loans' ids that it has too, with the finest first."""
        shared = match_names(self._loans_columns, self._columns)
        finest_first = sorted(filter(self._is_a_fine_id, shared), key=self._variety, reverse=True)
        return {name: shared[name] for name in finest_first}

    def _variety(self, name: str) -> int:
        return len(self._closed.sheet.table[name].unique())

    def _is_a_fine_id(self, name: str) -> bool:
        """Whether a column of the loans tells customers or loans apart, and not just products."""
        fewest = max(_FEWEST_IDS, _LEAST_VARIETY * len(self._closed.y))
        return self._is_an_id(name) and self._variety(name) > fewest

    def _is_an_id(self, name: str) -> bool:
        column = self._closed.columns.get(name)
        is_found = bool(column and column.finding and column.finding.kind == "identifier")
        is_named_so = self._vocabulary.names(self._vocabulary.identifiers["sure"], name)
        return is_found or is_named_so or name == self._settings.id

    def _matches(self, name: str, name_in_list: str) -> Bools:
        """Whether each record has an id that some loan has."""
        ids = self._ids(name_in_list)
        numbers = ids.numbers_of(self._closed.sheet.column(name))
        return np.isin(ids.numbers, numbers[numbers >= 0])

    def _require_a_match(self, key: str, name_in_list: str) -> None:
        if self._matches(key, name_in_list).any():
            return
        examples = [
            next(iter(sheet.column(name).text.drop_null().to_pylist()[:1]), "")
            for sheet, name in ((self._closed.sheet, key), (self._file.sheet, name_in_list))
        ]
        raise UnusableData(
            f"No loan has a record in the list {self._name}. The loans' {key} is like "
            f"{examples[0]!r}, and the list's like {examples[1]!r}. Write them alike."
        )

    def _finds_one_loan(self, name: str, name_in_list: str, date: str | None) -> bool:
        """Whether an id leads from a loan to a row or two of one day, and to no history."""
        rows = np.flatnonzero(self._matches(name, name_in_list))
        ids = self._ids(name_in_list).numbers[rows]
        if not len(rows) or len(rows) >= _MOST_ROWS_OF_ONE_LOAN * len(np.unique(ids)):
            return False
        if not date:
            return True
        days = pd.Series(self._file.sheet.table[date].take(rows).to_numpy())
        return bool((days.groupby(ids).nunique() <= 1).mean() >= _LEAST_ON_ONE_DAY)

    def _own_ids(self, key: str | None, date: str | None) -> tuple[tuple[str, str], ...]:
        """The pairs of columns by which a loan is found in its own history."""
        loan_id = self._settings.id
        if self._said.loan_id:
            name_in_list = self._in_list(self._said.loan_id, "loan_id")
            name = match_names([name_in_list], self._loans_columns).get(name_in_list, loan_id)
            if not name:
                raise InvalidSetting(
                    f"lists.{self._name}.loan_id: the loans have no column {name_in_list}. Name "
                    "their own id with ",
                    Option("id"),
                    ".",
                )
            return ((name, name_in_list),)

        pairs = {name: own for name, own in self._shared_ids().items() if name != key}
        for name in filter(self._is_a_fine_id, self._loans_columns):
            if name not in (key, self._file.key, *pairs):
                pairs |= self._under_another_name(name, key)
        return tuple(pair for pair in pairs.items() if self._finds_one_loan(*pair, date))

    def _under_another_name(self, loan_id: str, key: str | None) -> Mapping[str, str]:
        """A column of the list in which many loans find their own id, beside their own key."""
        key = key or self._name
        key_in_list = self._file.key or self._in_list(key, "key")
        keys = self._ids(key_in_list)
        loans = self._closed.sheet
        loans_keys = keys.numbers_of(loans.column(key))
        own_ids = Ids.of(loans.column(loan_id))
        for name in self._columns:
            # A few of a column's cells show whether it is worth indexing them all.
            if name == key_in_list or (own_ids.numbers_of(self._sample.column(name)) < 0).all():
                continue
            ids = self._ids(name)
            key_of_id = np.full(len(ids.distinct) + 1, -1)
            key_of_id[ids.numbers] = keys.numbers
            loans_ids = ids.numbers_of(loans.column(loan_id))
            is_found = (loans_ids >= 0) & (key_of_id[loans_ids] == loans_keys)
            if is_found.mean() >= _LEAST_FOUND_UNDER_ANOTHER_NAME:
                return {loan_id: name}
        return {}
