"""Bring each loan's rows together, in flat memory, however long the tape and whatever its order.

A loan is then matched, summed up and written once, and not once for each of its months.
"""

import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_ROWS_IN_MEMORY = 250_000
_ROWS_PER_READ = 2000
_ROWS_PER_PAGE = 100_000
_KEYS_PER_PAGE = 10_000
_ORDER = [("key", "ascending"), ("row", "ascending")]


class RowSorter:
    """Sorts tables by their columns `key` and `row`. What does not fit in memory waits in files.

    Those files have no names, so nothing is left of them however the process ends.
    """

    def __init__(self) -> None:
        self._waiting: list[pa.Table] = []
        self._files: list[IO[bytes]] = []

    def add(self, rows: pa.Table) -> None:
        if len(rows):
            self._waiting.append(rows)
        if sum(map(len, self._waiting)) > _ROWS_IN_MEMORY:
            self._write_a_run()

    def pages(self) -> Iterator[pa.Table]:
        """All the rows in order. The rows of one key are never on two pages."""
        if self._files and self._waiting:
            self._write_a_run()
        if self._files:
            stretches = _merged([_batches_in(file) for file in self._files])
        else:
            stretches = iter([_sorted(self._waiting)] if self._waiting else [])
        for stretch in stretches:
            starts = starts_of_keys(stretch)[::_KEYS_PER_PAGE]
            for start, end in pairwise([*starts, len(stretch)]):
                yield stretch[start:end]

    def close(self) -> None:
        for file in self._files:
            file.close()

    def _write_a_run(self) -> None:
        run = _sorted(self._waiting)
        self._waiting = []
        self._files.append(file := tempfile.TemporaryFile())  # noqa: SIM115
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(file, run.schema, options=options) as writer:
            writer.write_table(run, max_chunksize=_ROWS_PER_READ)


def starts_of_keys(rows: pa.Table) -> list[int]:
    """The position of each key's first row, in rows that are sorted."""
    keys = rows["key"]
    is_new = pc.not_equal(keys[1:], keys[:-1]).to_numpy()
    return [0, *(np.flatnonzero(is_new) + 1).tolist()]


def _sorted(parts: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(parts).sort_by(_ORDER)


def _batches_in(file: IO[bytes]) -> Iterator[pa.Table]:
    file.seek(0)
    return (pa.Table.from_batches([batch]) for batch in pa.ipc.open_stream(file))


def _merged(runs: list[Iterator[pa.Table]]) -> Iterator[pa.Table]:
    """Merge sorted runs into sorted stretches, each of which has all the rows of its keys."""
    read: list[pa.Table] = []
    # For each run that may have more, this is the last key that has been read from it.
    reached = dict.fromkeys(range(len(runs)), "")
    new_rows = 0
    while reached:
        hindmost = min(reached, key=reached.__getitem__)
        batch = next(runs[hindmost], None)
        if batch is None:
            del reached[hindmost]
            continue
        read.append(batch)
        reached[hindmost] = batch["key"][-1].as_py()
        new_rows += len(batch)
        if new_rows >= _ROWS_PER_PAGE:
            rows = pa.concat_tables(read)
            is_whole = pc.less(rows["key"], min(reached.values()))
            read, new_rows = [rows.filter(pc.invert(is_whole))], 0
            if len(whole := rows.filter(is_whole)):
                yield _sorted([whole])
    if sum(map(len, read)):
        yield _sorted(read)
