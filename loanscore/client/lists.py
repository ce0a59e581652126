"""Give each row of a frame of applications its records, from frames of their own."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from loanscore.client.bodies import plain
from loanscore.errors import InvalidSetting, UnreadableTable, quoted
from loanscore.names import name_key

if TYPE_CHECKING:
    import pandas as pd

_WHOLE_NUMBER_AS_FLOAT = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")


def key_in_schema(name: str, application_schema: Mapping[str, Any]) -> str:
    """The column by which training joined a list, from the service's JSON Schema."""
    properties = application_schema.get("properties", {})
    described = {name_key(own): about for own, about in properties.items()}
    key = described.get(name_key(name), {}).get("x-key")
    if not key:
        raise InvalidSetting(
            f"The live version has no key for a list named {quoted(name)}. Check the name, or give "
            "the column that joins it as key=."
        )
    return str(key)


def with_list(frame: pd.DataFrame, name: str, records: pd.DataFrame, key: str) -> pd.DataFrame:
    """A row with no key has an unknown list, and a key with no record has an empty one."""
    import pandas as pd

    if not isinstance(records, pd.DataFrame):
        kind = type(records).__name__
        raise UnreadableTable(f"Give the list {name} as a pandas data frame, not a {kind}.")
    if name_key(name) in (name_key(str(heading)) for heading in frame.columns):
        raise InvalidSetting(f"The data frame has the list {name} in a column. Give it once.")

    own_keys = _keys_in(frame, key, "The data frame")
    owners = _keys_in(records, key, f"The list {name}")
    wanted = set(own_keys) - {None}
    places = [place for place, owner in enumerate(owners) if owner in wanted]
    records_of = defaultdict(list)
    for place, record in zip(places, plain(records.iloc[places]), strict=True):
        records_of[owners[place]].append(record)

    lists = [None if own is None else records_of[own] for own in own_keys]
    joined = frame.copy(deep=False)
    joined[name] = pd.Series(lists, dtype=object).to_numpy()
    return joined


def _keys_in(frame: pd.DataFrame, key: str, source: str) -> list[str | None]:
    headings = [heading for heading in frame.columns if heading == key]
    headings = headings or [one for one in frame.columns if name_key(str(one)) == name_key(key)]
    if len(headings) != 1:
        raise UnreadableTable(f"{source} must have one column {quoted(key)}, to join the list by.")
    return [_id_key(plain(value)) for value in frame[headings[0]]]


def _id_key(value: object) -> str | None:
    """As in training, `4711`, `4711.0` and ` 4711 ` are one key, and `007` and `7` are two."""
    text = "" if value is None else str(value).strip()
    whole_number = _WHOLE_NUMBER_AS_FLOAT.fullmatch(text)
    return whole_number[1] if whole_number else text or None
