"""The training loans on which lists are examined, with only the records that they could know.

So neither a test row nor a later record has any part in how a list is read, or in what is found.
"""

from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Array
from loanscore.errors import UnusableData
from loanscore.messages import Interface
from loanscore.schema.clocks import clocks_in
from loanscore.schema.filed_records import filed_records
from loanscore.schema.lists import ListSchema
from loanscore.schema.records import Records, made_at
from loanscore.tables.sheet import ListFile, Sheet
from loanscore_training.data.book import Book

_MOST_LOANS = 30_000
_MOST_RECORDS = 2_000_000
_FEWEST_LOANS = 3000
"""So many loans are examined, however long their lists are."""


@dataclass(frozen=True, kw_only=True)
class ListSample:
    book: Book
    places: Array
    """The positions of its loans among the training loans."""
    rows: Array
    """Their positions among the book's closed loans."""
    sheet: Sheet
    joined: dict[str, Records]
    """What each list gives to all the training loans."""

    @property
    def y(self) -> Array:
        return np.asarray(self.book.closed.y[self.rows])

    def records(self, schema: ListSchema) -> Records:
        """The sampled loans' records, read under a schema."""
        return _records(schema, self.sheet, self.book, self.rows)


def sample_of(book: Book, rows: Array) -> ListSample:
    """`rows` are the training loans."""
    sheet = book.closed.sheet.take(rows)
    joined = {name: _records(schema, sheet, book, rows) for name, schema in book.lists.items()}
    for name, records in joined.items():
        _require_a_record(book.lists[name], records)
    lengths = np.zeros(len(rows), np.int64)
    for records in joined.values():
        lengths += records.ends - records.starts
    places = _sampled(book.closed.y[rows], lengths)

    files = {}
    for name, records in joined.items():
        file = sheet.lists[name]
        spans = [records.known[records.starts[at] : records.ends[at]] for at in places]
        files[name] = ListFile(file.sheet.take(np.unique(np.concatenate(spans))), key=file.key)
        file.index = None
    return ListSample(
        book=book,
        places=places,
        rows=rows[places],
        sheet=replace(sheet.take(places), lists=files),
        joined=joined,
    )


def _require_a_record(schema: ListSchema, records: Records) -> None:
    if len(records.known):
        return
    left_out = records.left_out
    raise UnusableData(
        f"No training loan has a record in the list {schema.name} from before its application. "
        f"{left_out.later:,} are later, {left_out.undated:,} have no date, and {left_out.own:,} "
        f"are the loan itself. Check `date`, `as_of` and `key` under [lists.{schema.name}]."
    )


def _sampled(y: Array, lengths: Array) -> Array:
    """All the loans if they are few. Otherwise the two outcomes take turns, while both last."""
    shuffled = np.random.default_rng(0).permutation(len(y))
    is_default = y[shuffled] == 1
    turn = np.where(is_default, is_default.cumsum(), (~is_default).cumsum())
    by_turn = shuffled[np.argsort(turn, kind="stable")]
    within_the_records = int(lengths[by_turn].cumsum().searchsorted(_MOST_RECORDS, side="right"))
    return np.sort(by_turn[: np.clip(within_the_records, _FEWEST_LOANS, _MOST_LOANS)])


def _records(schema: ListSchema, sheet: Sheet, book: Book, rows: Array) -> Records:
    days = book.closed.columns[schema.as_of].values[rows] if schema.as_of else np.nan
    times = made_at(np.full(len(rows), days), clocks_in(sheet, schema.as_of))
    records, _ = filed_records(schema, sheet.lists[schema.name], sheet, times, Interface.COMMAND)
    return records
