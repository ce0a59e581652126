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
)
from loanscore.values.dates import NO_CLOCK, read_clock, split_clock
from loanscore.values.numbers import is_blank

UNDATED = "is empty, so nobody can tell whether the record is earlier than the application"
_MOST_FAULTS = 10
_MOST_CACHED_DAYS = 8192
_SAME_ID = 1.0
"""An application's own id is given this number, and so is a record's that equals it."""


class CarriedList(NamedTuple):
    """One application's records of one list."""

    numbers: list[float]
    """Each record's values, then its clocks and then its ids, one record after another."""
    logged: list[dict[str, Any]]
    """The records as they were sent, with only the fields that the log keeps."""


class CarriedReader:
    def __init__(self, schema: ListSchema) -> None:
        self._schema = schema
        self._parsers = [_parser_of(field) for field in schema.fields]
        self._time_readers = [
            (name, _time_reader_of(schema.fields[schema.names.index(name)]))
            for name in schema.timed
        ]
        self._record_ids = [name for _, name in schema.own_ids]
        self._wanted = list(dict.fromkeys([*schema.names, *self._record_ids, *schema.logged]))
        self._keys_of = lru_cache(maxsize=16)(self._matched_keys)
        self._width = len(schema.fields) + 2 * len(schema.timed) + len(schema.own_ids)
        self._needed_date = None if schema.may_be_undated else schema.names.index(str(schema.date))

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
        matrix = np.fromiter(numbers, np.float64, record_count * self._width)
        matrix = matrix.reshape(record_count, self._width)

        first_clock = len(schema.fields)
        first_id = first_clock + 2 * len(schema.timed)
        times = matrix[:, first_clock:first_id].copy()
        for at, name in enumerate(schema.timed):
            pair = slice(2 * at, 2 * at + 2)
            times[:, pair] = known_from(matrix[:, schema.names.index(name)], times[:, pair])
        parsed = ParsedRecords(matrix[:, :first_clock].copy(), times, matrix[:, first_id:].copy())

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
        if self._needed_date is not None and math.isnan(numbers[self._needed_date]):
            raise ValueError("It has no date.")
        for name, read_time in self._time_readers:
            numbers += read_time(str(record[name]))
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
                is_a_gap = math.isnan(field.parse(record[keys[field.name]]))
            except ValueError as fault:
                faults[where] = message_of(fault)
                continue
            if is_a_gap and field.name == self._schema.date and not self._schema.may_be_undated:
                faults[where] = UNDATED
        return faults


def clock_of(sent: object) -> tuple[float, float]:
    """The time of day and the time zone of a date as it was sent."""
    text = str(sent)
    return read_clock(split_clock(text)[1]) if ":" in text else NO_CLOCK


def _time_reader_of(field: Field) -> Callable[[str], tuple[float, float]]:
    @lru_cache(maxsize=_MOST_CACHED_DAYS)
    def of_a_bare_date(text: str) -> tuple[float, float]:
        return last_second_of(field, text), math.nan

    return lambda text: clock_of(text) if ":" in text else of_a_bare_date(text)


def _parser_of(field: Field) -> tuple[str, Callable[[object], float]]:
    if not isinstance(field, DateField):
        return field.name, field.parse
    # Reading a date is slow, and the records of all applicants share a few thousand days.
    parse_day = lru_cache(maxsize=_MOST_CACHED_DAYS)(field.parse)

    def parse(value: object) -> float:
        if type(value) is not str:
            return field.parse(value)
        return parse_day(split_clock(value)[0] if ":" in value else value)

    return field.name, parse
