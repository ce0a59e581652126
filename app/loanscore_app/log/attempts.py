"""An *attempt* is one live decision on an application, in the few facts that the next one needs.

The index of applicants has a row for each id and entry. Its column `attempt` holds the last attempt
under that id in that entry. So an application that is sent again costs no row of its own, and no
entry is decoded for it. The column is empty if the entry has only trials or errors under the id.
It is null in a row that an earlier release wrote.

Its text is these, separated by commas:

1. the decision's row in its entry;
2. its *mark*, in three parts: the decision's number, the code of its source, and the kind of hold;
3. if it is not the application's first decision, the id of the first;
4. if its hold rests on another decision, the id of that.
"""

import zlib
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from loanscore.deciding.answers import Held, Record
from loanscore.schema.identifiers import id_key
from loanscore.strategy.strategy import DECISIONS, OVER_LIMIT
from loanscore_app.log.entries import Entry
from loanscore_app.log.ids import ENTRY_ID_LENGTH

NO_ATTEMPT = ""
APPROVE_ON_TERMS = "approve on terms"
"""Among rulings, this stands for an approval that sets an amount, a rate, a term or conditions."""


class HoldKind(IntEnum):
    """What keeps an application from being approved when it is sent again.

    A higher number is a stronger hold. The numbers are stored, and so must never change.
    """

    NONE = 0
    RULE = 1
    """A rule referred it, and nobody has ruled."""
    TERMS = 2
    """A person approved it, but on terms or conditions of their own."""
    RULING = 3
    """A person declined it."""
    FINAL_RULE = 4
    """A final rule has fired, and no admin has approved it."""


class Hold(NamedTuple):
    kind: HoldKind
    decision_id: str
    """The decision that it rests on."""

    def as_answered(self) -> Held:
        if self.kind is HoldKind.RULING:
            text = "A person has declined this application before."
            return Held(decision_id=self.decision_id, because="ruling", text=text)
        if self.kind is HoldKind.TERMS:
            text = "A person has approved this application before, but only on certain terms."
            return Held(decision_id=self.decision_id, because="terms", text=text)
        if self.kind is HoldKind.FINAL_RULE:
            text = (
                "A final rule has fired on this application before. Only an admin can approve it."
            )
            return Held(decision_id=self.decision_id, because="final rule", text=text)
        text = "A rule has referred this application before, and nobody has ruled on it."
        return Held(decision_id=self.decision_id, because="rule", text=text)


NO_HOLD = Hold(HoldKind.NONE, "")


class Attempt(NamedTuple):
    decision_id: str
    decision: int
    source: str
    """Its `source_code`."""
    application: str
    """The id of its application's first decision."""
    hold: Hold
    """As it was when this was decided. A ruling may have changed it since."""

    @classmethod
    def parse(cls, located: str) -> "Attempt":
        """`located` is an entry's id, followed by an attempt's text."""
        row, decision, source, kind, *ids = located[ENTRY_ID_LENGTH:].split(",")
        own_id = f"{located[:ENTRY_ID_LENGTH]}-{row}"
        application = ids[0] if ids else own_id
        hold = NO_HOLD
        if kind != "0":
            rests_on = ids[1] if len(ids) > 1 else own_id
            hold = Hold(HoldKind(int(kind)), rests_on)
        return cls(own_id, int(decision), source, application, hold)

    @property
    def text(self) -> str:
        row = self.decision_id[ENTRY_ID_LENGTH + 1 :]
        text = f"{row},{mark(self.decision, self.source, self.hold.kind)}"
        if self.hold.kind and self.hold.decision_id != self.decision_id:
            return f"{text},{self.application},{self.hold.decision_id}"
        return text if self.application == self.decision_id else f"{text},{self.application}"

    def hold_after(self, ruling: str | None) -> Hold:
        """The hold that stands, given the decision of any person who has ruled on this attempt."""
        if not ruling or (ruling == "decline" and self.hold.kind > HoldKind.RULING):
            return self.hold
        return hold_of_ruling(ruling, self.decision_id)


def hold_of_ruling(ruling: str, decision_id: str) -> Hold:
    """The hold that a person's ruling on a decision makes. A plain approval makes none."""
    if ruling == APPROVE_ON_TERMS:
        return Hold(HoldKind.TERMS, decision_id)
    if ruling == "decline":
        return Hold(HoldKind.RULING, decision_id)
    return NO_HOLD


def row_of(text: str) -> int:
    """The row of the attempt that has this text."""
    return int(text.partition(",")[0])


def as_a_repeat(text: str, application: str, earlier_hold: Hold) -> str:
    """Give the text of a first attempt as that of one which continues an application.

    It takes over the earlier hold, unless its own is as strong. A batch may repeat a great many
    ids, so the text is extended, and is not parsed and written again.
    """
    if earlier_hold.kind:
        start, _, own_kind = text.rpartition(",")
        if earlier_hold.kind > int(own_kind):
            return f"{start},{earlier_hold.kind:d},{application},{earlier_hold.decision_id}"
    return f"{text},{application}"


def mark(decision: int, source: str, hold: HoldKind) -> str:
    return f"{decision},{source},{hold:d}"


@lru_cache(maxsize=1024)
def source_code(version: str, model: str, test: str, arm: str) -> str:
    """A short name for the tallies in which a decision was counted."""
    return f"{zlib.crc32(f'{version} {model} {test} {arm}'.encode()):08x}"


def name_of(record: Record) -> str:
    """The key under which a decision's application is indexed.

    A decision with no id is known by its own, which any rescoring of it then takes for an id.
    """
    return id_key(record["id"]) or record["decision_id"]


def as_first_attempt(record: Record) -> Attempt:
    """A logged decision that has no attempt in the index, as one that supersedes nothing."""
    decision_id = record["decision_id"]
    test = record.get("test", "")
    source = source_code(record["version"], record["model"], test, record["arm"] if test else "")
    fired_rules = set(record.get("rules", ())) - {OVER_LIMIT}
    is_held = record["decision"] == "refer" and fired_rules
    hold = Hold(HoldKind.RULE, decision_id) if is_held else NO_HOLD
    return Attempt(decision_id, DECISIONS.index(record["decision"]), source, decision_id, hold)


def last_decisions_in(entry: Entry) -> dict[str, Record]:
    """The last live decision under each id in an entry."""
    last = {}
    for record in entry.answer_records():
        name = id_key(record["id"])
        if name and "decision_id" in record and "trial" not in record:
            last[name] = record
    return last
