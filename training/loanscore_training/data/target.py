"""Which loans defaulted, which were repaid, and which are still open."""

import re
from collections import Counter

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting, UnusableData
from loanscore.names import words
from loanscore.schema.fields import NO, YES, outcome_key
from loanscore.tables.cells import Column

_BAD = re.compile(
    r"bad( loan| risk| credit)?|default(ed|er)?|charged? ?off|chgoff|writ(e|ten) ?off|unpaid|loss"
    r"|delinquent|non ?performing|not (re)?paid"
)
_GOOD = re.compile(
    r"good( loan| risk| credit)?|(fully )?(re)?paid( ?off| in full)?|p ?i ?f|performing"
    r"|(non?|not) ?default(ed|er)?"
)
_HOLDS_BAD = re.compile(rf"(?<!no )(?<!non )(?<!not )\b({_BAD.pattern})\b")
_SOUNDS_GOOD = re.compile(
    r"\b(good|(re)?paid|repay|approv|accept|creditab|(credit)?worth|solven|performing|success)"
)
_SOUNDS_BAD = re.compile(r"bad|default|delinq|dlq|charge|writ|loss|fail|dpd|arrear|npl")
_NEGATION = re.compile(r"\b(no|non|not|never)(\b|(?=default|delinq))|free\b")


def outcome_values(
    name: str, column: Column, bad: tuple[str, ...], good: tuple[str, ...]
) -> tuple[frozenset[str], frozenset[str]]:
    """The keys of the values that mean a default, and of those that mean a good loan."""
    texts, positions = column.distinct
    counts: Counter[str] = Counter()
    labels = {}
    for text, count in zip(texts, np.bincount(positions, minlength=len(texts)), strict=True):
        if text is not None:
            counts[outcome_key(text)] += int(count)
            labels[outcome_key(text)] = text.strip()
    shown = [f"{labels[key]!r} ({count:,})" for key, count in counts.most_common(12)]
    listed = f"{name} holds {', '.join(shown) or 'nothing'}{', ...' * (len(counts) > 12)}"
    for value in bad + good:
        if outcome_key(value) not in counts:
            raise InvalidSetting(f"No loan has the outcome {value!r}: {listed}.")
    bads, goods = {outcome_key(v) for v in bad}, {outcome_key(v) for v in good}
    if bads & goods:
        raise InvalidSetting(f"{labels[min(bads & goods)]!r} is given as both --bad and --good.")
    if len(counts) < 2:
        raise UnusableData(f"{listed}. Training needs both defaults and good loans.")
    if len(counts) == 2:
        bads = bads or (counts.keys() - goods if goods else _evident_default(name, counts))
        goods = counts.keys() - bads
    if not bads or not goods:
        raise UnusableData(
            f"{listed}. Say which mean a default with --bad VALUE, and which a repaid loan with "
            "--good VALUE; both can be repeated. Loans with neither count as still open."
        )
    return frozenset(bads), frozenset(goods)


def open_values(column: Column, named: frozenset[str]) -> Counter[str]:
    """The values that are neither bad nor good, with their counts."""
    texts, positions = column.distinct
    counts = Counter[str]()
    for text, count in zip(texts, np.bincount(positions, minlength=len(texts)), strict=True):
        if text is not None and outcome_key(text) not in named:
            counts[text.strip()] += int(count)
    return counts


def require_no_default_among(values: Counter[str]) -> None:
    """Under a horizon, an open loan that is old enough counts as good."""
    for value, count in values.most_common():
        if _HOLDS_BAD.search(" ".join(words(value))):
            raise InvalidSetting(
                f"{count:,} loans have the outcome {value!r}, and under --horizon they would count "
                f"as good. Name it with --bad, or else with --good."
            )


def outcomes(column: Column, bad: frozenset[str], good: frozenset[str]) -> Floats:
    """1 for a default, 0 for a good loan, and NaN for an open one."""
    texts, positions = column.distinct
    keys = [text and outcome_key(text) for text in texts]
    return np.array([1 if k in bad else 0 if k in good else np.nan for k in keys], float)[positions]


def _evident_default(name: str, counts: Counter[str]) -> set[str]:
    """The one of two values that plainly means a default, if either does."""
    spoken = " ".join(words(name))
    for one, other in (list(counts), list(counts)[::-1]):
        if _BAD.fullmatch(" ".join(words(one))) and _GOOD.fullmatch(" ".join(words(other))):
            return {one}
        if one in YES and other in NO:
            negated = bool(_NEGATION.search(spoken))
            good, bad = bool(_SOUNDS_GOOD.search(spoken)), bool(_SOUNDS_BAD.search(spoken))
            if good != bad:
                # Whatever the name says, a book of mostly defaults is more likely a reversed one.
                return {one} if bad != negated and counts[one] < 2 * counts[other] else set()
            return {one} if not good and counts[one] <= counts[other] else set()
    return set()
