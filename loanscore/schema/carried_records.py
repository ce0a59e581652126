"""Read the lists that applications carry with them: arrays of objects, or those as JSON text."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import InvalidApplication, quoted
from loanscore.json_text import RepeatedKeys, parse_json
from loanscore.messages import message_of
from loanscore.names import match_names, suggestion
from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.schema.identifiers import id_key
from loanscore.schema.iso_dates import iso_texts
from loanscore.schema.lists import MOST_RECORDS, ListSchema
from loanscore.schema.records import (
    Owners,
    ParsedRecords,
    Records,
    in_order,
    known_records,
    last_second_of,
    real_days,
    set_known_from,
)
from loanscore.values.dates import NO_CLOCK, split_clock
from loanscore.values.numbers import is_blank

UNDATED = "is empty or a placeholder, so the record may be later than the application"
_MOST_FAULTS = 10
_MOST_CACHED_VALUES = 8192
_SIGNS_OF_A_FAULT = (KeyError, TypeError, ValueError)
"""These are raised by an absent field, by an array or object as a value, and by any other."""
_SAME_ID = 1.0
"""An application's own id is given this number, and so is a record's that equals it."""


class CarriedList(NamedTuple):
    """One application's records of one list."""

    parsed: ParsedRecords
    logged: list[dict[str, Any]]
    """The records as they were sent, with only the fields that the log keeps."""


class _Keys(NamedTuple):
    """How a record's keys differ from the names that the list wants."""

    respelt: dict[str, str]
    """The key that stands for each name which the record spells otherwise."""
    unwanted: list[object]


class CarriedReader:
    def __init__(self, schema: ListSchema) -> None:
        self._schema = schema
        self._readers = [_reader_of(field) for field in schema.fields]
        record_ids = [name for _, name in schema.own_ids]
        self._wanted = list(dict.fromkeys([*schema.names, *record_ids, *schema.logged]))
        self._keys_of = lru_cache(maxsize=16)(self._compared_keys)
        self._no_records = ParsedRecords.blank(schema, 0)

    def read(self, sent: object, application: Mapping[str, Any]) -> CarriedList | None:
        """Parse one list, or raise its faults. None means that the list is unknown."""
        records = self._as_array(sent)
        if records is None:
            return None
        try:
            kept = self._kept_fields(records)
            return CarriedList(self._parsed(kept, application), kept)
        except _SIGNS_OF_A_FAULT:
            raise InvalidApplication(self._faults_among(records)) from None

    def gather(self, lists: Sequence[CarriedList | None], made_at: Floats) -> Records:
        """Put together the lists of some applications, which were made at these times."""
        schema = self._schema
        lengths = np.array([len(one.logged) if one else 0 for one in lists], np.int64)
        ends = lengths.cumsum()
        parts = [self._no_records, *(one.parsed for one in lists if one)]
        parsed = ParsedRecords(*map(np.concatenate, zip(*parts, strict=True)))
        owners = Owners(
            starts=ends - lengths,
            ends=ends,
            is_unknown=np.array([one is None for one in lists], np.bool_),
            times=made_at,
            ids=np.full((len(lists), len(schema.own_ids)), _SAME_ID),
        )
        order = in_order(schema, parsed, np.arange(len(lists), dtype=np.int32).repeat(lengths))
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

    def _matched_keys(self, keys: Iterable[object]) -> dict[str, str]:
        return match_names(self._wanted, [key for key in keys if isinstance(key, str)])

    def _compared_keys(self, keys: tuple[object, ...]) -> _Keys:
        matched = self._matched_keys(keys)
        return _Keys(
            respelt={name: key for name, key in matched.items() if name != key},
            unwanted=[key for key in keys if key not in matched],
        )

    def _kept_fields(self, records: Sequence[Any]) -> list[dict[str, Any]]:
        """Copies of the records, which have only the wanted fields, under the list's own names."""
        if any(
            kind is RepeatedKeys or not issubclass(kind, dict) for kind in set(map(type, records))
        ):
            raise ValueError("Something is no record.")
        kept = []
        for keys, alike in groupby(records, key=tuple):
            copies = list(map(dict.copy, alike))
            respelt, unwanted = self._keys_of(keys)
            for name, key in respelt.items():
                for record in copies:
                    record[name] = record[key]
            for unwanted_key in unwanted:
                for record in copies:
                    del record[unwanted_key]
            kept += copies
        return kept

    def _parsed(
        self, records: list[dict[str, Any]], application: Mapping[str, Any]
    ) -> ParsedRecords:
        """Parse the records a field at a time. It stops at the first fault, and words none."""
        schema = self._schema
        parsed = ParsedRecords.blank(schema, len(records))
        for place, (name, read) in enumerate(zip(schema.names, self._readers, strict=True)):
            figures = read(map(itemgetter(name), records))
            parsed.values[:, place] = figures[0]
            if name in schema.timed:
                set_known_from(parsed.times, schema.timed.index(name), figures)
        if not schema.may_be_undated and np.isnan(parsed.times[:, 0]).any():
            raise ValueError("A record has no date.")
        for place, (name, name_in_list) in enumerate(schema.own_ids):
            own_id = id_key(application.get(name))
            ids = (id_key(record.get(name_in_list)) for record in records)
            parsed.ids[:, place] = [_SAME_ID if own_id and one == own_id else np.nan for one in ids]
        return parsed

    def _faults_among(self, records: Sequence[object]) -> dict[str, str]:
        """The first few faults of a list that could not be read."""
        faults: dict[str, str] = {}
        for place in self._bad_places(records, range(len(records))):
            faults |= self._faults_of(records[place], f"{self._schema.name}[{place}]")
            if len(faults) >= _MOST_FAULTS:
                break
        return faults

    def _bad_places(self, records: Sequence[object], places: range) -> Iterator[int]:
        """Find the records that cannot be read, in their order, by halving the list."""
        with suppress(*_SIGNS_OF_A_FAULT):
            self._parsed(self._kept_fields(records[places.start : places.stop]), application={})
            return
        if len(places) == 1:
            yield places.start
            return
        middle = len(places) // 2
        yield from self._bad_places(records, places[:middle])
        yield from self._bad_places(records, places[middle:])

    def _faults_of(self, record: object, place: str) -> dict[str, str]:
        """All that is wrong with a record which could not be read."""
        if not isinstance(record, dict):
            return {place: f"must be an object of named fields, and not {quoted(record)}"}
        if isinstance(record, RepeatedKeys):
            return {f"{place}.{name}": "is given more than once" for name in record.repeated}
        keys = self._matched_keys(record)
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


def _reader_of(field: Field) -> Callable[[Iterable[object]], Floats]:
    """What parses a field's cells into a row of values. For dates, two rows of times follow."""
    if isinstance(field, DateField):
        return _DateReader(field).read
    parse = field.parse
    if isinstance(field, CategoryField):
        # The records of all applicants share a few categories, and an unusual one is slow to read.
        parse = lru_cache(maxsize=_MOST_CACHED_VALUES, typed=True)(parse)
    return lambda cells: np.fromiter(map(parse, cells), np.float64)[np.newaxis]


class _DateReader:
    def __init__(self, field: DateField) -> None:
        self._field = field
        # Reading a day is slow, and the records of all applicants share a few thousand of them.
        self._day_of = lru_cache(maxsize=_MOST_CACHED_VALUES)(self._read_day)

    def read(self, cells: Iterable[object]) -> Floats:
        """The dates in the form that `set_known_from` takes."""
        texts = ["" if cell is None else str(cell) for cell in cells]
        dates = np.full((3, len(texts)), np.nan) if self._field.whole_months else iso_texts(texts)
        others = np.isnan(dates[0]).nonzero()[0].tolist()
        if others:
            dates.T[others] = [self._read_one(texts[at]) for at in others]
        return dates

    def _read_one(self, text: str) -> tuple[float, float, float]:
        day_text, clock = split_clock(text)
        day, last_second = self._day_of(day_text)
        return (day, last_second, math.nan) if clock is NO_CLOCK else (day, *clock)

    def _read_day(self, text: str) -> tuple[float, float]:
        return float(real_days(self._field.parse(text))), last_second_of(self._field, text)
