"""Take decisions out of the log: by age, or one applicant's. Each removal leaves a record."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from loanscore.errors import NotFound
from loanscore.schema.identifiers import id_key
from loanscore.tape.rows import Status
from loanscore_app.errors import DamagedEntry
from loanscore_app.log.attempt_index import index_after_erasure
from loanscore_app.log.database import Database, own
from loanscore_app.log.entries import Entry
from loanscore_app.log.ids import ENTRY_ID_LENGTH, Place, locate, rows_by_entry, stem_of, time_bound
from loanscore_app.log.loans.store import delete_loans
from loanscore_app.log.lookup import (
    between,
    entries_naming,
    ids_between,
    is_abandoned,
    of_stem,
    read_entries,
    starts_with,
)
from loanscore_app.log.removals import Removal, in_force, note_removals
from loanscore_app.log.tables import (
    KEPT_WITH_A_DECISION,
    applicants,
    entries,
    loans,
    removals,
    requests,
)

_ENTRIES_PER_COMMIT = 20
_REMOVALS_PER_READ = 5000


@dataclass
class Removed:
    """What a purge or an erasure took out."""

    count: int = 0
    """The number of decisions."""
    decision_ids: list[str] = field(default_factory=list)
    """Only an erasure lists them."""
    spared: int = 0
    """The decisions that a purge left, since a tape shows their loans to be open."""
    damaged: list[DamagedEntry] = field(default_factory=list)


def sweep(database: Database) -> None:
    """Remove what is left of batches whose worker died before it answered."""
    database = database.of(None)
    with database.writing() as connection:
        abandoned = requests.delete().where(is_abandoned()).returning(requests.c.stem)
        for stem in connection.scalars(abandoned).all():
            delete_entries(database, connection, of_stem(stem))


def count_between(database: Database, since: int, until: int) -> int:
    return sum(1 for _ in between(database, since, until, damaged=[]))


def purge(database: Database, before: int) -> Removed:
    """Delete the decisions from before a time, in short commits. Those of open loans stay."""
    sweep(database)
    old = sa.select(entries.c.id).where(entries.c.id < time_bound(before))
    return _purge_entries(database, old, record=True)


def erase(database: Database, identifier: str) -> Removed:
    """Remove an applicant's decisions, or one decision by its own id, down to the bytes."""
    identifier = id_key(identifier) or ""
    own_place = locate(identifier)
    removed = Removed()
    found_a_row = False
    with database.removing() as connection:
        entry_ids = entries_naming(database, connection, [identifier])
        if own_place:
            entry_ids.append(own_place.entry_id)
        for entry in read_entries(connection, entries.c.id.in_(entry_ids), lock=True):
            if not entry.is_readable:
                removed.damaged.append(entry.damage)
                # Whose rows it holds cannot be told. But a row that is named by its own id can be
                # recorded as erased, and a restore that mends the entry will then blank it.
                if own_place and own_place.entry_id == entry.id:
                    note_removals(database, connection, Removal.ERASURE, [identifier])
                    blank_rows(database, connection, entry, [own_place.row])
                continue
            rows = [
                row
                for row, applicant in enumerate(entry.applicants())
                if applicant == identifier or (entry.id, row) == own_place
            ]
            rows = sorted(set(rows) - entry.erased_rows())
            row_ids = [Place(entry.id, row).decision_id for row in rows]
            note_removals(database, connection, Removal.ERASURE, row_ids)
            blank_rows(database, connection, entry, rows)
            # A batch's bad row has an id to erase, but no decision.
            removed.decision_ids += sorted(set(row_ids).intersection(entry.decision_ids()))
            found_a_row = found_a_row or bool(rows)
    database.scrub()
    removed.count = len(removed.decision_ids)
    if not (found_a_row or removed.damaged):
        raise NotFound(
            f"The log holds no decision under the id {identifier!r}. Letter case counts."
        )
    return removed


def carry_out_removals(database: Database, *, keep_purged_from: int | None) -> bool:
    """Erase and purge all that the log's records say, for those that came from another log.

    Purged entries from the time `keep_purged_from` on are left. Returns whether anything went.
    """
    is_purged = in_force(Removal.PURGE)
    if keep_purged_from is not None:
        is_purged &= removals.c.subject < time_bound(keep_purged_from)
    purged = sa.select(entries.c.id).join(removals, removals.c.subject == entries.c.id)
    changed = _purge_entries(database, purged.where(is_purged), record=False).count > 0

    is_a_row = sa.func.length(removals.c.subject) > ENTRY_ID_LENGTH
    for removed in (in_force(Removal.ERASURE), is_purged & is_a_row):
        for entry_id, rows in _rows_named_by(database, removed):
            with database.removing() as connection:
                for entry in read_entries(connection, entries.c.id == entry_id, lock=True):
                    if not (entry.is_readable and rows <= entry.erased_rows()):
                        blank_rows(database, connection, entry, rows)
                        changed = True
    return changed


def _rows_named_by(
    database: Database, records: sa.ColumnElement[bool]
) -> Iterator[tuple[str, set[int]]]:
    """The entries and rows that some records of removals name. An entry may come twice."""
    subject = removals.c.subject
    in_order = sa.select(subject).where(records).order_by(subject).limit(_REMOVALS_PER_READ)
    last = ""
    while True:
        with database.reading() as connection:
            row_ids = connection.scalars(in_order.where(subject > last)).all()
        if not row_ids:
            return
        yield from rows_by_entry(row_ids).items()
        last = row_ids[-1]


def _purge_entries(database: Database, chosen: sa.Select[str], *, record: bool) -> Removed:
    """`chosen` selects the entries' ids.

    With `record`, this is a new purge: it is noted, and it spares the open loans.
    """
    removed = Removed()
    last = ""
    while True:
        page = chosen.where(entries.c.id > last).order_by(entries.c.id).limit(_ENTRIES_PER_COMMIT)
        with database.removing() as connection:
            entry_ids = connection.scalars(page.where(own(connection, entries))).all()
            if not entry_ids:
                return removed
            last = entry_ids[-1]
            if record:
                entry_ids = _spare_open_loans(database, connection, entry_ids, removed)
            for stem in sorted(set(map(stem_of, entry_ids))):
                # A batch that is still being written loses its row too, and so is never answered.
                connection.execute(requests.delete().where(_names_request(stem)))
            for entry in delete_entries(database, connection, entries.c.id.in_(entry_ids)):
                if entry.is_readable:
                    removed.count += len(entry.decision_ids())
                else:
                    removed.damaged.append(entry.damage)
            if record:
                note_removals(database, connection, Removal.PURGE, entry_ids)


def _spare_open_loans(
    database: Database, connection: sa.Connection, entry_ids: Sequence[str], removed: Removed
) -> list[str]:
    """Purge the other rows of each entry that has an open loan. Returns the entries with none."""
    in_range = ids_between(loans.c.decision_id, entry_ids[0], entry_ids[-1])
    is_open = loans.c.status == int(Status.OPEN)
    open_rows = rows_by_entry(
        connection.scalars(sa.select(loans.c.decision_id).where(in_range, is_open))
    )
    spared = [entry_id for entry_id in entry_ids if entry_id in open_rows]
    for entry in read_entries(connection, entries.c.id.in_(spared), lock=True):
        removed.spared += len(open_rows[entry.id])
        # A damaged entry cannot be rewritten, and so waits for a restore to mend it.
        if not entry.is_readable:
            continue
        rows = set(range(len(entry.applicants()))) - open_rows[entry.id] - entry.erased_rows()
        if rows:
            row_ids = [Place(entry.id, row).decision_id for row in rows]
            removed.count += len(set(row_ids).intersection(entry.decision_ids()))
            note_removals(database, connection, Removal.PURGE, row_ids)
            blank_rows(database, connection, entry, rows)
    return [entry_id for entry_id in entry_ids if entry_id not in open_rows]


def _names_request(stem: str) -> sa.ColumnElement[bool]:
    """Selects the keys of a request. Naming both states lets the index on them be used."""
    return requests.c.done.in_([True, False]) & starts_with(requests.c.stem, stem)


def delete_entries(
    database: Database, connection: sa.Connection, where: sa.ColumnElement[bool]
) -> list[Entry]:
    """Delete entries with all that points at them, and return them."""
    found = read_entries(connection, where, lock=True)
    for entry in found:
        unindexing = applicants.delete().where(applicants.c.entry == entry.id)
        # The index is ordered by applicant, so without their names all of it must be read.
        if entry.is_readable:
            names = [name for name in entry.applicants() if name]
            unindexing = unindexing.where(database.is_among(applicants.c.applicant, names))
        connection.execute(unindexing)
        for table in KEPT_WITH_A_DECISION:
            connection.execute(table.delete().where(starts_with(table.c.decision_id, entry.id)))
        delete_loans(database, connection, starts_with(loans.c.decision_id, entry.id))
    connection.execute(entries.delete().where(where))
    return found


def blank_rows(
    database: Database, connection: sa.Connection, entry: Entry, rows: Collection[int]
) -> None:
    """Erase some rows of an entry, with all that points at them.

    A damaged entry cannot be rewritten. Its rows are blanked when a restore mends it.
    """
    row_ids = [Place(entry.id, row).decision_id for row in rows]
    for table in KEPT_WITH_A_DECISION:
        connection.execute(table.delete().where(table.c.decision_id.in_(row_ids)))
    delete_loans(database, connection, database.is_among(loans.c.decision_id, row_ids))
    connection.execute(
        requests.delete().where(requests.c.done == sa.true(), requests.c.stem.in_(row_ids))
    )
    if not entry.is_readable:
        return
    blanked = entry.without(rows)
    rewriting = entries.update().where(entries.c.id == entry.id)
    connection.execute(rewriting.values(payload=blanked.payload, form=blanked.form))
    gone = set(entry.applicants()) - set(blanked.applicants())
    connection.execute(
        applicants.delete().where(applicants.c.applicant.in_(gone), applicants.c.entry == entry.id)
    )
    names = entry.applicants()
    touched = {name for row in rows if (name := names[row])}
    index_after_erasure(connection, blanked, touched - gone)
    # A referral that an erased decision had superseded is open again. Listing looks at each anew.
    naming_them = database.is_among(applicants.c.applicant, sorted(touched))
    their_entries = sa.select(applicants.c.entry).where(naming_them)
    is_affected = entries.c.id.in_(their_entries) | (entries.c.id == entry.id)
    connection.execute(entries.update().where(is_affected).values(settled=None))
    forget_spent_key(connection, stem_of(entry.id))


def forget_spent_key(connection: sa.Connection, stem: str) -> None:
    """A key's fingerprint is a hash of its request, so it goes with the last of its decisions."""
    for entry in _one_at_a_time(connection, stem):
        if not entry.is_readable or entry.decision_ids():
            return
    connection.execute(
        requests.delete().where(requests.c.done == sa.true(), requests.c.stem == stem)
    )


def _one_at_a_time(connection: sa.Connection, stem: str) -> Iterator[Entry]:
    for entry_id in connection.scalars(sa.select(entries.c.id).where(of_stem(stem))).all():
        yield from read_entries(connection, entries.c.id == entry_id)
