"""Numbers as people write them: `1,200.50`, `1.200,50`, `$1,200`, `83.7%`, `(40)`, `36 months`."""

import re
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
_CURRENCY += "|\u5186|\u5143|\uc6d0|\u0440\u0443\u0431\\.?|tl|ft|lei|r(?= ?[0-9])"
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


DAYS_IN = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
_SPAN = (
    r"(?P<count>[0-9]{1,6}(?:[.,][0-9]{1,2})?) ?(?P<plus>\+)? ?"
    r"(?P<period>y(?:(?:ea)?rs?)?|m(?:o|os|ons?|ths?|nths?|onths?)?|w(?:(?:ee)?ks?)?|d(?:ays?)?)\.?"
)
_SPANS = re.compile(rf"{_SPAN}(?:\(s\))?(?![a-z]),? ?(?:and |& )?")
_BOUND = re.compile(
    r"(?:(?P<under><|lt|less than|under|below)|(?P<over>>|gt|more than|over|above)|[<>]=|up to) ?"
    r"(?!=)"
)
_BARE_COUNT = re.compile(r"[0-9]{1,6}(?:[.,][0-9]{1,2})? ?")
_OR_MORE = re.compile(r"(?:\+|(?:or|and) (?:more|over|above|longer))$")


class Written(NamedTuple):
    """A number's text, read under each decimal mark that fits it."""

    readings: dict[str, float]
    unit: str
    digits: str
    open_ended: bool = False
    """Whether it is only a bound, as in `< 1 year` or `10+ years`."""

    @property
    def ambiguous(self) -> bool:
        """Whether the decimal mark changes the value, as in `1,200`."""
        return len(set(self.readings.values())) > 1


def read_number(text: str) -> Written | None:
    """Read a number, or return None for other text.

    Logged decisions replay through this, so it may learn new forms but never change an old one.
    """
    text = fold(text).replace("\u2212", "-").replace("\u2019", "'").removeprefix("'")
    text = re.sub(r"(?<=[0-9]),--?(?= |$)", ",00", text)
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


def read_duration(text: str) -> Written | None:
    """Read `1yrs 11mon`, `10+ years` or `< 1 year`. What is under or over N is N - or + 0.5."""
    text = fold(text[:100])
    bound = _BOUND.match(text)
    text, or_more = _OR_MORE.subn("", text[bound.end() if bound else 0 :])
    spans = list(_SPANS.finditer(text))
    if not spans or "".join(span[0] for span in spans) != text:
        return None
    if len(spans) == 1 and len(spans[0]["period"]) == 1:
        return None  # `5m` may as well be five million.
    units = [next(unit for unit in DAYS_IN if unit[0] == span["period"][0]) for span in spans]
    counts = [float(span["count"].replace(",", ".")) for span in spans]
    if bound and (bound["under"] or bound["over"]):
        counts[-1] += -0.5 if bound["under"] else 0.5
    total = sum(map(in_unit, counts, units, [units[-1]] * len(units)))
    open_ended = bool(bound or or_more or spans[-1]["plus"])
    return Written(dict.fromkeys(".,", total), units[-1], "", open_ended)


def read_bound(text: str, period: str) -> Written | None:
    """Read `10+` or `< 1`, which name no unit, as if they were followed by this period."""
    text = fold(text[:100])
    count = _BARE_COUNT.search(text)
    if not count:
        return None
    before, after = text[: count.end()], text[count.end() :]
    if not (_OR_MORE.fullmatch(after) or (_BOUND.match(before) and not after)):
        return None
    return read_duration(f"{before} {period} {after}")


def period_of(word: str) -> str | None:
    """The period that a word in a column's name counts in."""
    periods = {"mths": "months", "mos": "months", "yrs": "years"} | {p: p for p in DAYS_IN}
    return periods.get(word)


def in_unit(count: float, period: str, wanted: str) -> float:
    return float(f"{count * DAYS_IN[period] / DAYS_IN[wanted]:.15g}")


def read_amount(text: str) -> Written | None:
    return read_number(text) or read_duration(text)


def is_blank(text: str | None) -> bool:
    return text is None or fold(text) in BLANKS
