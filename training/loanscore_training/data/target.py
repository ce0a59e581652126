"""Which loans defaulted, which were repaid, and which are still open."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting, UnusableData
from loanscore.messages import Option
from loanscore.names import words
from loanscore.schema.fields import NO, YES, outcome_key
from loanscore.tables.cells import Column

# These three are for the target's values.
_BAD = re.compile(
    r"bad( loan| risk| credit)?|default(ed|er)?|charged? ?off|chgoff|writ(e|ten) ?off|unpaid|loss"
    r"|delinquent|non ?performing|not (re)?paid"
)
_GOOD = re.compile(
    r"good( loan| risk| credit)?|(fully )?(re)?paid( ?off| in full)?|p ?i ?f|performing"
    r"|(non?|not) ?default(ed|er)?"
)
_HOLDS_BAD = re.compile(rf"(?<!no )(?<!non )(?<!not )\b({_BAD.pattern})\b")

# These three are for the target's name.
_SOUNDS_GOOD = re.compile(
    r"\b(good|(re)?paid|repay|approv|accept|creditab|(credit)?worth|solven|performing|success)"
)
_SOUNDS_BAD = re.compile(r"bad|default|delinq|dlq|charge|writ|loss|fail|dpd|arrear|npl")
_NEGATION = re.compile(r"\b(no|non|not|never)(\b|(?=default|delinq))|free\b")

_MOST_LISTED = 12
_MOST_DEFAULTS_TO_A_GOOD_LOAN = 2
"""Whatever the target's name says, a book with more defaults is more likely a reversed one."""


@dataclass(frozen=True, kw_only=True)
class Meanings:
    """The target's values that mean a default, and those that mean a good loan, as outcome keys."""

    bad: frozenset[str]
    good: frozenset[str]

    def outcome_of(self, text: str | None) -> float:
        """1 for a default, 0 for a good loan, and NaN for an open one."""
        key = text and outcome_key(text)
        if key in self.bad:
            return 1.0
        if key in self.good:
            return 0.0
        return np.nan


DEFAULT_ON_A_TAPE = "default"
REPAID_ON_A_TAPE = "repaid"
MEANINGS_ON_A_TAPE = Meanings(
    bad=frozenset([DEFAULT_ON_A_TAPE]), good=frozenset([REPAID_ON_A_TAPE])
)
"""The values of the target that is worked out from a tape."""


def outcome_values(
    name: str, column: Column, bad: tuple[str, ...], good: tuple[str, ...]
) -> Meanings:
    """Settle what the target's values mean, from --bad and --good or else from their words."""
    counts = Counter[str]()
    labels = {}
    for text, count in _counted_texts(column):
        counts[outcome_key(text)] += count
        labels[outcome_key(text)] = text.strip()
    contents = _describe_contents(name, counts, labels)

    for value in bad + good:
        if outcome_key(value) not in counts:
            raise InvalidSetting(f"No loan has the outcome {value!r}: {contents}.")
    bad_keys = {outcome_key(value) for value in bad}
    good_keys = {outcome_key(value) for value in good}
    if both := bad_keys & good_keys:
        raise InvalidSetting(
            f"{labels[min(both)]!r} is given as both ",
            Option("bad"),
            " and ",
            Option("good"),
            ".",
        )
    if len(counts) < 2:
        raise UnusableData(f"{contents}. Training needs both defaults and good loans.")

    if len(counts) == 2:
        if not bad_keys:
            bad_keys = counts.keys() - good_keys if good_keys else _evident_default(name, counts)
        good_keys = counts.keys() - bad_keys
    if not bad_keys or not good_keys:
        raise UnusableData(
            f"{contents}. Say which mean a default with ",
            Option("bad"),
            " VALUE, and which a repaid loan with ",
            Option("good"),
            " VALUE; both can be repeated. Loans with neither count as still open.",
        )
    return Meanings(bad=frozenset(bad_keys), good=frozenset(good_keys))


def outcomes(column: Column, meanings: Meanings) -> Floats:
    """For each row: 1 for a default, 0 for a good loan, and NaN for an open one."""
    texts, positions = column.distinct
    return np.array([meanings.outcome_of(text) for text in texts], float)[positions]


def open_values(column: Column, meanings: Meanings) -> Counter[str]:
    """The values that are neither bad nor good, with their counts."""
    named = meanings.bad | meanings.good
    counts = Counter[str]()
    for text, count in _counted_texts(column):
        if outcome_key(text) not in named:
            counts[text.strip()] += count
    return counts


def require_no_default_among(values: Counter[str]) -> None:
    """Refuse an open value that sounds bad, since under a horizon an old open loan is good."""
    for value, count in values.most_common():
        if _HOLDS_BAD.search(_as_words(value)):
            raise InvalidSetting(
                f"{count:,} loans have the outcome {value!r}, and under ",
                Option("horizon"),
                " they would count as good. Name it with ",
                Option("bad"),
                ", or else with ",
                Option("good"),
                ".",
            )


def _counted_texts(column: Column) -> Iterator[tuple[str, int]]:
    texts, positions = column.distinct
    counts = np.bincount(positions, minlength=len(texts))
    for text, count in zip(texts, counts, strict=True):
        if text is not None:
            yield text, int(count)


def _describe_contents(name: str, counts: Counter[str], labels: dict[str, str]) -> str:
    shown = [f"{labels[key]!r} ({count:,})" for key, count in counts.most_common(_MOST_LISTED)]
    if len(counts) > _MOST_LISTED:
        shown.append("...")
    return f"{name} holds {', '.join(shown) or 'nothing'}"


def _evident_default(name: str, counts: Counter[str]) -> set[str]:
    """The one of two values that plainly means a default. The set is empty if neither does."""
    first, second = counts
    for value, other in ((first, second), (second, first)):
        if _BAD.fullmatch(_as_words(value)) and _GOOD.fullmatch(_as_words(other)):
            return {value}
        if value in YES and other in NO:
            means_default = _yes_means_default(name, yeses=counts[value], noes=counts[other])
            return {value} if means_default else set()
    return set()


def _yes_means_default(name: str, *, yeses: int, noes: int) -> bool:
    """Whether a 1 or a yes in the target is plainly a default, by its name and by its counts."""
    said = _as_words(name)
    sounds_good = bool(_SOUNDS_GOOD.search(said))
    sounds_bad = bool(_SOUNDS_BAD.search(said))
    if sounds_good and sounds_bad:
        return False
    if not sounds_good and not sounds_bad:
        return yeses <= noes
    is_negated = bool(_NEGATION.search(said))
    names_a_default = sounds_good if is_negated else sounds_bad
    return names_a_default and yeses < _MOST_DEFAULTS_TO_A_GOOD_LOAN * noes


def _as_words(text: str) -> str:
    return " ".join(words(text))
