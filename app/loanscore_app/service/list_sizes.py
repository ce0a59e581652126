"""Size up a batch's lists before any of them is read."""

from collections.abc import Iterator, Sequence

from loanscore.json_text import estimate_cells
from loanscore.names import match_names
from loanscore.schema.schema import Schema
from loanscore.tables.list_limits import check_records
from loanscore.tables.sheet import Limits, Sheet

Block = Sheet | Sequence[object]
"""Part of a batch as it was sent: rows of a table, or JSON objects."""
_SOURCE = "The batch"


def check_lists(blocks: Sequence[Block], schema: Schema, limits: Limits) -> None:
    """Refuse a batch whose lists would take too much memory once this schema had parsed them."""
    names = [one.name for one in schema.lists]
    if not names:
        return
    records = 0
    cells = 0
    for block in blocks:
        for sent in _lists_in(block, names):
            if isinstance(sent, str):
                records += sent.count("{")
                cells += estimate_cells(sent.encode())
            elif isinstance(sent, list):
                records += len(sent)
    check_records(limits, _SOURCE, records)
    limits.check(_SOURCE, cells=cells)


def _lists_in(block: Block, names: list[str]) -> Iterator[object]:
    """Each list as it was sent: an array, JSON text, or anything else that stands in its place."""
    if isinstance(block, Sheet):
        for heading in match_names(names, block.table.column_names).values():
            yield from block.table[heading].to_pylist()
        return
    for application in block:
        if isinstance(application, dict):
            yield from (application[key] for key in match_names(names, application).values())
