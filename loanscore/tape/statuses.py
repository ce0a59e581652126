"""What the statuses on a tape mean: the lender's own word comes first, and then the trade's."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from loanscore.names import words
from loanscore.schema.fields import category_key
from loanscore.tape.rows import Status
from loanscore.tape.settings import TapeSettings
from loanscore.values.spellings import loose_key

_DAYS_OF_A_DEFAULT = 90
_LONGEST_CODE = 3

_CHANGING_NOTHING = {"loan", "account", "status", "early", "fully", "in", "full"}
_WRITTEN_OFF = re.compile(r"(closed )?(charged? ?off|chg ?off|writ(e|ten) ?off|bad debt)( closed)?")
_REPAID = re.compile(r"(closed )?((re|pre)?paid( ?(off|out|back|up))?|pif|pay ?off|redeemed)")
_CLOSED = re.compile(r"closed|settled|completed?|finished|matured|refinanced")
_UP_TO_DATE = re.compile(r"current|performing|up to date|on time|good( standing)?|ok|issued|new")
_RUNNING = re.compile(r"open|active|live|running|ongoing|repaying|repayment|grace( period)?")
_LATE = re.compile(r"late|delinquent|arrears|past due|overdue|collections?|forbearance")
_DEFAULTED = re.compile(r"default(ed)?|non ?performing")
_WORDS_BESIDE_DAYS = {
    "late",
    "delinquent",
    "arrears",
    "past",
    "due",
    "overdue",
    "dpd",
    "days",
    "to",
}


@dataclass(frozen=True)
class Meaning:
    status: Status
    days: float = math.nan
    """The days past due that the status stands for."""
    is_behind: bool = False
    """Whether the status says that the loan is not up to date."""
    is_only_closed: bool = False
    """Whether the words say that the loan has ended, and not how."""
    is_assumed: bool = False
    """Whether it is a code that nothing explains, which is taken for an open loan's."""


class Glossary:
    def __init__(self, settings: TapeSettings, *, in_formula: Iterable[str], has_codes: bool):
        """`in_formula` are the statuses that `default_when` names.

        With `has_codes`, that formula picks the defaults out of the lender's own codes. So its
        other codes need no explaining: they are no defaults.
        """
        listed = {
            Status.OPEN: settings.open,
            Status.REPAID: settings.repaid,
            Status.WRITTEN_OFF: settings.written_off,
        }
        self._declared = {_key(text): status for status, own in listed.items() for text in own}
        self._days = {_key(text): days for text, days in settings.days.items()}
        self._in_formula = set(map(_key, in_formula))
        self._has_codes = has_codes

    def meaning(self, text: str | None) -> Meaning | None:
        """What a status means, or None if nobody has said."""
        if text is None:
            return Meaning(Status.UNSAID)
        key = _key(text)
        meaning = usual_meaning(text)
        if key in self._declared:
            meaning = Meaning(self._declared[key])
        if key in self._days:
            return replace(meaning or Meaning(Status.OPEN), days=self._days[key])
        if meaning:
            return meaning
        if key in self._in_formula:
            return Meaning(Status.OPEN)
        if self._has_codes and len(key) <= _LONGEST_CODE:
            return Meaning(Status.OPEN, is_assumed=True)
        return None


def usual_meaning(text: str) -> Meaning | None:
    """What a status means in the trade. It is known only if every one of its words is."""
    telling = [word for word in words(text) if word not in _CHANGING_NOTHING]
    said = " ".join(telling)
    if _WRITTEN_OFF.fullmatch(said):
        return Meaning(Status.WRITTEN_OFF)
    if _REPAID.fullmatch(said):
        return Meaning(Status.REPAID, days=0)
    if _CLOSED.fullmatch(said):
        return Meaning(Status.REPAID, is_only_closed=True)
    if _UP_TO_DATE.fullmatch(said):
        return Meaning(Status.OPEN, days=0)
    if _RUNNING.fullmatch(said):
        return Meaning(Status.OPEN)
    if _LATE.fullmatch(said):
        return Meaning(Status.OPEN, is_behind=True)
    if _DEFAULTED.fullmatch(said):
        return Meaning(Status.OPEN, days=_DAYS_OF_A_DEFAULT, is_behind=True)

    # A band such as `Late (31-120 days)` stands for its lower end.
    numbers = [int(word) for word in telling if word.isdecimal()]
    other_words = {word for word in telling if not word.isdecimal()}
    if numbers and other_words & {"days", "dpd"} and other_words <= _WORDS_BESIDE_DAYS:
        return Meaning(Status.OPEN, days=numbers[0], is_behind=numbers[0] > 0)
    return None


def _key(text: str) -> str:
    return loose_key(category_key(text))
