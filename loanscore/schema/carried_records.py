"""Read the lists that applications carry with them: arrays of objects, or those as JSON text."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import InvalidApplication, quoted
from loanscore.json_text import RepeatedKeys, parse_json
from loanscore.messages import message_of
from loanscore.names import match_names, suggestion
from loanscore.schema.fields import DateField, Field
from loanscore.schema.identifiers import id_key
from loanscore.schema.lists import MOST_RECORDS, ListSchema
from loanscore.schema.records import (
    Owners,
    ParsedRecords,
    Records,
    in_order,
    known_from,
    known_records,
    last_second_of,
    real_days,
)
from loanscore.values.dates import NO_CLOCK, split_clock
from loanscore.values.numbers import is_blank

UNDATED = "is empty or a placeholder, so the record may be later than the application"
_MOST_FAULTS = 10
_MOST_CACHED_DAYS = 8192
_SAME_ID = 1.0
"""An application's own id is given this number, and so is a record's that equals it."""


class CarriedList(NamedTuple):
    """One application's records of one list."""

    numbers: list[float]
    """Each record's parsed values, one record after another."""
    logged: list[dict[str, Any]]
    """The records as they were sent, with only the fields that the log keeps."""


class CarriedReader:
    def __init__(self, schema: ListSchema) -> None:
        self._schema = schema
        dates = [field for field in schema.fields if isinstance(field, DateField)]
        others = [field for field in schema.fields if not isinstance(field, DateField)]
        self._date_readers = [(field.name, _date_reader_of(field)) for field in dates]
        self._parsers = [(field.name, field.parse) for field in others]

        # A record's numbers are its other fields, then three for each date, and then its ids.
        columns = {field.name: column for column, field in enumerate(others)}
        columns |= {field.name: len(others) + 3 * at for at, field in enumerate(dates)}
        self._value_columns = [columns[name] for name in schema.names]
        self._day_columns = [columns[name] for name in schema.timed]
        self._first_id = len(others) + 3 * len(dates)
        self._needed_date = None if schema.may_be_undated else columns[str(schema.date)]

        self._record_ids = [name for _, name in schema.own_ids]
        self._wanted = list(dict.fromkeys([*schema.names, *self._record_ids, *schema.logged]))
        self._keys_of = lru_cache(maxsize=16)(self._matched_keys)

    def read(self, sent: object, application: Mapping[str, Any]) -> CarriedList | None:
        """Parse one list, or raise its faults. None means that the list is unknown."""
        records = self._as_array(sent)
        if records is None:
            return None
        own_ids = [id_key(application.get(name)) for name, _ in self._schema.own_ids]
        numbers: list[float] = []
        logged = []
        faults: dict[str, str] = {}
        for place, record in enumerate(records):
            try:
                kept = self._kept_fields(record)
                numbers += self._numbers_of(kept, own_ids)
                logged.append(kept)
            except (KeyError, ValueError):
                faults |= self._faults_of(record, f"{self._schema.name}[{place}]")
                if len(faults) >= _MOST_FAULTS:
                    break
        if faults:
            raise InvalidApplication(faults)
        return CarriedList(numbers, logged)

    def gather(self, lists: Sequence[CarriedList | None], made_at: Floats) -> Records:
        """Put together the lists of some applications, which were made at these times."""
        schema = self._schema
        lengths = np.array([len(one.logged) if one else 0 for one in lists], np.int64)
        ends = lengths.cumsum()
        record_count = int(lengths.sum())
        numbers = chain.from_iterable(one.numbers for one in lists if one)
        width = self._first_id + len(schema.own_ids)
        matrix = np.fromiter(numbers, np.float64, record_count * width).reshape(record_count, width)

        times = np.empty((record_count, 2 * len(schema.timed)))
        for at, day in enumerate(self._day_columns):
            times[:, 2 * at : 2 * at + 2] = known_from(matrix[:, day], matrix[:, day + 1 : day + 3])
        values = matrix.take(self._value_columns, axis=1)
        parsed = ParsedRecords(values, times, ids=matrix[:, self._first_id :].copy())

        owners = Owners(
            starts=ends - lengths,
            ends=ends,
            is_unknown=np.array([one is None for one in lists], np.bool_),
            times=made_at,
            ids=np.full((len(lists), len(schema.own_ids)), _SAME_ID),
        )
        order = in_order(schema, parsed, np.repeat(np.arange(len(lists)), lengths))
        return known_records(schema, parsed, order, owners)

    def _as_array(self, sent: object) -> Sequence[object] | None:
        name = self._schema.name
        if isinstance(sent, str):
            if is_blank(sent):
                return None
            try:
                sent = parse_json(sent.encode())
            except ValueError as error:
                fault = f"is text that is not JSON ({error})"
                raise InvalidApplication({name: fault}) from None
        if sent is None or (isinstance(sent, float) and math.isnan(sent)):
            return None
        if not isinstance(sent, list | tuple):
            fault = "must be an array of records: [] if there are none, or null if they are unknown"
            raise InvalidApplication({name: fault})
        if len(sent) > MOST_RECORDS:
            fault = f"has more than {MOST_RECORDS:,} records; send only the latest"
            raise InvalidApplication({name: fault})
        return sent

    def _matched_keys(self, keys: tuple[object, ...]) -> dict[str, str]:
        return match_names(self._wanted, [key for key in keys if isinstance(key, str)])

    def _kept_fields(self, record: object) -> dict[str, Any]:
        if not isinstance(record, dict) or type(record) is RepeatedKeys:
            raise ValueError("It is no record.")
        return {name: record[key] for name, key in self._keys_of(tuple(record)).items()}

    def _numbers_of(self, record: dict[str, Any], own_ids: list[str | None]) -> list[float]:
        numbers = [parse(record[name]) for name, parse in self._parsers]
        for name, read_date in self._date_readers:
            numbers += read_date(record[name])
        if self._needed_date is not None and math.isnan(numbers[self._needed_date]):
            raise ValueError("It has no date.")
        for name, own_id in zip(self._record_ids, own_ids, strict=True):
            is_own = own_id is not None and id_key(record.get(name)) == own_id
            numbers.append(_SAME_ID if is_own else math.nan)
        return numbers

    def _faults_of(self, record: object, place: str) -> dict[str, str]:
        """All that is wrong with a record which could not be read."""
        if not isinstance(record, dict):
            return {place: f"must be an object of named fields, and not {quoted(record)}"}
        if isinstance(record, RepeatedKeys):
            return {f"{place}.{name}": "is given more than once" for name in record.repeated}
        keys = self._keys_of(tuple(record))
        spare_keys = set(map(str, record)) - set(keys.values())
        faults = {}
        for field in self._schema.fields:
            where = f"{place}.{field.name}"
            if field.name not in keys:
                faults[where] = (
                    f"is absent{suggestion(field.name, spare_keys)}; send null for a gap"
                )
                continue
            try:
                value = field.parse(record[keys[field.name]])
            except ValueError as fault:
                faults[where] = message_of(fault)
                continue
            needs_a_date = field.name == self._schema.date and not self._schema.may_be_undated
            if needs_a_date and np.isnan(real_days(value)):
                faults[where] = UNDATED
        # A record that has failed must never be passed over in silence.
        return faults or {place: "cannot be read"}


def _date_reader_of(field: Field) -> Callable[[object], tuple[float, float, float]]:
    """What gives a date's day, and the two figures of its time."""

    # Reading a day is slow, and the records of all applicants share a few thousand of them.
    @lru_cache(maxsize=_MOST_CACHED_DAYS)
    def read_day(text: str) -> tuple[float, float, float]:
        return float(real_days(field.parse(text))), last_second_of(field, text), math.nan

    def read(sent: object) -> tuple[float, float, float]:
        day_text, clock = split_clock("" if sent is None else str(sent))
        day = read_day(day_text)
        return day if clock is NO_CLOCK else (day[0], *clock)

    return read
