"""The trade's words for what happens after a loan is made, and for the lender's own opinion."""

import re

from loanscore.names import words

_PAYMENT = r"(pymnt|pymt|pmt|payment|repayment)s?"
_AFTERWARDS = {
    "recoveries after a default": r"recover(y|ies|ed)|(net|principal) loss|loss (amount|amt)"
    r"|lgd|ead",
    "a settlement or a hardship plan": rf"settlement|hardship|forbearance|deferral|restructur\w+"
    rf"|{_PAYMENT} plan|workout",
    "a write-off": r"(charged?|chg|write|written) ?offs?|default(ed)? (date|dt|flag|amount|amt|ind)"
    r"|date of default|(foreclosure|repossession) date|(sent to|in) collections?"
    r"|collections? (status|agency|fees?|date|flag)",
    "payments on this loan": rf"(last|next|final|latest) {_PAYMENT}|total ?(pymnt|paid|repaid)"
    r"|(total|tot) (rec|received)|(principal|interest|amount|amt|fees?) (re)?paid|late fees?"
    r"|(re)?paid (principal|interest|to date|off date)|accrued interest|payments received"
    r"|prepa(id|yment) (flag|amount|date)|(principal|interest) (payments|received)",
    "this loan's later balance": r"(out|outstanding|remaining) (prncp|principal)|zero balance"
    r"|principal (balance|outstanding)|current (actual )?upb|payoff|months on book",
    "this loan's later status": r"loan status|(closed?|closure) (date|dt)"
    r"|current (dpd|days (past due|delinquent)|delinquency status)",
    "a credit report pulled later": r"(last|latest|updated|refreshed) (fico|credit pull)",
}
_HISTORY = re.compile(
    r"\b(prior|prev|previous|past(?! due)|historic\w*|history|within|ever|since|num|number"
    r"|rent|monthly"
    r"|bureau|other|existing|before)\b|(?<!recoveries )\b(count|cnt)\b"
    r"|\blast \d+|\b\d+ (m|mths|months|y|years)\b"
)
_OPINION = re.compile(
    r"\b(sub ?)?grade\b|\b(risk|internal|credit) (rating|class|band|tier)\b|\bapr\b|^pd\b"
    r"|\b(int|interest|borrower|note) rate\b|\brate of interest\b|\brate spread\b|^rate$"
)


def after_the_loan(name: str) -> str | None:
    """Why a name belongs to the time after the decision, or None if it does not."""
    spoken = " ".join(words(name))
    if not _HISTORY.search(spoken):
        for subject, pattern in _AFTERWARDS.items():
            if re.search(rf"\b({pattern})\b", spoken):
                return f"By its name it records {subject}, which no application can know."
    return None


def lenders_opinion(name: str) -> bool:
    return bool(_OPINION.search(" ".join(words(name))))
