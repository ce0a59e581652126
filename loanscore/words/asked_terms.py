"""Which of an application's fields hold the amount and the term that were asked for."""

from collections.abc import Sequence

from loanscore.names import match_names
from loanscore.words.phrases import Phrases, spoken
from loanscore.words.vocabulary import Vocabulary

_TERM = Phrases(
    """term, tenor, duration, loan term, loan tenor, loan duration, loan tenure, credit term,
    plazo, prazo, duree, laufzeit, durata, looptijd, срок, срок кредита"""
)
_AROUND_A_TERM = Phrases("in, of, months, month, years, year, requested, asked, for, applied")


def likely_amounts(
    names: Sequence[str], vocabulary: Vocabulary, *, declared: str | None, namesake: str = "amount"
) -> list[str]:
    """The names that may be the amount's. `namesake` is the tape's own name for what was lent."""
    if declared and (found := match_names([declared], names)):
        return [found[declared]]
    amounts = [name for name in names if vocabulary.meaning_of(name) == "loan_amount"]
    asked = [name for name in amounts if not vocabulary.names(vocabulary.amount_granted, name)]
    return _settled(asked, names, [namesake, "amount"]) or amounts


def likely_terms(names: Sequence[str], *, namesake: str = "term") -> list[str]:
    """The names that may be the term's."""
    terms = [name for name in names if _is_a_term(name)]
    return _settled(terms, names, [namesake, "term"])


def _settled(likely: list[str], names: Sequence[str], namesakes: list[str]) -> list[str]:
    """Where the words single out no field, one that is named as the tape's column is will do."""
    if len(likely) == 1:
        return likely
    found = list(match_names(namesakes, names).values())
    return found[:1] or likely


def _is_a_term(name: str) -> bool:
    telling = [word for word in spoken(name).split() if not _AROUND_A_TERM.equal(word)]
    return _TERM.equal(" ".join(telling))
