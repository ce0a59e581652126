"""Read the lists that applications carry with them: arrays of objects, or those as JSON text."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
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
from loanscore.schema.fields import DateField, Field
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
_MOST_CACHED_DAYS = 8192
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
        self._date_readers = {
            field.name: _date_reader_of(field)
            for field in schema.fields
            if isinstance(field, DateField)
        }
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
        except (KeyError, ValueError):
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
        """Parse the records a field at a time. Any fault raises KeyError or ValueError."""
        schema = self._schema
        parsed = ParsedRecords.blank(schema, len(records))
        for place, field in enumerate(schema.fields):
            cells = map(itemgetter(field.name), records)
            if not isinstance(field, DateField):
                parsed.values[:, place] = list(map(field.parse, cells))
                continue
            dates = self._dates(field, list(cells))
            parsed.values[:, place] = dates[0]
            if field.name in schema.timed:
                set_known_from(parsed.times, schema.timed.index(field.name), dates)
        if not schema.may_be_undated and np.isnan(parsed.times[:, 0]).any():
            raise ValueError("A record has no date.")
        for place, (name, name_in_list) in enumerate(schema.own_ids):
            own_id = id_key(application.get(name))
            ids = (id_key(record.get(name_in_list)) for record in records)
            parsed.ids[:, place] = [_SAME_ID if own_id and one == own_id else np.nan for one in ids]
        return parsed

    def _dates(self, field: DateField, cells: list[object]) -> Floats:
        """Some dates, in the form that `set_known_from` takes."""
        texts = ["" if cell is None else str(cell) for cell in cells]
        dates = np.full((3, len(texts)), np.nan) if field.whole_months else iso_texts(texts)
        read_date = self._date_readers[field.name]
        for at in np.isnan(dates[0]).nonzero()[0].tolist():
            dates[:, at] = read_date(texts[at])
        return dates

    def _faults_among(self, records: Sequence[object]) -> dict[str, str]:
        """The first few faults of a list that could not be read."""
        faults: dict[str, str] = {}
        for place, record in enumerate(records):
            try:
                self._parsed(self._kept_fields([record]), application={})
            except (KeyError, ValueError):
                faults |= self._faults_of(record, f"{self._schema.name}[{place}]")
            if len(faults) >= _MOST_FAULTS:
                break
        return faults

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


def _date_reader_of(field: Field) -> Callable[[str], tuple[float, float, float]]:
    """What gives a date's day, and the two figures of its time."""

    # Reading a day is slow, and the records of all applicants share a few thousand of them.
    @lru_cache(maxsize=_MOST_CACHED_DAYS)
    def read_day(text: str) -> tuple[float, float, float]:
        return float(real_days(field.parse(text))), last_second_of(field, text), math.nan

    def read(text: str) -> tuple[float, float, float]:
        day_text, clock = split_clock(text)
        day = read_day(day_text)
        return day if clock is NO_CLOCK else (day[0], *clock)

    return read
