"""Numbers as people write them: `1,200.50`, `1.200,50`, `$1,200`, `83.7%`, `(40)`, `36 months`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from loanscore.names import fold

LARGEST = 1e30
"""Far above any sum of money, and safely inside the float32 range that forests work in."""

BLANKS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "null", "<na>", "nat", "?", "-", "--", "."}
    | {"\u2013", "\u2014", "\\n", "#n/a", "#na", "#null!", "(null)", "(blank)"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
"""Folded spellings of "missing" in any column."""

BLANK_WORDS = BLANKS | {"none", "nil", "missing", "unknown", "not available", "not applicable"}
"""Spellings of "missing" in a column that does not have them as categories."""

_CURRENCY = r"[$€£¥₹₦₩₽₺₱]|r\$|us\$|kr\.?|zł|kč|rs\.?|rp|rm|usd|eur|gbp|chf|inr|cad|aud"
_CURRENCY += "|nzd|sgd|hkd|jpy|cny|krw|sek|nok|dkk|pln|czk|huf|zar|ngn|kes|php|idr|mxn|brl|aed"
_PERIODS = r"days?|weeks?|months?|mos?|years?|yrs?"
_UNITS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "inr": "₹", "mos": "months"}
_UNITS |= {"mo": "months", "yr": "years", "yrs": "years"}
_UNITS |= {period: f"{period}s" for period in ("day", "week", "month", "year")}
_WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY})? ?(?P<inner>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]{0,60}[0-9])?\.?)(?P<power>e[-+]?[0-9]{1,3})?"
    rf"(?P<last>-?) ?(?P<after>%|{_CURRENCY}|{_PERIODS})?"
)
_GROUPED = r"[1-9][0-9]{{0,2}}(?:{0}[0-9]{{2,3}})*{0}[0-9]{{3}}"
_STYLES = {
    ".": re.compile(r"(?:[0-9]*|" + _GROUPED.format("[,' ]") + r")(?:\.[0-9]*)?"),
    ",": re.compile(r"(?:[0-9]*|" + _GROUPED.format("[.' ]") + r")(?:,[0-9]+)?"),
}


class Written(NamedTuple):
    """A number's text, read under each decimal mark that fits it."""

    readings: dict[str, float]
    unit: str
    digits: str

    @property
    def ambiguous(self) -> bool:
        """Whether the decimal mark changes the value, as in `1,200`."""
        return len(set(self.readings.values())) > 1


def read_number(text: str) -> Written | None:
    """Read a number, or return None for other text."""
    text = fold(text).replace("\u2212", "-").replace("\u2019", "'").removeprefix("'")
    bracketed = text.startswith("(") and text.endswith(")")
    match = _WRITTEN.fullmatch(text[1:-1].strip() if bracketed else text)
    if not match:
        return None
    sign = "-" if bracketed or "-" in (match["sign"], match["inner"], match["last"]) else ""
    digits, unit = match["digits"], match["before"] or match["after"] or ""
    unit = _UNITS.get(unit, unit)
    readings = {}
    for mark, style in _STYLES.items():
        if style.fullmatch(digits):
            plain = re.sub(f"[^0-9{mark}]", "", digits).replace(",", ".")
            readings[mark] = float(sign + plain + (match["power"] or ""))
    if len(readings) == 2 and unit in ("$", "£") and "," in digits:
        del readings[","]  # Dollars and pounds have no third decimal place.
    return Written(readings, unit, digits) if readings else None


def decimal_mark(numbers: Iterable[Written | None]) -> str | None:
    """The decimal mark that these numbers prove, if they prove just one."""
    marks = {next(iter(n.readings)) for n in numbers if n and len(n.readings) == 1}
    return marks.pop() if len(marks) == 1 else None
