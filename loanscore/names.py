"""Column names as people vary them: in case, spacing and punctuation."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from loanscore.errors import InvalidSetting

_UNSEEN = dict.fromkeys([0x0000, 0x200B, 0xFEFF])


def fold(text: str) -> str:
    """Drop what a reader would not see as a difference: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_UNSEEN).casefold().split())


def name_key(name: str) -> str:
    """The form under which `Loan Amount`, `loan_amount` and `loan.amount` are one name."""
    return re.sub(r"[\s._-]+", "", fold(name))


def words(name: str) -> list[str]:
    """Split `totalRecLateFee2` or `total_rec_late_fee_2` into lower-case words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def match_names(wanted: Sequence[str], present: Iterable[str]) -> dict[str, str]:
    """Map each wanted name to the present one that it means: itself, or its only variant."""
    exact = set(present)
    variants: dict[str, list[str]] = {}
    for name in exact.difference(wanted):
        variants.setdefault(name_key(name), []).append(name)
    found = {}
    for name in wanted:
        if name in exact:
            found[name] = name
        elif len(alike := variants.get(name_key(name), [])) == 1:
            found[name] = alike[0]
    return found


def suggestion(name: str, present: Iterable[str]) -> str:
    """Point at a likely misspelling, or say nothing."""
    short = [other for other in present if len(other) <= 200][:1000]
    close = difflib.get_close_matches(name, short, n=1, cutoff=0.7)
    return f" (the nearest name is {close[0]!r})" if close else ""


def find_column(name: str, present: Sequence[str], option: str) -> str:
    """The column that an option names."""
    if found := match_names([name], present):
        return found[name]
    listed = ", ".join(present[:40]) + (", ..." if len(present) > 40 else "")
    raise InvalidSetting(
        f"{option}: there is no column {name!r}{suggestion(name, present)}. The table has: {listed}"
    )
