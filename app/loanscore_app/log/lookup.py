"""Find decisions in the log. An unfinished batch was never answered, and is not found."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Record
from loanscore.errors import NotFound, quoted
from loanscore.schema.applications import Applications
from loanscore.schema.identifiers import id_key
from loanscore.schema.schema import Schema
from loanscore_app.errors import DamagedEntry
from loanscore_app.log.database import Database
from loanscore_app.log.entries import EDITION, Entry
from loanscore_app.log.first_reading import first_reading
from loanscore_app.log.ids import locate, now, stem_of, time_bound
from loanscore_app.log.rereading import reread
from loanscore_app.log.tables import applicants, entries, requests

_PAGE = 100
_ABANDONED_AFTER = 30_000
"""Milliseconds. A batch that has written nothing for this long will never be finished."""
TERMS, TOLERANCE = ("decision", "grade", "rate", "limit", "rules"), 1e-9
"""What a replay must give again, besides the offer's amount; and how nearly, the probability."""


class MadeBy(NamedTuple):
    version: str
    model: str
    cutoff: float
    strategy: str | None
    """Release 0.1 logged only the cutoff."""


@dataclass(frozen=True)
class Logged:
    entry: Entry
    record: Record

    @property
    def made_by(self) -> MadeBy:
        record = self.record
        return MadeBy(record["version"], record["model"], record["cutoff"], record.get("strategy"))

    def shown(self) -> Record:
        shown = {name: value for name, value in self.record.items() if name != "parsed"}
        return shown | {"caller": self.entry.caller}

    @property
    def is_of_earlier_edition(self) -> bool:
        """Whether faults in the running of strategies have been mended since it was decided."""
        return self.entry.edition != EDITION

    def parsed(self, schema: Schema) -> Sequence[float | None]:
        """Its row under the schema of the version and strategy that decided it."""
        inputs = self.record["inputs"]
        logged: list[float | None] | None = self.record.get("parsed")
        if not logged:
            return first_reading(schema, inputs, self.entry.notations)
        if not self.is_of_earlier_edition:
            return logged
        row = logged[: len(schema.inputs)]
        for field in schema.formula_fields:
            try:
                row.append(reread(field, inputs.get(field.name), logged[len(schema.inputs) :]))
            except ValueError:
                row.append(None)
        return row

    def application(self, schema: Schema) -> Applications:
        X = np.array([self.parsed(schema)], np.float64)
        return Applications(X, [self.record["id"]], [self.record["inputs"]], {})

    def explained(self, decider: Decider) -> Record:
        """Whatever was issued at the time stands. The rest is worked out now."""
        if "contributions" in self.record:
            return self.record
        return decider.explain(self.application(decider.schema)).records()[0] | self.record

    def replayed(self, decider: Decider) -> Record:
        """The answer that the same version, model and strategy give today, and if it agrees."""
        (answer,) = decider.decide(self.application(decider.schema)).records()
        return {"decision_id": self.record["decision_id"], **answer, **self.verdict(answer)}

    def verdict(self, answer: Record) -> Record:
        """What a replay says of the answer that it gave today."""
        logged = self.record
        same_probability = abs(answer["probability"] - logged["probability"]) < TOLERANCE
        same_risk = same_probability and answer["score"] == logged["score"]
        logged_terms = _terms(logged)
        changed = [name for name, now in _terms(answer).items() if now != logged_terms[name]]
        if same_risk and not changed:
            return {"agrees": True}
        # Only rules and limits have been mended, and an answer has `rules` if there were any.
        if same_risk and self.is_of_earlier_edition and "rules" in logged:
            was = ", ".join(f"{name} was {json.dumps(logged_terms[name])}" for name in changed)
            note = f"A fault in rules or limits has been mended since it was decided. Its {was}."
            return {"agrees": False, "mended": note}
        return {"agrees": False}


def _terms(answer: Record) -> Record:
    offered = answer.get("offer", {}).get("amount")
    return {name: answer.get(name) for name in TERMS} | {"offer": offered}


def starts_with(column: sa.Column[str], start: str) -> sa.ColumnElement[bool]:
    """For ids, as a range that an index can serve."""
    return (column >= start) & (column < f"{start}g")


def of_stem(stem: str) -> sa.ColumnElement[bool]:
    return starts_with(entries.c.id, stem)


def read_entries(
    connection: sa.Connection, where: sa.ColumnElement[bool], *, lock: bool = False
) -> list[Entry]:
    """With `lock`, nobody can review or change them until the transaction ends."""
    columns = entries.c.id, entries.c.caller, entries.c.form, entries.c.payload, entries.c.edition
    query = sa.select(*columns).where(where).order_by(entries.c.id)
    return [Entry(*row) for row in connection.execute(query.with_for_update() if lock else query)]


def is_abandoned() -> sa.ColumnElement[bool]:
    """Selects the requests of batches whose worker has died or stalled."""
    return (requests.c.done == sa.false()) & (requests.c.touched < now() - _ABANDONED_AFTER)


def unfinished(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(requests.c.stem).where(requests.c.done == sa.false())))


def find(database: Database, decision_id: str) -> Logged:
    with database.reading() as connection:
        return find_in(connection, decision_id)


def find_in(connection: sa.Connection, decision_id: str, *, held: bool = False) -> Logged:
    """With `held`, it cannot be erased or purged before the transaction ends."""
    if place := locate(decision_id):
        wanted = entries.c.id == place[0]
        if held:
            connection.execute(sa.select(entries.c.id).where(wanted).with_for_update(read=True))
        found = read_entries(connection, wanted)
        if found and stem_of(decision_id) not in unfinished(connection):
            for record in found[0].records(place[1]):
                if "decision_id" in record:
                    return Logged(found[0], record)
    raise NotFound(f"There is no decision {quoted(decision_id)}. It may be purged or erased.")


def entries_naming(
    database: Database, connection: sa.Connection, names: Sequence[str]
) -> list[str]:
    wanted = database.is_among(applicants.c.applicant, names)
    return sorted(set(connection.scalars(sa.select(applicants.c.entry).where(wanted))))


def each_entry(database: Database, ids: Sequence[str], *, settled: bool = False) -> Iterator[Entry]:
    """The finished entries among these. With `settled`, it waits for any erasure of them to end."""
    for start in range(0, len(ids), _PAGE):
        with database.reading() as connection:
            hidden, wanted = unfinished(connection), entries.c.id.in_(ids[start : start + _PAGE])
            if settled:
                connection.execute(sa.select(entries.c.id).where(wanted).with_for_update(read=True))
            page = read_entries(connection, wanted)
        # Each entry is let go as it is handed out, since it keeps what is decoded from it.
        page.reverse()
        while page:
            entry = page.pop()
            if stem_of(entry.id) not in hidden:
                yield entry


def of_applicant(database: Database, applicant: str, most: int = 100) -> list[Record]:
    """The latest decisions under one identifier, newest first."""
    key = id_key(applicant) or ""
    with database.reading() as connection:
        ids = entries_naming(database, connection, [key])[-most:]
    found = [
        Logged(entry, record).shown()
        for entry in each_entry(database, ids)
        for row, name in enumerate(entry.applicants())
        if name == key
        for record in entry.records(row)
        if "decision_id" in record
    ]
    return found[::-1][:most]


def between(
    database: Database, since: int, until: int, damaged: list[DamagedEntry] | None = None
) -> Iterator[Logged]:
    """Every decision in a span of time, oldest first. No read holds the log for long.

    With a list for `damaged`, an entry that cannot be read is added to it and passed over.
    """
    for entry in entries_between(database, since, until):
        try:
            yield from [Logged(entry, r) for r in entry.records() if "decision_id" in r]
        except DamagedEntry as error:
            if damaged is None:
                raise
            damaged.append(error)


def entries_between(database: Database, since: int, until: int) -> Iterator[Entry]:
    after, end = time_bound(since), time_bound(until)
    while True:
        with database.reading() as connection:
            page = sa.select(entries.c.id).where(entries.c.id > after, entries.c.id < end)
            ids = list(connection.scalars(page.order_by(entries.c.id).limit(10 * _PAGE)))
        if not ids:
            return
        yield from each_entry(database, ids)
        after = ids[-1]
