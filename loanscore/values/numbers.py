"""Numbers as people write them: `1,200.50`, `1.200,50`, `$1,200`, `83.7%`, `(40)`, `36 months`."""

import re
from typing import NamedTuple

from loanscore.names import fold

LARGEST = 1e30
"""No number may reach this. It is far above any sum, and inside the range of forests' floats."""

BLANKS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "null", "<na>", "nat", "?", "-", "--", "."}
    | {"\u2013", "\u2014", "\\n", "#n/a", "#na", "#null!", "(null)", "(blank)"}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
"""The folded texts that are a gap in any column."""

BLANK_WORDS = BLANKS | {"none", "nil", "missing", "unknown", "not available", "not applicable"}
"""The folded texts that are a gap in a column which does not have them as categories."""

DAYS_IN = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
"""The length of each period that a duration may be counted in."""

_CURRENCY = (
    r"[$€£¥₹₦₩₽₺₱]|r\$|us\$|kr\.?|zł|kč|rs\.?|rp|rm|usd|eur|gbp|chf|inr|cad|aud"
    r"|nzd|sgd|hkd|jpy|cny|krw|sek|nok|dkk|pln|czk|huf|zar|ngn|kes|php|idr|mxn|brl|aed"
    r"|円|元|원|руб\.?|tl|ft|lei|r(?= ?[0-9])"
)
_PERIOD = r"days?|weeks?|months?|mos?|years?|yrs?"
_USUAL_UNITS = {
    "usd": "$",
    "us$": "$",
    "eur": "€",
    "gbp": "£",
    "inr": "₹",
    "day": "days",
    "week": "weeks",
    "mo": "months",
    "mos": "months",
    "month": "months",
    "yr": "years",
    "yrs": "years",
    "year": "years",
}
"""The one spelling under which each unit is known, by its other spellings."""
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<unit_before>{_CURRENCY})? ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]{0,60}[0-9])?\.?)(?P<exponent>e[-+]?[0-9]{1,3})?"
    rf"(?P<last_sign>-?) ?(?P<unit_after>%|{_CURRENCY}|{_PERIOD})?"
)
_DASH_FOR_NO_CENTS = re.compile(r"(?<=[0-9]),--?(?= |$)")


def _whole_part(separator: str) -> str:
    """Match plain digits, or groups of them. Indian groups have two digits, but for the last."""
    return rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{2,3}})*{separator}[0-9]{{3}})"


_DIGITS_UNDER_MARK = {
    ".": re.compile(_whole_part("[,' ]") + r"(?:\.[0-9]*)?"),
    ",": re.compile(_whole_part("[.' ]") + r"(?:,[0-9]+)?"),
}

_LONGEST_DURATION = 100
_COUNT = r"[0-9]{1,6}(?:[.,][0-9]{1,2})?"
_SHORT_PERIOD = r"y(?:(?:ea)?rs?)?|m(?:o|os|ons?|ths?|nths?|onths?)?|w(?:(?:ee)?ks?)?|d(?:ays?)?"
_SPAN = re.compile(
    rf"(?P<count>{_COUNT}) ?(?P<plus>\+)? ?(?P<period>{_SHORT_PERIOD})\.?"
    r"(?:\(s\))?(?![a-z]),? ?(?:and |& )?"
)
"""One part of a duration, such as `1yrs ` in `1yrs 11mon`."""
_PERIOD_OF_INITIAL = {period[0]: period for period in DAYS_IN}
_BOUND = re.compile(
    r"(?:(?P<under><|lt|less than|under|below)|(?P<over>>|gt|more than|over|above)|[<>]=|up to) ?"
    r"(?!=)"
)
_BARE_COUNT = re.compile(rf"{_COUNT} ?")
_OR_MORE = re.compile(r"(?:\+|(?:or|and) (?:more|over|above|longer))$")
_ABBREVIATED_PERIODS = {"mths": "months", "mos": "months", "yrs": "years"}


class Written(NamedTuple):
    """A number's text, read under each decimal mark that fits it."""

    readings: dict[str, float]
    """The number, by the decimal mark that it was read under."""
    unit: str
    digits: str
    """The digits and the marks between them, as they were written."""
    open_ended: bool = False
    """Whether the number is only a bound, as in `< 1 year` or `10+ years`."""

    @property
    def ambiguous(self) -> bool:
        """Whether the decimal mark changes the value, as in `1,200`."""
        return len(set(self.readings.values())) > 1


def read_number(text: str) -> Written | None:
    """Read a number, or return None for other text.

    Logged decisions replay through this, so it may learn new forms but never change an old one.
    """
    text = fold(text).replace("\N{MINUS SIGN}", "-").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    # An apostrophe in front is what keeps a cell as text in a spreadsheet.
    text = _DASH_FOR_NO_CENTS.sub(",00", text.removeprefix("'"))
    is_bracketed = text.startswith("(") and text.endswith(")")
    match = _NUMBER.fullmatch(text[1:-1].strip() if is_bracketed else text)
    if not match:
        return None

    is_negative = is_bracketed or "-" in match.group("sign", "inner_sign", "last_sign")
    sign = "-" if is_negative else ""
    digits = match["digits"]
    exponent = match["exponent"] or ""
    unit = match["unit_before"] or match["unit_after"] or ""
    unit = _USUAL_UNITS.get(unit, unit)

    readings = {}
    for mark, form in _DIGITS_UNDER_MARK.items():
        if form.fullmatch(digits):
            plain_digits = re.sub(f"[^0-9{mark}]", "", digits).replace(",", ".")
            readings[mark] = float(sign + plain_digits + exponent)
    if len(readings) == 2 and unit in ("$", "£") and "," in digits:
        # Dollars and pounds have no third decimal place.
        del readings[","]
    return Written(readings, unit, digits) if readings else None


def read_duration(text: str) -> Written | None:
    """Read `1yrs 11mon`, `10+ years` or `< 1 year`, in the last period that the text names.

    What is under N counts as N - 0.5, and what is over N as N + 0.5.
    """
    text = fold(text[:_LONGEST_DURATION])
    bound = _BOUND.match(text)
    if bound:
        text = text[bound.end() :]
    text, or_more = _OR_MORE.subn("", text)
    spans = list(_SPAN.finditer(text))
    if not spans or "".join(span[0] for span in spans) != text:
        return None
    if len(spans) == 1 and len(spans[0]["period"]) == 1:
        # `5m` may as well be five million.
        return None

    periods = [_PERIOD_OF_INITIAL[span["period"][0]] for span in spans]
    counts = [float(span["count"].replace(",", ".")) for span in spans]
    if bound and bound["under"]:
        counts[-1] -= 0.5
    elif bound and bound["over"]:
        counts[-1] += 0.5
    unit = periods[-1]
    total = sum(in_unit(count, period, unit) for count, period in zip(counts, periods, strict=True))
    return Written(
        readings={".": total, ",": total},
        unit=unit,
        digits="",
        open_ended=bool(bound or or_more or spans[-1]["plus"]),
    )


def read_bound(text: str, period: str) -> Written | None:
    """Read `10+` or `< 1`, which name no unit, as if they were followed by this period."""
    text = fold(text[:_LONGEST_DURATION])
    count = _BARE_COUNT.search(text)
    if not count:
        return None
    up_to_count = text[: count.end()]
    after_count = text[count.end() :]
    is_bound = _OR_MORE.fullmatch(after_count) if after_count else _BOUND.match(up_to_count)
    return read_duration(f"{up_to_count} {period} {after_count}") if is_bound else None


def read_amount(text: str) -> Written | None:
    """Read a number or a duration."""
    return read_number(text) or read_duration(text)


def period_of(word: str) -> str | None:
    """The period that a word in a column's name counts in."""
    return word if word in DAYS_IN else _ABBREVIATED_PERIODS.get(word)


def in_unit(count: float, period: str, wanted: str) -> float:
    """Convert a count of one period to another, and round away the error of the division."""
    return float(f"{count * DAYS_IN[period] / DAYS_IN[wanted]:.15g}")


def is_blank(text: str | None) -> bool:
    return text is None or fold(text) in BLANKS
