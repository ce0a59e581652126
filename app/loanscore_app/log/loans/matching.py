"""Choose among the decisions under one id the one that a row of a tape, or an outcome, is about.

An id is often the customer's, and so may stand for several loans. Nothing is guessed: a match is a
`Candidate`, or else a sentence that says what is in doubt.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from loanscore.tape.rows import month_of_day
from loanscore.values.dates import iso_date
from loanscore_app.log.ids import DAY, time_of
from loanscore_app.log.loans.candidates import Candidate, OnTape

SAME_APPLICATION_DAYS = 30
"""Approvals that follow each other within this many days are taken for one application's."""
_NO_APPROVAL = "No decision under this id is an approval or an offer"
_IN_DOUBT = "It is ambiguous which of this id's loans is meant. Give its decision_id"
_MOST_HOURS_BEHIND_UTC = 10

Match = Candidate | str


class Claim(NamedTuple):
    """What a row of a tape says that can tell one loan from another."""

    period: int
    month: int | None
    """It is None if the row gives a count of months."""
    booked_on: int | None
    amount: float | None
    is_closed: bool
    content: bytes


def match_rows(claims: Sequence[Claim], candidates: list[Candidate]) -> list[Match]:
    """Match all the rows that a load has for one id. `candidates` are in the order of time."""
    granted = _granted(candidates)
    if not granted:
        return [f"{_NO_APPROVAL}. If it was lent all the same, give its decision_id."] * len(claims)

    places_of: dict[int | None, list[int]] = defaultdict(list)
    for place, claim in enumerate(claims):
        places_of[claim.booked_on].append(place)
    bookings = {
        day: [claims[place] for place in places]
        for day, places in places_of.items()
        if day is not None
    }
    match_of = _match_bookings(bookings, granted)
    if None not in places_of:
        return [match_of[claim.booked_on or 0] for claim in claims]

    # The loans that this very load books are known to its other rows.
    for day, match in match_of.items():
        for claim in bookings[day] if isinstance(match, Candidate) else ():
            granted = _after_showing(granted, match, claim)
    matches = _match_undated({place: claims[place] for place in places_of[None]}, granted)
    return [
        matches[place] if claim.booked_on is None else match_of[claim.booked_on]
        for place, claim in enumerate(claims)
    ]


def match_outcome(candidates: list[Candidate], observed_on: int, *, is_repeated: bool) -> Match:
    """`is_repeated` says that the request has other outcomes under the same id.

    `observed_on` is a day, or 0 if none was given.
    """
    by_then = [one for one in candidates if one.decided.day <= observed_on] or candidates
    granted = _granted(by_then)
    if not granted:
        # A lender may learn how those whom it declined fared elsewhere, and back-tests use that.
        return ([one for one in by_then if one.has_a_record] or by_then)[-1]
    if is_repeated and len(granted) > 1:
        return f"{_IN_DOUBT}."
    open_loans = [one for one in granted if one.on_tape and one.on_tape.closed_month is None]
    return _only(open_loans or _one_for_each_application(granted), f"{_IN_DOUBT}.")


def of_other_loans(claims: Sequence[Claim], on_tape: OnTape | None) -> set[Claim]:
    """Those of one decision's rows that cannot all be about one loan.

    They give two amounts for one month, or a booking that comes after the loan was first shown.
    """
    lent = {(claim.period, claim.amount) for claim in claims if claim.amount is not None}
    amounts_by_period = Counter(period for period, _ in lent)
    in_doubt = {claim for claim in claims if amounts_by_period[claim.period] > 1}

    months = [claim.month for claim in claims if claim.month is not None]
    # A load that restates the loan's first month may correct its day of booking.
    if on_tape and min(months, default=0) > on_tape.first_month:
        booked = [claim for claim in claims if claim.booked_on is not None]
        in_doubt.update(
            one for one in booked if month_of_day(one.booked_on or 0) > on_tape.first_month
        )
    return in_doubt


def _granted(candidates: list[Candidate]) -> list[Candidate]:
    """The approvals and offers. One that was withdrawn is meant only if no other can be."""
    granted = [one for one in candidates if one.grants_a_loan]
    return [one for one in granted if one.is_a_loan or not one.is_withdrawn] or granted


def _match_bookings(bookings: dict[int, list[Claim]], granted: list[Candidate]) -> dict[int, Match]:
    """Match each day of booking. Two days cannot both be one decision's."""
    matches = {day: _match_booking(day, claims, granted) for day, claims in bookings.items()}
    chosen = list(matches.values())
    for day, match in matches.items():
        if isinstance(match, Candidate) and chosen.count(match) > 1 and _booked_on(match) != day:
            matches[day] = _another_booking(match)
    return matches


def _match_booking(day: int, claims: list[Claim], granted: list[Candidate]) -> Match:
    by_then = [one for one in granted if one.decided.day <= day]
    if not by_then:
        # An evening in the Americas is the next day in UTC.
        days_end = (day + 1) * DAY + _MOST_HOURS_BEHIND_UTC * DAY // 24
        by_then = [one for one in granted if time_of(one.decided.decision_id) < days_end]
    if len(granted) > 1 and _contradicted_periods(claims):
        return f"{_IN_DOUBT}."

    if booked_that_day := [one for one in granted if _booked_on(one) == day]:
        loan = booked_that_day[0]
        amounts = {claim.amount for claim in claims} - {None}
        is_other_amount = amounts and loan.on_tape and loan.on_tape.amount not in amounts
        may_be_a_second_loan = is_other_amount and by_then and _latest(by_then) is not loan
        return f"{_IN_DOUBT}." if may_be_a_second_loan else _only(booked_that_day, f"{_IN_DOUBT}.")

    # An open loan whose day of booking was never given may be this one, unless it is older.
    undated = [
        one
        for one in by_then
        if one.on_tape
        and one.on_tape.booked_on is None
        and one.on_tape.closed_month is None
        and one.on_tape.first_month >= month_of_day(day)
    ]
    if undated:
        return _only(undated, f"{_IN_DOUBT}.")
    if not by_then:
        return f"{_NO_APPROVAL} that was made by {iso_date(day)}, when it was booked."

    latest = _latest(by_then)
    if not latest.on_tape or latest.on_tape.booked_on is None:
        return latest
    # Its decision has a loan of another day. A correction of that day restates the first month.
    months = [claim.month for claim in claims if claim.month is not None]
    is_a_correction = len(granted) == 1 and min(months, default=0) <= latest.on_tape.first_month
    return latest if is_a_correction else _another_booking(latest)


def _match_undated(claims: dict[int, Claim], granted: list[Candidate]) -> dict[int, Match]:
    """Match the rows that give no day of booking, by their places. The earliest goes first."""
    if len(granted) == 1:
        return dict.fromkeys(claims, granted[0])
    contradicted = _contradicted_periods(list(claims.values()))
    matches: dict[int, Match] = {}
    for place, claim in sorted(claims.items(), key=lambda item: item[1].period):
        match = _match_month(claim.month, granted)
        matches[place] = f"{_IN_DOUBT} or booked_on." if claim.period in contradicted else match
        # Months on book do not say when a loan closed, beside the id's other decisions.
        if claim.month is not None:
            granted = _after_showing(granted, matches[place], claim)
    return matches


def _match_month(month: int | None, granted: list[Candidate]) -> Match:
    """The loan that was open in a month, or else the only one that could have been booked by then.

    With no month, that is the loan which is open now.
    """
    in_doubt = f"{_IN_DOUBT} or booked_on."
    if month is not None:
        granted = [one for one in granted if month_of_day(one.decided.day) <= month] or granted[:1]
    on_tape = [(one, one.on_tape) for one in granted if one.on_tape]
    if not on_tape:
        return _only(_one_for_each_application(granted), in_doubt)

    open_then = [(one, shown) for one, shown in on_tape if _was_open(shown, month)]
    if not open_then:
        last_loan, _ = on_tape[-1]
        later = granted[granted.index(last_loan) + 1 :]
        # The row may be a closed loan's that stays on the tape, or a new loan's.
        return in_doubt if later else _only([one for one, _ in on_tape], in_doubt)
    if len(open_then) > 1:
        return in_doubt

    loan, shown = open_then[0]
    # In the months that have not been loaded yet, it may have ended and a new loan begun.
    has_a_gap = month is not None and month > shown.last_month + 1
    has_a_successor = granted[-1].decided.day > loan.decided.day + SAME_APPLICATION_DAYS
    return in_doubt if has_a_gap and has_a_successor else loan


def _was_open(shown: OnTape, month: int | None) -> bool:
    return shown.closed_month is None or (month is not None and month <= shown.closed_month)


def _after_showing(granted: list[Candidate], match: Match, claim: Claim) -> list[Candidate]:
    """The candidates as they will be, once a row has been stored under its match."""
    if isinstance(match, str):
        return granted
    place = [one.decided for one in granted].index(match.decided)
    month = month_of_day(match.decided.day) if claim.month is None else claim.month
    shown = granted[place].on_tape or OnTape(claim.booked_on, claim.amount, month, month, None)
    if month >= shown.last_month:
        closed_month = (shown.closed_month or month) if claim.is_closed else None
        shown = shown._replace(last_month=month, closed_month=closed_month)
    return [*granted[:place], replace(match, on_tape=shown), *granted[place + 1 :]]


def _one_for_each_application(granted: list[Candidate]) -> list[Candidate]:
    """Each application's loans or, if none is known, its latest approval or offer."""
    applications = [[granted[0]]]
    for earlier, later in pairwise(granted):
        if later.decided.day > earlier.decided.day + SAME_APPLICATION_DAYS:
            applications.append([])
        applications[-1].append(later)
    standing = []
    for attempts in applications:
        standing += [one for one in attempts if one.is_a_loan] or [_latest(attempts)]
    return standing


def _contradicted_periods(claims: list[Claim]) -> set[int]:
    """The periods that have two rows which differ, as those of two loans would."""
    content_of = {claim.period: claim.content for claim in claims}
    return {claim.period for claim in claims if claim.content != content_of[claim.period]}


def _latest(granted: list[Candidate]) -> Candidate:
    """A person's approval dates from the ruling. Of equals, `max` takes the first that it sees."""
    return max(reversed(granted), key=lambda one: one.granted_at)


def _only(candidates: list[Candidate], otherwise: str) -> Match:
    return candidates[0] if len(candidates) == 1 else otherwise


def _booked_on(candidate: Candidate) -> int | None:
    return candidate.on_tape.booked_on if candidate.on_tape else None


def _another_booking(candidate: Candidate) -> str:
    decision_id = candidate.decided.decision_id
    return (
        f"It is ambiguous: the latest approval or offer by then, {decision_id}, also has a loan "
        "that was booked on another day. Give its decision_id."
    )
