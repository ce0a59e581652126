"""Column names as people vary them: in case, spacing and punctuation."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from loanscore.errors import InvalidSetting
from loanscore.messages import Option

_WITHOUT_UNSEEN = str.maketrans("", "", "\0\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}")
_SEPARATORS = re.compile(r"[\s._-]+")
_START_OF_CAPITALISED_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD_OR_NUMBER = re.compile(r"[^\W\d_]+|\d+")
_LONGEST_SUGGESTION = 200
_MOST_NAMES_COMPARED = 1000
_LEAST_LIKENESS = 0.7
_MOST_NAMES_LISTED = 40


def fold(text: str) -> str:
    """Drop what a reader would not see as a difference: case, spacing and Unicode form."""
    visible = unicodedata.normalize("NFKC", text).translate(_WITHOUT_UNSEEN)
    return " ".join(visible.casefold().split())


def name_key(name: str) -> str:
    """The form under which `Loan Amount`, `loan_amount` and `loan.amount` are one name."""
    return _SEPARATORS.sub("", fold(name))


def words(name: str) -> list[str]:
    """Split `totalRecLateFee2` or `total_rec_late_fee_2` into lower-case words."""
    spaced = _START_OF_CAPITALISED_WORD.sub(" ", name)
    return _WORD_OR_NUMBER.findall(spaced.casefold())


def match_names(wanted: Sequence[str], present: Iterable[str]) -> dict[str, str]:
    """Map each wanted name to the present one that it means: itself, or its only variant."""
    present_names = set(present)
    if present_names.issuperset(wanted):
        return {name: name for name in wanted}
    variants: dict[str, list[str]] = {}
    for name in present_names.difference(wanted):
        variants.setdefault(name_key(name), []).append(name)
    found = {}
    for name in wanted:
        if name in present_names:
            found[name] = name
            continue
        own_variants = variants.get(name_key(name), [])
        if len(own_variants) == 1:
            found[name] = own_variants[0]
    return found


def suggestion(name: str, present: Iterable[str]) -> str:
    """Point at a likely misspelling, or say nothing."""
    # Comparing is slow, and a caller could send any number of long names.
    short_names = [other for other in present if len(other) <= _LONGEST_SUGGESTION]
    compared = short_names[:_MOST_NAMES_COMPARED]
    nearest = difflib.get_close_matches(name, compared, n=1, cutoff=_LEAST_LIKENESS)
    return f" (the nearest name is {nearest[0]!r})" if nearest else ""


def find_column(name: str, present: Sequence[str], asker: str | Option) -> str:
    """The column that a name means. `asker` is the option or the setting that gave the name."""
    if found := match_names([name], present):
        return found[name]
    listed = ", ".join(present[:_MOST_NAMES_LISTED])
    if len(present) > _MOST_NAMES_LISTED:
        listed += ", ..."
    raise InvalidSetting(
        asker, f": there is no column {name!r}{suggestion(name, present)}. The table has: {listed}"
    )
