"""The stock sentences of releases before 0.3.0, which versions and config files still hold.

Those releases guessed an input's meaning from any word in its name, and claimed more than the model
showed. Their sentences are listed here so that they are never taken for the lender's own.
"""

import re

_DELINQUENT = "Delinquent past or present credit obligations with others"
_INQUIRIES = "Number of recent inquiries on credit bureau report"
_OBLIGATIONS = "Excessive obligations in relation to income"
_COLLATERAL = "Value or type of collateral not sufficient"

GUESSED_FOR = {
    "time_since_trouble": {_DELINQUENT},
    "clean_record": {_DELINQUENT},
    "time_since_inquiry": {_INQUIRIES},
    "debt_ratio": {_OBLIGATIONS},
    "obligations_over_income": {_OBLIGATIONS},
    "debts": {_OBLIGATIONS},
    "loan_to_value": {_COLLATERAL},
    "income": {"Income insufficient for amount of credit requested", "Unable to verify income"},
    "bankruptcy": {"Bankruptcy"},
    "foreclosure": {"Foreclosure or repossession"},
    "collections": {"Collection action or judgment"},
    "delinquencies": {_DELINQUENT},
    "inquiries": {_INQUIRIES},
    "bureau_score": {"No credit file"},
    "credit_history": {"Limited credit experience"},
    "employment": {"Length of employment", "Unable to verify employment"},
    "residence": {"Length of residence", "Unable to verify residence"},
    "collateral": {_COLLATERAL},
}
"""The sentences that an input was given, by the trade's key for what its name suggested."""
ALL_GUESSED = frozenset().union(*GUESSED_FOR.values())

_MADE_FROM_A_NAME = [
    re.compile(pattern)
    for pattern in (
        r"The figure for (.+) is too (?:high|low)",
        r"The date of (.+) is too (?:long ago|recent|soon|far off)",
        r"The answer given for (.+) carries a higher risk",
        r"No information was given on (.+)",
        r"There is no usable record of (.+)",
    )
]


def name_within(sentence: str) -> str | None:
    """The input's name in a sentence that has one of the stock forms, or else None."""
    for form in _MADE_FROM_A_NAME:
        if match := form.fullmatch(sentence):
            return match[1]
    return None
