"""Merge a log into its backup, or a backup into the log, while the log is in use.

The target only gains, apart from what was erased or purged, which `removals` lists. An entry never
changes except by losing rows, so two copies that differ in any other way show that one is damaged.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from loanscore_app.errors import DamagedEntry
from loanscore_app.log import tables
from loanscore_app.log.attempt_index import index_after_erasure
from loanscore_app.log.attempts import row_of
from loanscore_app.log.database import Database, own
from loanscore_app.log.entries import Entry
from loanscore_app.log.ids import Place, entry_of, locate, rows_by_entry, stem_of, time_bound
from loanscore_app.log.loans.record import LoanRecord
from loanscore_app.log.loans.store import LOANS_PER_COMMIT, merge_loans, sum_up_again
from loanscore_app.log.lookup import each_entry, ids_between, of_stem, read_entries, unfinished
from loanscore_app.log.removals import (
    Removal,
    ever_purged_between,
    in_force,
    note_removals,
    removed_between,
    undo_purges,
)
from loanscore_app.log.retention import blank_rows, carry_out_removals, forget_spent_key
from loanscore_app.log.tables import applicants, entries, loan_records, removals, requests, reviews

_ENTRIES_PER_COMMIT = 500
_BYTES_PER_COMMIT = 4 << 20
_ROWS_PER_PAGE = 5000
_BYTES_LIKE_A_LOAN = _BYTES_PER_COMMIT // LOANS_PER_COMMIT
"""Copying a loan takes about as long as copying so many bytes of an entry."""


@dataclass(frozen=True, kw_only=True)
class MergeRules:
    source_is_live: bool
    """Whether the source is the log in use. Its rows win where nothing shows which is newer."""
    trust_source: bool
    """Whether the source's copy of an entry wins, if both can be read and they disagree."""
    keep_purged_from: int | None = None
    """Purged entries from this time on stay in the target. With None, no purged entry stays."""
    undo_purges: bool = False
    """Whether the purges of the entries that the source still holds are taken back."""


@dataclass
class Merged:
    decisions: int = 0
    """How many the target gained, or had mended."""
    damaged: list[DamagedEntry] = field(default_factory=list)
    """The source's entries that are damaged."""
    only_in_target: int = 0
    """In a backup: the decisions that the log lacks, though nobody purged them."""


class _Blanks(NamedTuple):
    """The rows of an entry that are blank on purpose."""

    required: set[int]
    """Those that were erased or purged, and that the target must not hold."""
    allowed: set[int]
    """Those whose purge has been undone, or that a backup keeps. Either copy may lack them."""


def merge_log(source: Database, target: Database, rules: MergeRules) -> Merged:
    """Add to the target what the source holds at this moment. It is safe to stop and repeat.

    If the source is one product's view of its log, only that product's decisions are copied.
    """
    with source.snapshot() as reading:
        return _Merge(source, reading, target.of(None), rules).run()


def count_decisions(database: Database) -> tuple[int, list[DamagedEntry]]:
    """The number of decisions that can be read, and the entries that cannot be."""
    with database.reading() as connection:
        entry_ids = connection.scalars(
            sa.select(entries.c.id).where(own(connection, entries))
        ).all()
    return _count_in(database, entry_ids)


def _count_in(database: Database, entry_ids: Sequence[str]) -> tuple[int, list[DamagedEntry]]:
    count = 0
    damaged = []
    for entry in each_entry(database, entry_ids):
        if entry.is_readable:
            count += len(entry.decision_ids())
        else:
            damaged.append(entry.damage)
    return count, damaged


class _Merge:
    def __init__(
        self, source: Database, reading: sa.Connection, target: Database, rules: MergeRules
    ) -> None:
        self._source = source
        self._reading = reading
        self._target = target
        self._rules = rules
        self._merged = Merged()
        self._unanswered = unfinished(reading)

    def run(self) -> Merged:
        # The removals come first, so that nothing which they name is copied even for a moment.
        self._copy_table(removals)
        if self._rules.undo_purges:
            for entry_ids in self._pages_of_entries():
                with self._target.removing() as writing:
                    undo_purges(writing, entry_ids)
        removed_any = carry_out_removals(
            self._target, keep_purged_from=self._rules.keep_purged_from
        )
        for entry_ids in self._pages_of_entries():
            # An entry goes in one commit with all that points at it, and no erasure comes between.
            with self._target.removing() as writing:
                self._copy_page(writing, entry_ids)
        totals = (tables.tallies, tables.superseded_totals, tables.shadows)
        for table in (*totals, tables.accesses, tables.given_keys):
            self._copy_table(table)
        if removed_any:
            self._target.scrub()
        if self._rules.source_is_live:
            self._merged.only_in_target = self._count_only_in_target()
        return self._merged

    def _pages_of_entries(self) -> Iterator[list[str]]:
        """The ids of the source's entries, as many at a time as make a short commit."""
        loan_id = loan_records.c.decision_id
        of_its_loans = sa.select(sa.func.count()).where(
            loan_id >= entries.c.id, loan_id < entries.c.id + "g"
        )
        size = (
            sa.func.length(entries.c.payload) + _BYTES_LIKE_A_LOAN * of_its_loans.scalar_subquery()
        )
        sizes = sa.select(entries.c.id, size).order_by(entries.c.id)
        sizes = sizes.where(own(self._reading, entries))
        page: list[str] = []
        page_bytes = 0
        last = ""
        while found := self._reading.execute(
            sizes.where(entries.c.id > last).limit(_ROWS_PER_PAGE)
        ).all():
            for last, own_size in found:
                if stem_of(last) not in self._unanswered:
                    page.append(last)
                    page_bytes += own_size
                if len(page) >= _ENTRIES_PER_COMMIT or page_bytes >= _BYTES_PER_COMMIT:
                    yield page
                    page, page_bytes = [], 0
        if page:
            yield page

    def _copy_page(self, writing: sa.Connection, entry_ids: list[str]) -> None:
        # The stems take in the whole of a batch that lies only partly on this page.
        first_stem, last_stem = stem_of(entry_ids[0]), stem_of(entry_ids[-1])
        purged = self._without_those_kept(
            removed_between(writing, Removal.PURGE, first_stem, last_stem)
        )
        # A purge that spares an open loan names the other rows of its entry, one by one.
        purged_rows = set(filter(locate, purged))
        purged -= purged_rows
        erased_rows = rows_by_entry(
            removed_between(writing, Removal.ERASURE, first_stem, last_stem) | purged_rows
        )
        once_purged = rows_by_entry(ever_purged_between(writing, first_stem, last_stem))

        wanted = entries.c.id.in_([name for name in entry_ids if name not in purged])
        held = {entry.id: entry for entry in read_entries(writing, wanted, lock=True)}
        for offered in read_entries(self._reading, wanted):
            erased = erased_rows[offered.id]
            blanks = _Blanks(required=erased, allowed=once_purged[offered.id] - erased)
            self._merge_entry(writing, offered, held.get(offered.id), blanks)
        present = set(writing.scalars(sa.select(entries.c.id).where(wanted)))
        # Merging may have found erasures of long ago, which had not been recorded.
        erased_ids = removed_between(writing, Removal.ERASURE, first_stem, last_stem) | purged_rows

        def stands(decision_id: str) -> bool:
            return entry_of(decision_id) in present and decision_id not in erased_ids

        for table in tables.KEPT_WITH_A_DECISION:
            within = ids_between(table.c.decision_id, entry_ids[0], entry_ids[-1])
            for rows in self._pages(sa.select(table).where(within)):
                self._write(writing, table, [row for row in rows if stands(row["decision_id"])])
        self._copy_loans(writing, entry_ids, stands)

        # A request that has lost an entry to a purge can no longer be given its first answer.
        whole_stems = set(map(stem_of, present)) - set(map(stem_of, purged))
        keys = []
        for key in self._keys_between(first_stem, last_stem):
            is_needed = stands(key["stem"]) if _is_of_a_single(key) else key["stem"] in whole_stems
            if is_needed:
                keys.append(key)
        self._write(writing, requests, keys)
        for stem in whole_stems.intersection(map(stem_of, erased_ids)):
            forget_spent_key(writing, stem)

    def _copy_loans(
        self, writing: sa.Connection, entry_ids: list[str], stands: Callable[[str], bool]
    ) -> None:
        """The reviews must have been copied, since a loan's summary depends on its review."""
        within = ids_between(loan_records.c.decision_id, entry_ids[0], entry_ids[-1])
        query = sa.select(loan_records).where(within)
        found = self._reading.execute(query, execution_options={"yield_per": LOANS_PER_COMMIT})
        for rows in found.partitions():
            offered = [LoanRecord.from_row(row) for row in rows if stands(row.decision_id)]
            merge_loans(self._target, writing, offered, win_ties=self._rules.source_is_live)

    def _without_those_kept(self, purged: set[str]) -> set[str]:
        if self._rules.keep_purged_from is None:
            return purged
        bound = time_bound(self._rules.keep_purged_from)
        return {entry_id for entry_id in purged if entry_id < bound}

    def _merge_entry(
        self, writing: sa.Connection, offered: Entry, held: Entry | None, blanks: _Blanks
    ) -> None:
        """Leave the better of two copies in the target, with the blanks that are required.

        `offered` is the source's copy, and `held` is the target's, if it has one.
        """
        if held and held.has_same_bytes(offered):
            return
        if not offered.is_readable:
            self._merged.damaged.append(offered.damage)
            # Its bytes may be all that is left of it, but they must not outlive an erasure.
            if not held and not blanks.required:
                self._store_damaged(writing, offered)
            return
        if held and held.is_readable:
            self._settle_between(writing, offered, held, blanks)
        else:
            self._take(writing, offered.without(blanks.required), replaces=held is not None)

    def _settle_between(
        self, writing: sa.Connection, offered: Entry, held: Entry, blanks: _Blanks
    ) -> None:
        """Both copies can be read. They should differ only in the rows that one has erased."""
        # Erasures of long ago were not recorded, and show only as blank rows in one copy.
        blank_in_either = offered.erased_rows() | held.erased_rows()
        unrecorded = blank_in_either - blanks.required - blanks.allowed
        if unrecorded:
            row_ids = [Place(held.id, row).decision_id for row in unrecorded]
            note_removals(self._target, writing, Removal.ERASURE, row_ids)
            blank_rows(self._target, writing, held, unrecorded)
        erased = blanks.required | unrecorded
        not_in_both = erased | blank_in_either
        if held.without(not_in_both).says_the_same(offered.without(not_in_both)):
            held, offered = held.without(erased), offered.without(erased)
            if offered.erased_rows() < held.erased_rows():
                self._take(writing, offered, replaces=True)
                self._merged.decisions -= len(held.decision_ids())
            return
        # They disagree, so one has been damaged in a way that leaves it readable.
        if self._rules.trust_source:
            self._take(writing, offered.without(erased), replaces=True)
        else:
            self._merged.damaged.append(offered.damage)

    def _take(self, writing: sa.Connection, entry: Entry, *, replaces: bool) -> None:
        self._merged.decisions += len(entry.decision_ids())
        if replaces:
            # The old copy may have lost or garbled its ids, so its whole index is made anew.
            writing.execute(applicants.delete().where(applicants.c.entry == entry.id))
        writing.execute(self._target.upsert(entries), entry.stored(settled=False))
        names = sorted(filter(None, set(entry.applicants())))
        in_source = sa.select(applicants.c.applicant, applicants.c.attempt).where(
            self._source.is_among(applicants.c.applicant, names), applicants.c.entry == entry.id
        )
        attempts = {row.applicant: row.attempt for row in self._reading.execute(in_source)}
        of_entry = {"entry": entry.id, "product": entry.product}
        rows = [of_entry | {"applicant": name, "attempt": attempts.get(name)} for name in names]
        self._write(writing, applicants, rows)
        # The source may not know of all the erasures that this copy has had.
        erased_rows = entry.erased_rows()
        stale = [name for name, text in attempts.items() if text and row_of(text) in erased_rows]
        index_after_erasure(writing, entry, stale)

    def _store_damaged(self, writing: sa.Connection, entry: Entry) -> None:
        writing.execute(entries.insert(), entry.stored(settled=False))
        for rows in self._pages(sa.select(applicants).where(applicants.c.entry == entry.id)):
            self._write(writing, applicants, rows)

    def _keys_between(self, first_stem: str, last_stem: str) -> Iterator[dict[str, Any]]:
        """The idempotency keys of these requests. Each batch's key says how many entries it has.

        So a retry can tell when a restore has brought back only a part of its batch.
        """
        finished = (requests.c.done == sa.true()) & ids_between(
            requests.c.stem, first_stem, last_stem
        )
        for key in self._reading.execute(sa.select(requests).where(finished)).mappings().all():
            entry_count = key["entry_count"]
            if entry_count is None and not _is_of_a_single(key):
                counting = sa.select(sa.func.count()).where(of_stem(key["stem"]))
                entry_count = self._reading.scalar(counting)
            yield {**key, "entry_count": entry_count}

    def _count_only_in_target(self) -> int:
        purged = sa.select(removals.c.subject).where(
            in_force(Removal.PURGE), removals.c.subject == entries.c.id
        )
        kept = sa.select(entries.c.id).where(own(self._reading, entries), ~purged.exists())
        with self._target.reading() as connection:
            held = connection.scalars(kept).all()
        lacking: list[str] = []
        for start in range(0, len(held), _ROWS_PER_PAGE):
            page = held[start : start + _ROWS_PER_PAGE]
            in_source = self._reading.scalars(sa.select(entries.c.id).where(entries.c.id.in_(page)))
            lacking += sorted(set(page).difference(in_source))
        return _count_in(self._target, lacking)[0]

    def _copy_table(self, table: sa.Table) -> None:
        wanted = own(self._reading, table) if "product" in table.c else sa.true()
        for rows in self._pages(sa.select(table).where(wanted)):
            with self._target.removing() as writing:
                self._write(writing, table, rows)

    def _pages(self, query: sa.Select[Any]) -> Iterator[Sequence[sa.RowMapping]]:
        found = self._reading.execute(query, execution_options={"yield_per": _ROWS_PER_PAGE})
        yield from found.mappings().partitions()

    def _write(self, writing: sa.Connection, table: sa.Table, rows: Sequence[Any]) -> None:
        if rows:
            writing.execute(self._insertion(table), [dict(row) for row in rows])
        if table is reviews:
            sum_up_again(self._target, writing, [row["decision_id"] for row in rows])

    def _insertion(self, table: sa.Table) -> Any:
        """An insert that replaces the target's row only with a newer one."""
        insert = self._target.insert(table)
        held, offered = table.c, insert.excluded
        source_is_live = self._rules.source_is_live
        if table is removals:
            is_newer = offered.at > held.at
        elif table is reviews:
            # The first ruling stands. Its own reviewer may have added reasons to it since.
            gained_reasons = (held.reasons == "[]") & (offered.reasons != "[]")
            is_newer = (offered.at < held.at) | ((offered.at == held.at) & gained_reasons)
        elif table is tables.notices:
            # A log that had lost a notice may have issued it again. The first one stands.
            is_newer = offered.at < held.at
        elif table is tables.superseded_totals:
            is_newer = offered.decisions > held.decisions
        elif table is tables.withdrawals:
            is_newer = offered.at < held.at
        elif table is tables.tallies:
            offered_count = offered.approve + offered.decline + offered.refer
            is_newer = offered_count > held.approve + held.decline + held.refer
        elif table is requests and source_is_live:
            is_newer = offered.stem != held.stem
        elif table in (tables.shadows, tables.given_keys) and source_is_live:
            is_newer = sa.true()
        else:
            return insert.on_conflict_do_nothing()
        return self._target.upsert(table, where=is_newer)


def _is_of_a_single(key: Any) -> bool:
    """A single application's idempotency key names its decision, and a batch's only its stem."""
    return locate(key["stem"]) is not None
