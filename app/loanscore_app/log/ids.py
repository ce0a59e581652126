"""The log's ids and times. A time is a number of milliseconds since 1970.

Each request gets a *stem*: the time, and a random part. An entry's id is the stem followed by a
chunk number, so ids sort by time and a batch's entries lie together. A decision's id is its
entry's id, a dash, and its row in that entry.
"""

import random
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

DAY = 86_400_000
ENTRY_ID_LENGTH = 30
_TIME_LENGTH = 11
STEM_LENGTH = 27
_LATEST_TIME = 16**_TIME_LENGTH - 1
_DECISION_ID = re.compile(r"([0-9a-f]{30})-(0|[1-9][0-9]{0,5})")


class Place(NamedTuple):
    """Where in the log a decision is. Places sort in the log's order."""

    entry_id: str
    row: int

    @property
    def decision_id(self) -> str:
        return f"{self.entry_id}-{self.row}"


def now() -> int:
    return time.time_ns() // 1_000_000


def iso_time(at: int) -> str:
    return f"{_iso_second(at // 1000)}.{at % 1000:03d}Z"


@lru_cache(maxsize=16)
def _iso_second(second: int) -> str:
    return f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%S}"


def new_stem(at: int) -> str:
    """A stem is unique, but it is no secret. Python seeds `random` afresh in each process.

    The microseconds since `at` come next, so that two requests in one millisecond keep their order.
    """
    microseconds = min(max(time.time_ns() // 1000 - 1000 * at, 0), 0xFFF)
    return f"{at:011x}{microseconds:03x}{random.getrandbits(52):013x}"


def time_bound(at: int) -> str:
    """Ids that sort below this text are from before `at`."""
    return f"{max(at, 0):011x}"


def time_span(since: datetime | None, until: datetime | None) -> tuple[int, int]:
    """The two ends as the log's times. An end that is not given leaves that side open."""
    start = _as_time(since) if since else 0
    end = _as_time(until) if until else _LATEST_TIME
    return start, end


def _as_time(moment: datetime) -> int:
    """A moment that names no zone is in UTC."""
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return min(int(1000 * seconds), _LATEST_TIME)


def time_of(any_id: str) -> int:
    return int(any_id[:_TIME_LENGTH], 16)


def stem_of(any_id: str) -> str:
    return any_id[:STEM_LENGTH]


def entry_id(stem: str, chunk: int) -> str:
    return f"{stem}{chunk:03x}"


def entry_of(decision_id: str) -> str:
    return decision_id[:ENTRY_ID_LENGTH]


def locate(decision_id: str) -> Place | None:
    """The place that a decision's id names, or None if the text is no such id."""
    match = _DECISION_ID.fullmatch(decision_id)
    return Place(match[1], int(match[2])) if match else None


def rows_by_entry(decision_ids: Iterable[str]) -> dict[str, set[int]]:
    """The rows that these ids name in each entry. A text that is no decision's id is left out."""
    rows: dict[str, set[int]] = defaultdict(set)
    for place in filter(None, map(locate, decision_ids)):
        rows[place.entry_id].add(place.row)
    return rows
