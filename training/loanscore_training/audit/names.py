"""What a column's name or description says of when it is filled in, and by whom."""

from collections.abc import Collection, Sequence

from loanscore.words.phrases import spoken
from loanscore.words.prose import first_sentence
from loanscore.words.sayings import Saying
from loanscore.words.vocabulary import Vocabulary

_FEWEST_LEAKS_IN_A_FAMILY = 2


def after_the_loan(name: str, vocabulary: Vocabulary) -> str | None:
    """Why a column's name or description belongs to the time after the decision, if it does."""
    for saying in reversed(vocabulary.sayings(name)):
        if what := _later_event(saying, vocabulary):
            return f"By its {saying.source} it records {what}, which no application can know."
    return None


def _later_event(saying: Saying, vocabulary: Vocabulary) -> str | None:
    if _is_trouble_with_this_loan(saying, vocabulary):
        return vocabulary.afterwards["arrears"].what
    if _is_of_the_past(saying, vocabulary) or saying.goes_on_with(vocabulary.elsewhere):
        return None
    entries = vocabulary.afterwards.values()
    return next((entry.what for entry in entries if vocabulary.matches(entry, saying)), None)


def _is_trouble_with_this_loan(saying: Saying, vocabulary: Vocabulary) -> bool:
    """Arrears are usually an applicant's past, but "days past due on this loan" cannot be."""
    this_loan = vocabulary.this_loan
    readings = vocabulary.readings(first_sentence(saying.text))
    if not this_loan.names.within(*readings) or this_loan.unless.within(*readings):
        return False
    arrears = vocabulary.inputs["delinquencies"].names
    return arrears.within(*readings) or vocabulary.trouble.within(*readings)


def _is_of_the_past(saying: Saying, vocabulary: Vocabulary) -> bool:
    """Whether it speaks of earlier loans, as `prior_recoveries` does. Any clause may say so."""
    readings = vocabulary.readings(saying.text)
    return vocabulary.history.within(*readings) and not vocabulary.not_history.within(*readings)


def leaking_families(
    names: Sequence[str], leaks: Collection[str], vocabulary: Vocabulary
) -> dict[str, str]:
    """The columns that begin as several leaks do, and so come from the same system, with why."""
    found = {}
    for family in _families(names, vocabulary):
        leaking = [name for name in family if name in leaks]
        if len(leaking) < max(_FEWEST_LEAKS_IN_A_FAMILY, len(family) / 2):
            continue
        why = f"Its name begins as those of {len(leaking)} leaks do, such as {leaking[0]}."
        for name in family:
            sayings = vocabulary.sayings(name)
            if name not in leaks and not any(_is_of_the_past(said, vocabulary) for said in sayings):
                found[name] = why
    return found


def _families(names: Sequence[str], vocabulary: Vocabulary) -> list[list[str]]:
    """Group names by their first word, unless it is a common one."""
    families: dict[str, list[str]] = {}
    for name in names:
        first_word, _, rest = spoken(name).partition(" ")
        # Names such as `x1` and `x2` say nothing of where they come from.
        is_only_numbered = rest.replace(" ", "").isdigit()
        if rest and not is_only_numbered and not vocabulary.common_starts.equal(first_word):
            families.setdefault(first_word, []).append(name)
    return list(families.values())
