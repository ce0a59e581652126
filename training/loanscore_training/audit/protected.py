"""Attributes that fair-lending law keeps out of a score, known by their names or their values."""

import re

import numpy as np

from loanscore.names import fold, words
from loanscore.schema.fields import CategoryField
from loanscore_training.data.recognition import Recognised

_NAMES = {
    "sex": r"(app(licant)?|borrower|cust(omer)?|client)?sex[eo]?|\w*gender"
    r"|geschlecht|g[eé]nero|(fe)?male|salutation|pregnan\w+",
    "a birth date": r"\w*birth\w*|dob|yob|born|geburts\w+|nacimiento|naissance",
    "marital status": r"marital\w*|marstat|marriage|married|divorced|widowed|spouse|familienstand"
    r"|(family|civil) stat(us|e)|estado civil",
    "race": r"race|racial|ethnic\w*|hispanic|latino|skin colou?r|caste|minority",
    "religion": r"religio\w+|faith|creed",
    "national origin or citizenship": r"nationality|\w*citizen\w*|foreign(er| worker| national)"
    r"|^foreign$|(national|country of) origin|(origin|native) country|immigra\w+|native language"
    r"|visa (status|type)|residency status",
    "public assistance": r"(public|social) assistance|welfare|food stamps?|snap|tanf"
    r"|(receives?|on|state|social|government) benefits?",
    "a postcode": r"zip\w*|post(al)? ?code|postal|plz|pin ?code|census tract",
}
_AGE = re.compile(
    r"\b((cust|customer|applicant|borrower|client|person|user)?age(group|band|range|years|yrs|at\w+)?"
    r"|years old|edad|âge|(kunden|lebens)?alter|idade|leeftijd)\b"
)
_THINGS = re.compile(
    r"\b(vehicle|veh|car|auto|asset|collateral|equipment|property|building|house|home|dwelling"
    r"|account|accounts|acct?|loan|credit|cl|line|lines|trade|trades|tradeline|tl|file|history|bureau"
    r"|business|company|firm|device|phone|email|domain|card|oldest|newest|debt|invoice|mortgage"
    r"|employment|job|relationship)\b"
)
_PERSON = re.compile(r"\b(applicant|borrower|holder|owner|age at|(customer|client) age|age band)\b")
_VALUES = {
    "sex": (r"(fe)?male|m|f|wom[ae]n|m[ae]n|mrs?\.?|ms\.?|miss|(fe)?male\W.*", 2),
    "marital status": (
        r"(un|never |not )?married.*|single\W*(not married)?|divorced|widow\w*|separated",
        2,
    ),
    "race": (
        r"white|black.*|asian|hispanic.*|latino|caucasian|african.american|native american",
        3,
    ),
    "religion": (
        r"christian|muslim|islam|jewish|hindu|buddhist|catholic|protestant|sikh|atheist",
        2,
    ),
    "national origin or citizenship": (
        r"(non.?|us |u\.s\. )?citizen|permanent resident|foreign.*",
        2,
    ),
    "public assistance": (r"public assistance|welfare|food stamps", 1),
    "a postcode": (
        r"\d{3}xx|\d{5}-\d{4}|[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}|[a-z]\d[a-z] \d[a-z]\d",
        5,
    ),
}


def protected_attribute(name: str, column: Recognised | None) -> str | None:
    """Why a column is protected, or None if it is not."""
    spoken = " ".join(words(name))
    if is_age(name):
        return "By its name it holds a person's age."
    for attribute, pattern in _NAMES.items():
        if re.search(rf"\b({pattern})\b", spoken):
            return f"By its name it holds {attribute}."
    if column and isinstance(column.field, CategoryField):
        known = column.values[~np.isnan(column.values)].astype(int)
        counts = np.bincount(known, minlength=column.field.levels)
        top = np.argsort(-counts, kind="stable")[:2000]
        for attribute, (pattern, least) in _VALUES.items():
            hits = [at for at in top if re.fullmatch(pattern, fold(column.field.categories[at]))]
            # Public assistance is one source of income among several, however few receive it.
            share = 0 if least == 1 else 0.5
            if all(len(column.field.categories[at]) == 1 for at in hits):
                share = 0.9  # M and F, beside W, are more likely monthly and fortnightly.
            if len(hits) >= least and counts[hits].sum() > share * counts[top].sum():
                return f"By its values it holds {attribute}."
    return None


def is_age(name: str) -> bool:
    spoken = " ".join(words(name))
    return bool(_AGE.search(spoken) and (_PERSON.search(spoken) or not _THINGS.search(spoken)))
