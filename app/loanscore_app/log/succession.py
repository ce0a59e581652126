"""Join new decisions to the applications that they continue, in the commit that logs them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa

from loanscore_app.errors import Conflicting
from loanscore_app.log.attempt_index import (
    Latest,
    hold_of_last_ruling,
    latest_attempts,
    with_its_fate,
)
from loanscore_app.log.attempts import NO_ATTEMPT, NO_HOLD, Attempt, Hold, HoldKind, as_a_repeat
from loanscore_app.log.database import Database
from loanscore_app.log.ids import DAY, ENTRY_ID_LENGTH, Place, locate, time_of
from loanscore_app.log.superseded_totals import SupersededKey, counted_by_key


class Rescoring(NamedTuple):
    """A person's request to decide an application again, with some fields corrected."""

    attempt: Attempt
    """The decision that is to be superseded."""
    by_admin: bool


class NewAttempts(NamedTuple):
    """The rows of an entry that is about to be logged. Each list has an item for each row."""

    product: str
    entry_id: str
    names: list[str | None]
    """The keys of their ids."""
    marks: list[str]
    """As `attempts.mark` writes them. A trial or an error has NO_ATTEMPT."""
    lends: list[bool]
    """Whether the answer is an approval or has an offer."""
    rescoring: Rescoring | None

    @property
    def live_names(self) -> set[str]:
        pairs = zip(self.names, self.marks, strict=True)
        return {name for name, mark in pairs if name and mark}


@dataclass
class Succession:
    """What follows from logging some entries."""

    attempts: dict[tuple[str, str], dict[str, str]] = field(default_factory=dict)
    """For the index: each id's attempt, by product and entry."""
    superseded: dict[SupersededKey, int] = field(default_factory=dict)
    holds: dict[str, Hold] = field(default_factory=dict)
    """The new decisions that must not lend, by their ids. They are to be held, and logged anew."""
    refusals: dict[str, Conflicting] = field(default_factory=dict)
    """The rescorings that cannot be made."""


def follow(
    database: Database,
    connection: sa.Connection,
    new: Sequence[NewAttempts],
    *,
    window_days: float,
    only_looking: bool = False,
) -> Succession:
    """Find what these entries supersede, and which of their answers a hold stands against.

    The applications stay locked until the transaction ends, unless it is `only_looking`.
    """
    succession = Succession()
    followed = [one for one in new if window_days or one.rescoring]
    names_by_product: dict[str, set[str]] = {one.product: set() for one in new}
    for one in followed:
        names_by_product[one.product] |= one.live_names
    all_names = set[str]().union(*names_by_product.values())
    if all_names and not only_looking:
        database.lock_applications(connection, all_names)

    since = min(time_of(one.entry_id) for one in new) - int(window_days * DAY)
    for product, names in names_by_product.items():
        latest = latest_attempts(
            database, connection, product, names, since=since, may_write=not only_looking
        )
        chains = _Chains(product, latest, succession)
        own_entries = [one for one in new if one.product == product]
        for one in sorted(own_entries, key=lambda one: one.entry_id):
            if one.rescoring:
                chains.add_rescoring(database, connection, one, one.rescoring)
            else:
                chains.add(one, supersedes=window_days > 0)
        if chains.superseded:
            succession.superseded |= counted_by_key(product, chains.superseded)
    return succession


def standing_attempt(
    database: Database, connection: sa.Connection, product: str, name: str, first: Attempt
) -> Latest | None:
    """The latest attempt under a decision's id, however old it is.

    `first` is that decision `as_first_attempt`. It is all that is known of one that has no id.
    """
    latest = latest_attempts(database, connection, product, [name], since=0).get(name)
    if not latest and locate(name):
        return with_its_fate(database, connection, first)
    return latest


class _Chains:
    """One product's applications, as each new decision is added to them in turn."""

    def __init__(self, product: str, latest: dict[str, Latest], succession: Succession) -> None:
        self._product = product
        self._succession = succession
        self._latest: dict[str, Latest | str] = {
            name: one for name, one in latest.items() if not one.is_booked
        }
        """Most new attempts are never followed, so each is kept as its located text."""
        self.superseded: list[Attempt] = []

    def add(self, new: NewAttempts, *, supersedes: bool) -> None:
        texts = self._succession.attempts[self._product, new.entry_id] = {}
        for row, (name, mark) in enumerate(zip(new.names, new.marks, strict=True)):
            if not name:
                continue
            if not mark:
                texts.setdefault(name, NO_ATTEMPT)
                continue
            text = f"{row},{mark}"
            if supersedes and name in self._latest:
                texts[name] = self._continue(name, new, row, text)
            else:
                texts[name] = text
                self._latest[name] = new.entry_id + text

    def add_rescoring(
        self, database: Database, connection: sa.Connection, new: NewAttempts, rescoring: Rescoring
    ) -> None:
        """A rescoring has an entry to itself. It supersedes its decision at any age."""
        (name,), (mark,) = new.names, new.marks
        name = str(name)
        stored = standing_attempt(database, connection, self._product, name, rescoring.attempt)
        refusal = _why_not(stored, rescoring) if stored else _OVERTAKEN
        # Another decision in this very commit may have come first.
        if self._latest.get(name, stored) != stored:
            refusal = _OVERTAKEN
        if refusal or not stored:
            decision_id = Place(new.entry_id, 0).decision_id
            self._succession.refusals[decision_id] = Conflicting(str(refusal))
            return
        # The person who rescores has looked at the referral, but has overruled nobody.
        hold = stored.attempt.hold_after(stored.ruling)
        if hold.kind is HoldKind.RULE:
            hold = NO_HOLD
        elif hold.kind is HoldKind.FINAL_RULE and rescoring.by_admin:
            # An admin lifts the rule's hold, unless somebody has declined. A person's terms stay.
            application = stored.attempt.application
            beneath = hold_of_last_ruling(database, connection, self._product, name, application)
            if beneath.kind is not HoldKind.RULING:
                hold = beneath
        self._latest[name] = Latest(stored.attempt._replace(hold=hold))
        text = self._continue(name, new, 0, f"0,{mark}")
        self._succession.attempts[self._product, new.entry_id] = {name: text}

    def _continue(self, name: str, new: NewAttempts, row: int, text: str) -> str:
        """Add a row to the application of the latest attempt under its id, and give its text.

        `text` is what the row would have as a first attempt.
        """
        latest = self._latest[name]
        if isinstance(latest, str):
            latest = Latest(Attempt.parse(latest))
        earlier = latest.attempt
        hold = earlier.hold_after(latest.ruling)
        if hold.kind and new.lends[row]:
            self._succession.holds[Place(new.entry_id, row).decision_id] = hold
        text = as_a_repeat(text, earlier.application, hold)

        # Decisions stand in the order of their ids. Of two at once, the later may be logged first.
        is_overtaken = new.entry_id < earlier.decision_id[:ENTRY_ID_LENGTH]
        if is_overtaken:
            self.superseded.append(Attempt.parse(new.entry_id + text))
        else:
            self.superseded.append(earlier)
            self._latest[name] = new.entry_id + text
        return text


_OVERTAKEN = "There is a later decision under this application's id. Rescore that one."


def _why_not(latest: Latest, rescoring: Rescoring) -> str | None:
    """Why a rescoring cannot be made, given the latest attempt under its id."""
    if latest.attempt.decision_id != rescoring.attempt.decision_id:
        return _OVERTAKEN
    if latest.is_booked:
        return "This application has become a loan, and so cannot be decided again."
    if latest.is_withdrawn:
        return "This application has been withdrawn."
    return None
