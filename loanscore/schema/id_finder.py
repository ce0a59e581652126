"""Find each application's id, under the names that lenders give it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loanscore.errors import InvalidApplication
from loanscore.names import name_key
from loanscore.schema.identifiers import (
    FAULT,
    FORM,
    Identifier,
    as_json_value,
    id_like_cells,
    is_identifier,
    looks_like_id,
)
from loanscore.tables.json_cells import JsonColumn
from loanscore.tables.sheet import Sheet


def _joined(subjects: Sequence[str], endings: Sequence[str]) -> list[str]:
    return [subject + ending for subject in subjects for ending in endings]


_PEOPLE = ("applicant", "customer", "client", "borrower")
_USUAL_NAMES = [
    "id",
    *_joined(("application", "app", "loan", *_PEOPLE), ("id", "no", "number", "ref", "reference")),
]
_NUMBERED = ("#", "id", "no", "nr", "num", "number", "ref", "reference")
_POSSIBLE_NAMES = [
    *_joined(("application", "app", "loan", "reference", "ref", "case"), _NUMBERED),
    *("application", "reference", "ref"),
    *_joined(("agreement", "contract", "account", "acct", "acc"), _NUMBERED),
    *_joined((*_PEOPLE, "member"), (*_NUMBERED, "")),
]
"""These may hold something else, such as a person's name. So each value must look like an id."""
_MOST_CACHED_KEYS = 500
_JSON_TYPES = (str, int, float)
_PLAIN_ID = r"^[!-~][ -~]{0,99}$"


def id_names(present: Iterable[str], trained: str | None, inputs: Sequence[str]) -> list[str]:
    """Those of `present` that are meant for an id. In each row, the first that is filled is it.

    `trained` is the id's name in the training table. An input is never the id.
    """
    wanted_keys = [name_key(trained or "id"), *_USUAL_NAMES]
    keys = _names_among(present, wanted_keys, taken=inputs)

    def precedence(name: str) -> tuple[int, bool]:
        is_a_variant = name not in (trained, "id")
        return wanted_keys.index(keys[name]), is_a_variant

    return sorted(keys, key=precedence)


def _names_among(
    present: Iterable[str], wanted_keys: list[str], *, taken: Sequence[str]
) -> dict[str, str]:
    """The present names that have a wanted key, and not that of a taken name, with their keys."""
    free_keys = set(wanted_keys) - set(map(name_key, taken))
    keys = {name: name_key(name) for name in present}
    return {name: key for name, key in keys.items() if key in free_keys}


class _IdNames(NamedTuple):
    """The names under which a row's id is looked for, in order."""

    certain: list[str]
    possible: list[str]
    """A value under one of these is passed over, with no error, unless it looks like an id."""


def _find_id_names(present: Sequence[str], trained: str | None, inputs: Sequence[str]) -> _IdNames:
    certain = id_names(present, trained, inputs)
    keys = _names_among(present, _POSSIBLE_NAMES, taken=[*inputs, *certain])
    possible = sorted(keys, key=lambda name: (_POSSIBLE_NAMES.index(keys[name]), name))
    return _IdNames(certain, possible)


_cached_id_names = lru_cache(maxsize=32)(_find_id_names)


def _id_names_among(
    keys: tuple[str, ...], trained: str | None, inputs: tuple[str, ...]
) -> _IdNames:
    """Callers send the same keys again and again, so the answer is kept unless they are many."""
    find = _cached_id_names if len(keys) < _MOST_CACHED_KEYS else _find_id_names
    return find(keys, trained, inputs)


def id_of_application(
    application: Mapping[str, Any], trained: str | None, inputs: tuple[str, ...]
) -> Identifier:
    """The id of a JSON object, as it was sent. One that cannot be an id is an error."""
    names = _id_names_among(tuple(application), trained, inputs)
    for name in names.certain:
        sent = application[name]
        value: Identifier = sent if type(sent) in _JSON_TYPES else as_json_value(sent)
        if value is None or (type(value) is str and not value.strip()):
            continue
        if not is_identifier(value):
            raise InvalidApplication({name: FAULT})
        return value
    for name in names.possible:
        candidate: Identifier = as_json_value(application[name])
        if looks_like_id(candidate):
            return candidate
    return None


def ids_of_objects(
    objects: Sequence[dict[str, Any]],
    present: tuple[str, ...],
    trained: str | None,
    inputs: tuple[str, ...],
) -> tuple[list[Identifier], list[int]]:
    """Each object's id, and the rows of those that cannot be one. `present` has all their keys."""
    names = _id_names_among(present, trained, inputs)
    ids: list[Identifier] = [None] * len(objects)
    unsettled_rows: Iterable[int] = range(len(objects)) if names.possible else ()
    if names.certain:
        ids = list(map(dict.get, objects, repeat(names.certain[0])))
        unsettled_rows = _rows_without_a_plain_id(JsonColumn(ids))
    faulty_rows = []
    for row in unsettled_rows:
        try:
            ids[row] = id_of_application(objects[row], trained, inputs)
        except InvalidApplication:
            ids[row] = None
            faulty_rows.append(row)
    return ids, faulty_rows


def _rows_without_a_plain_id(column: JsonColumn) -> Iterable[int]:
    """A plain id is a whole number, or a short text of ASCII that begins with no space."""
    cells = column.plain
    if cells is None or cells.type not in (pa.int64(), pa.string()):
        return range(len(column.values))
    is_plain = cells.is_valid()
    if cells.type == pa.string():
        is_plain = pc.match_substring_regex(cells, _PLAIN_ID).fill_null(False)
    return list(pc.indices_nonzero(pc.invert(is_plain)).to_pylist())


def ids_of_sheet(
    sheet: Sheet, trained: str | None, inputs: Sequence[str]
) -> tuple[pa.Array, dict[int, str]]:
    """Each row's id as text, and by row the faults of those that cannot be one."""
    if sheet.id_column:
        names = _IdNames(certain=[sheet.id_column], possible=[])
    else:
        names = _find_id_names(sheet.table.column_names, trained, inputs)
    ids = pa.nulls(len(sheet), pa.string())
    faults = {}
    for name in names.certain:
        cells = sheet.column(name).text.combine_chunks()
        is_filled = pc.not_equal(pc.utf8_trim_whitespace(cells), "")
        candidates = pc.if_else(pc.and_(ids.is_null(), is_filled), cells, None)
        is_sound = pc.match_substring_regex(candidates, f"^{FORM}$")
        for row in pc.indices_nonzero(pc.invert(is_sound)).to_pylist():
            faults[row] = f"{name}: {FAULT}"
        ids = pc.coalesce(ids, pc.if_else(is_sound, candidates, None))
        if not ids.null_count:
            break
    for name in names.possible:
        if ids.null_count:
            cells = sheet.column(name).text.combine_chunks()
            ids = pc.coalesce(ids, id_like_cells(cells))
    if faults:
        has_fault = np.isin(np.arange(len(ids)), list(faults))
        ids = pc.if_else(has_fault, None, ids)
    return ids, faults
